package gcp

import (
	"context"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/kfctl/kfctl/internal/app"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/kubeflow"
)

// Check finds what would stop Ensure. What an API that is off hides, Ensure checks as soon as it has enabled it.
func (c *Cloud) Check(ctx context.Context) (faults fault.List) {
	// This is no fault of the file, since old scripts give the address to generate, after init.
	if c.usesIAP() && len(kubeflow.People(c.app)) == 0 {
		faults.Add(fault.New(c.app.Where("access.users"), "is needed for login iap, or no one could enter").
			WithCure("add your Google account: kfctl user add EMAIL"))
	}
	if faults.Add(c.connectOnce()); len(faults) > 0 {
		return faults
	}
	complete := true
	// note takes an error of a check that could not be made.
	note := func(where string, err error) {
		if c.willEnable(err) {
			complete = false
		} else {
			faults.Add(c.explain(where, err))
		}
	}
	if note(c.project(), c.checkProject(ctx)); faults.Err() != nil {
		return faults
	}
	zones, err := c.clusterZones(ctx)
	if note(c.gcp.Location(), err); faults.Err() != nil {
		return faults
	}

	var needs []string
	var growing []app.Pool
	var unseen fault.List
	for _, s := range c.survey(ctx, c.withAPIs(c.resources())) {
		complete = complete && !s.blind
		unseen.Add(s.err)
		if s.problem != nil && s.problem.Fatal() {
			faults.Add(s.problem)
		}
		if s.action == "" && s.err == nil {
			continue
		}
		needs = append(needs, s.needs...)
		for _, pool := range c.gcp.AllPools() {
			if s.kind == "NodePool" && s.name == pool.Name {
				growing = append(growing, pool)
			}
		}
		if s.kind == "Cluster" && s.action == create {
			note(c.network(), c.checkNetwork(ctx))
			if client := c.gcp.IAPClient; client != nil && client.Secret.Env != "" && os.Getenv(client.Secret.Env) == "" {
				faults.Add(fault.New(c.app.Where("platform.gcp.iapClient.secret"), "the variable %s is not set", client.Secret.Env).
					WithCure("set it for this run; later runs can use the cluster's copy"))
			}
		}
	}
	// One fault that lists the missing permissions says more than each refusal that comes of them.
	before := len(faults)
	if note(c.project(), c.checkPermissions(ctx, needs)); len(faults) > before {
		return faults
	}
	faults = append(faults, unseen...)
	if len(zones) > 0 {
		found, err := c.checkCapacity(ctx, growing, zones)
		faults = append(faults, found...)
		note("machine types and quota", err)
	} else {
		for _, pool := range growing {
			faults.Add(CheckFit(c.wherePool(pool), pool))
		}
	}
	c.checked = complete && faults.Err() == nil
	return faults
}

// clusterZones returns the zones that the cluster's nodes may be in.
func (c *Cloud) clusterZones(ctx context.Context) (zones []string, err error) {
	field := "platform.gcp.region"
	if c.gcp.Zone != "" {
		field = "platform.gcp.zone"
	}
	region, err := fetch(ctx, c, c.compute.Regions.Get(c.gcp.Project, c.gcp.RegionName()).Context(ctx).Do)
	if isNotFound(err) || statusOf(err) == http.StatusBadRequest {
		return nil, fault.New(c.app.Where(field), "there is no region %s", c.gcp.RegionName()).
			WithCure("see https://cloud.google.com/compute/docs/regions-zones")
	} else if err != nil {
		return nil, err
	}
	for _, zone := range region.Zones {
		zones = append(zones, lastPart(zone))
	}
	if c.gcp.Zone == "" {
		return zones, nil
	}
	if !slices.Contains(zones, c.gcp.Zone) {
		return nil, fault.New(c.app.Where(field), "there is no zone %s", c.gcp.Zone).WithCure("choose from %s", strings.Join(zones, ", "))
	}
	return []string{c.gcp.Zone}, nil
}

func (c *Cloud) checkNetwork(ctx context.Context) error {
	network, err := fetch(ctx, c, c.compute.Networks.Get(c.gcp.Project, c.network()).Context(ctx).Do)
	if isNotFound(err) {
		return fault.New(c.app.Where("platform.gcp.network"), "project %s has no network %s", c.gcp.Project, c.network()).
			WithCure("make one, or name one that it has")
	} else if err != nil {
		return err
	}
	var here []string
	for _, subnetwork := range network.Subnetworks {
		if strings.Contains(subnetwork, "/regions/"+c.gcp.RegionName()+"/") {
			here = append(here, lastPart(subnetwork))
		}
	}
	if slices.Contains(here, c.gcp.Subnetwork) || (c.gcp.Subnetwork == "" && network.AutoCreateSubnetworks) {
		return nil
	}
	return fault.New(c.app.Where("platform.gcp.subnetwork"), "must name a subnetwork of %s in %s", c.network(), c.gcp.RegionName()).
		WithCure("%s", fault.Suggest(c.gcp.Subnetwork, here))
}
