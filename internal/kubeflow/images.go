package kubeflow

import (
	"slices"
	"strings"

	"github.com/kfctl/kfctl/internal/assemble/images"
	"github.com/kfctl/kfctl/internal/kubeflow/known"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/object/edit"
)

// ImpliedImages returns the images that an object's program starts, though no manifest names them.
func ImpliedImages(o *object.Object) (names []string) {
	for program, compiledIn := range known.CompiledInImages {
		if runs(o, program) {
			names = append(names, compiledIn...)
		}
	}
	if !strings.HasSuffix(o.GetKind(), "ServingRuntime") || !slices.Contains(known.GPURuntimes, o.GetName()) {
		return names
	}
	for _, container := range edit.Items(o.Field("spec", "containers")) {
		image := edit.Text(container, "image")
		if _, tag := splitImage(image); tag != "" && !strings.Contains(image, "@") && !strings.HasSuffix(tag, "-gpu") {
			names = append(names, image+"-gpu")
		}
	}
	return names
}

// nameDefaultImages puts into the manifests the images that programs take from a variable or else from their own
// code, so that images.registry reaches them.
func (c *configuration) nameDefaultImages() {
	hook, ui := c.find(known.ProfileHook), c.find(known.PipelinesUI)
	if c.app.Images == nil || c.app.Images.Registry == "" || hook == nil || ui == nil || len(edit.Containers(ui)) == 0 {
		return
	}
	// The hook adds the tag itself.
	frontend, _ := splitImage(edit.Text(edit.Containers(ui)[0], "image"))
	if parsed, ok := images.Parse(frontend); ok {
		for _, container := range edit.Containers(hook) {
			edit.SetEnv(container, "FRONTEND_IMAGE", parsed.In(c.app.Images.Registry).String())
		}
	}
}
