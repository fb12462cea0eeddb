package kubeflow

import (
	"maps"
	"slices"
	"strings"

	"github.com/kfctl/kfctl/internal/credentials"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/object/edit"
)

// telltaleLength is that from which a published value cannot be in a text by chance.
const telltaleLength = 24

// Leftover is a published credential in a place that kfctl does not fill.
type Leftover struct {
	Object *object.Object
	// Key is a key of a Secret or a ConfigMap, or the name of a container's variable. Text is what it holds.
	Key, Text  string
	Credential string
}

// FindPublished looks for the values that upstream publishes, in any component. Specs are the app's credentials.
func FindPublished(objects []*object.Object, specs []credentials.Spec) (leftovers []Leftover) {
	var filled []credentials.Place
	isGenerated := map[string]bool{}
	for _, spec := range specs {
		filled, isGenerated[spec.Name] = append(filled, spec.Places...), true
	}
	// Words such as "test" count only under their usual key, and beside Kubeflow's programs.
	holdsKubeflow := map[string]bool{}
	for _, o := range objects {
		for _, container := range edit.Containers(o) {
			image := edit.Text(container, "image")
			holdsKubeflow[o.Component] = holdsKubeflow[o.Component] || strings.Contains(image, "kubeflow") || strings.Contains(image, "ml-pipeline/")
		}
	}
	values := publishedValues()
	for _, o := range objects {
		texts := textsOf(o)
		for _, key := range slices.Sorted(maps.Keys(texts)) {
			isFilled := func(place credentials.Place) bool { return place.Key == key && edit.Matches(o.ID(), place.Secret) }
			i := slices.IndexFunc(values, func(published publishedValue) bool {
				if len(published.value) >= telltaleLength {
					// A name that is no secret matters only as the other side of one that is replaced.
					return (published.isSecret || isGenerated[published.credential]) && strings.Contains(texts[key], published.value)
				}
				isUsualPlace := key == published.Key && o.ID().GroupKind() == object.Secret
				isUsualSecret := strings.Contains(o.GetName(), published.Secret.Name)
				return isUsualPlace && texts[key] == published.value && published.isSecret &&
					(holdsKubeflow[o.Component] || isUsualSecret && published.value != "")
			})
			if i >= 0 && !slices.ContainsFunc(filled, isFilled) {
				leftovers = append(leftovers, Leftover{o, key, texts[key], values[i].credential})
			}
		}
	}
	return leftovers
}

// textsOf returns the values of a Secret or a ConfigMap, or a workload's variables and arguments.
func textsOf(o *object.Object) map[string]string {
	texts := map[string]string{}
	switch o.ID().GroupKind() {
	case object.Secret:
		return secretTexts(o)
	case object.ConfigMap:
		data, _ := o.Field("data").(map[string]any)
		for key, value := range data {
			texts[key] = edit.Text(value)
		}
	}
	for _, container := range edit.Containers(o) {
		for _, variable := range edit.Items(container["env"]) {
			texts[edit.Text(variable, "name")] += edit.Text(variable, "value")
		}
		args, _ := container["args"].([]any)
		for _, arg := range args {
			texts["args"] += edit.Text(arg) + " "
		}
	}
	return texts
}
