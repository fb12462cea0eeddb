// Package gpu sets up NVIDIA drivers and the spot agent, and reports on GPU nodes.
package gpu

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/gpunode"
)

// Keys of app.Lock.Resolved.
const (
	driverKey = "gpu.driver"
	imagesKey = "gpu.nodeImages"
)

// GKE's node images, as its label names them.
const (
	cos    = "cos"
	ubuntu = "ubuntu"
)

const (
	gkeImageLabel  = "cloud.google.com/gke-os-distribution"
	gkeDriverLabel = "cloud.google.com/gke-gpu-driver-version"
	operatorLabel  = "nvidia.com/gpu.deploy.device-plugin"
)

// nvidiaMachine matches AWS's and Azure's GPU machine types, whose nodes may have no other label.
var (
	nvidiaMachine = regexp.MustCompile(`^([pg]r?\d[a-z0-9-]*\.|Standard_N[CDV])`)
	amdMachine    = regexp.MustCompile(`^g4ad\.|MI\d|_V\d{3}_|^Standard_NV\d+as_v4`)
)

// Site is a node or a pool that has GPUs.
type Site struct {
	// GKEImage is the node image, such as cos or UBUNTU_CONTAINERD. It is empty outside GKE.
	GKEImage string
	// Managed is set if GKE or a GPU Operator sees to the driver and the plugin.
	Managed bool
}

func hasGPUs(node *corev1.Node) bool {
	machine := node.Labels[corev1.LabelInstanceTypeStable]
	return gpunode.Is(node) || nvidiaMachine.MatchString(machine) && !amdMachine.MatchString(machine)
}

// SitesOf describes the nodes that have GPUs.
func SitesOf(nodes []corev1.Node) []Site {
	var sites []Site
	for _, node := range nodes {
		if !hasGPUs(&node) {
			continue
		}
		site := Site{Managed: node.Labels[gkeDriverLabel] != "" || node.Labels[operatorLabel] != ""}
		if _, onGKE := node.Labels[gpunode.GKEAccelerator]; onGKE {
			site.GKEImage = cmp.Or(node.Labels[gkeImageLabel], node.Status.NodeInfo.OSImage, cos)
		}
		sites = append(sites, site)
	}
	return sites
}

// SitesOfPools describes the GPU pools that kfctl makes for an app.
func SitesOfPools(a *app.App) []Site {
	var sites []Site
	for _, pool := range a.Platform.Traits().Pools {
		if pool.GPU != "" {
			sites = append(sites, Site{GKEImage: cmp.Or(pool.ImageType, cos), Managed: a.GPU.ManagedDriver()})
		}
	}
	return sites
}

// Choice is what to install.
type Choice struct {
	// Driver is any value of gpu.driver but auto.
	Driver string
	// GKEImages are the node images of GKE's GPU nodes.
	GKEImages []string
}

// NeedsSites reports whether Choose could learn anything from the cluster.
func NeedsSites(mode string, resolved map[string]string) bool {
	return mode == app.DriverAuto && resolved[driverKey] != app.DriverPlugin || mode == app.DriverInstaller || mode == app.DriverOperator
}

// Choose settles a mode, and keeps what it learns in resolved. It only ever adds to what
// is there, so a pool that has scaled to zero keeps its driver.
func Choose(mode string, sites []Site, resolved map[string]string) (Choice, error) {
	kept := resolved[driverKey]
	images := strings.Fields(resolved[imagesKey])
	if !slices.Contains([]string{"", app.DriverManaged, app.DriverInstaller, app.DriverPlugin}, kept) ||
		slices.ContainsFunc(images, func(image string) bool { return installers[image] == "" }) {
		return Choice{}, fault.New(app.LockName, "%s or %s has a value that this kfctl does not know", driverKey, imagesKey).
			WithCure("Upgrade kfctl, or remove those lines so that it chooses again.")
	}
	choice := Choice{Driver: mode}
	if mode == app.DriverAuto {
		choice.Driver = chooseDriver(kept, sites)
	}
	if choice.Driver == app.DriverInstaller || choice.Driver == app.DriverOperator {
		for _, site := range sites {
			if site.GKEImage != "" && (!site.Managed || choice.Driver == app.DriverOperator) {
				images = append(images, imageFamily(site.GKEImage))
			}
		}
		slices.Sort(images)
		choice.GKEImages = slices.Compact(images)
	}
	delete(resolved, driverKey)
	delete(resolved, imagesKey)
	if mode == app.DriverAuto && choice.Driver != app.DriverNone {
		resolved[driverKey] = choice.Driver
	}
	if len(choice.GKEImages) > 0 {
		resolved[imagesKey] = strings.Join(choice.GKEImages, " ")
	}
	return choice, nil
}

func chooseDriver(kept string, sites []Site) string {
	unmanaged := slices.IndexFunc(sites, func(site Site) bool { return !site.Managed })
	switch {
	case kept == app.DriverInstaller || kept == app.DriverPlugin:
		return kept
	case unmanaged >= 0 && sites[unmanaged].GKEImage != "":
		return app.DriverInstaller
	case unmanaged >= 0 && kept == "" && !slices.ContainsFunc(sites, func(site Site) bool { return site.Managed }):
		// Beside managed nodes, a bare one is new and yet to be labelled. A second plugin would fight the first.
		return app.DriverPlugin
	case len(sites) > 0 || kept != "":
		return app.DriverManaged
	}
	return app.DriverNone
}

func imageFamily(name string) string {
	if strings.Contains(strings.ToLower(name), ubuntu) {
		return ubuntu
	}
	return cos
}
