package oracle

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// shapes gives the knobs of each template in testdata/shapes, and their values. The first value is the default.
// One that ends in "!" is a mistake, which a history usually takes back after one run.
var shapes = map[string]map[string]string{
	"base": {},
	"web": {
		"image": "1 2 sandbox-missing! latest!", "label": "1 2", "rewrite": "no yes", "replicas": "unset 1 2 3",
		"autoscaler": "no yes", "strategy": "rolling recreate", "selector": "a b", "account": "no yes",
		"zero": "none token root", "volume": "none scratch host!", "order": "none ab ba", "env": "none ab ba password",
		"reads": "yes no", "sidecar": "no yes", "settings": "1 2 blank gone!", "token": "1 2",
	},
	"keys": {"value": "1 2 random base64! colon! anchor!", "label": "1 2"},
	"db": {
		"name": "db db2 none", "pvc": "disk disk2 none", "size": "1Gi 50Gi!", "image": "1 2 sandbox-crash!",
		"password": "1 2 shared random gone!", "via": "envFrom env volume projected",
	},
	"sts": {
		"name": "queue queue2", "replicas": "2 1", "service": "a b",
		"retention": "retain whenScaled whenScaled whenDeleted",
		"image":     "1 2 sandbox-missing!", "password": "1 2 shared gone!", "via": "envFrom env volume projected",
	},
	"volume": {"kind": "class static", "size": "1Gi 50Gi!"},
	"notes": {
		"frozen": "1 2", "parent": "yes no", "text": "a b control", "marked": "no yes", "role": "no yes",
		"profile": "none 1 2",
	},
	"ports": {
		"service": "front door", "type": "NodePort ClusterIP LoadBalancer", "port": "80 81 99999!",
		"daemon": "none exporter collector",
	},
	"jobs": {
		"image": "1 2 sandbox-missing! sandbox-crash!", "completions": "1 2", "ttl": "no yes", "label": "1 2",
		"rewrite": "no yes", "pod": "none 80 81 808080!",
	},
	"widgets": {"version": "v1alpha1 v1", "size": "1 2", "second": "second third none"},
	"models":  {"image": "1 2"},
	"gate":    {"policy": "Fail Ignore", "term": "a b", "guarded": "a b", "image": "1 2"},
}

// In a template, these stand for a name and a port that no other app has, and for a password that a chart makes up.
const (
	anySite        = "SITE"
	anyPort        = "32767"
	randomPassword = "hush-random"
)

var templates = template.Must(template.New("").Delims("<<", ">>").Option("missingkey=error").
	ParseGlob("testdata/shapes/*.yaml"))

// knobs is an app. The key "web" is "on", "off" or "empty", and a key such as "web.image" holds a knob's value.
type knobs map[string]string

// with returns the app after edits such as "web.image=2".
func (k knobs) with(edits []string) knobs {
	next := maps.Clone(k)
	for _, edit := range edits {
		key, value, _ := strings.Cut(edit, "=")
		next[key] = value
	}
	return next
}

func (k knobs) value(shape, knob string) string {
	if value, ok := k[shape+"."+knob]; ok {
		return value
	}
	return strings.Fields(shapes[shape][knob])[0]
}

// render returns the manifests of each component.
func (k knobs) render() map[string]string {
	components := map[string]string{}
	for shape := range shapes {
		switch k[shape] {
		case "empty":
			components[shape] = "---\n# The export failed.\n"
		case "on":
			values := map[string]string{"shape": shape}
			for knob := range shapes[shape] {
				values[knob] = k.value(shape, knob)
			}
			var text strings.Builder
			must(templates.ExecuteTemplate(&text, shape+".yaml", values))
			components[shape] = text.String()
		}
	}
	return components
}

// declared is an object of an app.
type declared struct {
	object
	shape string
	// manifest still has anySite and anyPort.
	manifest string
}

type bundle map[ref]declared

// declare returns the app's objects, but for those that are not even YAML.
func (s *site) declare(app knobs) bundle {
	objects := bundle{}
	for shape, text := range app.render() {
		for manifest := range strings.SplitSeq(text, "\n---\n") {
			if o, err := parse(s.expand(manifest)); err == nil {
				objects[o.ref()] = declared{o, shape, manifest}
			}
		}
	}
	return objects
}

func (b bundle) mentions(texts ...string) bool {
	for _, d := range b {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(d.manifest, text) }) {
			return true
		}
	}
	return false
}

func parse(manifest string) (object, error) {
	o := object{&unstructured.Unstructured{}}
	err := yaml.Unmarshal([]byte(manifest), &o.Object)
	if err == nil && o.GetKind() == "" {
		err = errors.New("no object")
	}
	return o, err
}

func (s *site) expand(text string) string { return s.expandAs(s.name, text) }

func (s *site) expandAs(name, text string) string {
	return strings.NewReplacer(anySite, name, anyPort, fmt.Sprint(s.port)).Replace(text)
}

// checkOut writes an app with the site's ID into a folder, and returns its path. A random password makes a chart.
func (s *site) checkOut(folder, name string, app knobs) string {
	dir := filepath.Join(s.dir, folder)
	config := fmt.Sprintf("apiVersion: kfctl/v1\nkind: App\nname: %s\nid: %s\nnamespace: %[1]s\n", name, s.name)
	config += "components:\n"
	components := app.render()
	for _, shape := range slices.Sorted(maps.Keys(components)) {
		text := s.expandAs(name, components[shape])
		if !strings.Contains(text, randomPassword) {
			config += fmt.Sprintf("- {name: %s, yaml: ./%[1]s.yaml}\n", shape)
			write(filepath.Join(dir, shape+".yaml"), text)
			continue
		}
		config += fmt.Sprintf("- {name: %s, helm: ./%[1]s}\n", shape)
		write(filepath.Join(dir, shape, "Chart.yaml"), "apiVersion: v2\nversion: 1.0.0\nname: "+shape+"\n")
		write(filepath.Join(dir, shape, "templates", "all.yaml"),
			strings.ReplaceAll(text, randomPassword, "hush-{{ randAlphaNum 12 }} "))
	}
	write(filepath.Join(dir, "app.yaml"), config)
	return dir
}

func write(path, text string) {
	must(os.MkdirAll(filepath.Dir(path), 0o755))
	must(os.WriteFile(path, []byte(text), 0o600))
}
