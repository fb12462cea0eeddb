package edit

import "github.com/kfctl/kfctl/internal/object"

// RewriteTexts replaces each string value in an object with what rewrite makes of it.
func RewriteTexts(o *object.Object, rewrite func(string) string) { rewriteTexts(o.Object, rewrite) }

func rewriteTexts(value any, rewrite func(string) string) any {
	switch v := value.(type) {
	case string:
		return rewrite(v)
	case []any:
		for i, item := range v {
			v[i] = rewriteTexts(item, rewrite)
		}
	case map[string]any:
		for key, item := range v {
			// Knative's webhook refuses any change to the example in its ConfigMaps.
			if key != "_example" {
				v[key] = rewriteTexts(item, rewrite)
			}
		}
	}
	return value
}
