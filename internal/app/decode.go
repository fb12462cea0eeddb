package app

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/yamlfile"
)

// field is a struct field as the file sees it.
type field struct {
	name     string
	index    []int
	required bool
	oneOf    []string
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	if t == reflect.TypeFor[yaml.Node]() {
		return nil
	}
	for i := range t.NumField() {
		f := t.Field(i)
		name, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case options == "inline":
			for _, inner := range fieldsOf(f.Type) {
				inner.index = append([]int{i}, inner.index...)
				fields = append(fields, inner)
			}
		case name != "" && name != "-":
			required := f.Type.Kind() == reflect.String && !strings.Contains(options, "omitempty")
			fields = append(fields, field{name, []int{i}, required, strings.Fields(f.Tag.Get("oneof"))})
		}
	}
	return fields
}

// shorthand is a section that may be written as one string.
type shorthand interface{ setShort(text string) }

// decoder fills typed values from YAML nodes, and notes every fault and each field's line.
type decoder struct {
	file   string
	lines  map[string]int
	report *report
}

func newDecoder(file string) *decoder {
	return &decoder{file: file, lines: map[string]int{}, report: &report{failed: map[string]bool{}}}
}

func (d *decoder) fail(n *yaml.Node, path, format string, args ...any) *fault.Fault {
	return d.report.add(path, n.Line, fault.New(where(d.file, n.Line, path), format, args...))
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value, path string) {
	n = yamlfile.Resolve(n)
	// "sandbox:" with nothing after it still chooses that platform.
	chosen := v.Kind() == reflect.Pointer && strings.HasPrefix(path, "platform.") && strings.Count(path, ".") == 1
	if yamlfile.IsNull(n) && !chosen {
		return
	}
	switch v.Addr().Interface().(type) {
	case yaml.Unmarshaler, *yaml.Node, *any, *map[string]any:
		if err := n.Decode(v.Addr().Interface()); err != nil {
			d.fail(n, path, "%s", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
		}
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(n, v.Elem(), path)
	case reflect.Struct:
		d.decodeStruct(n, v, path)
	case reflect.Map:
		d.decodeMap(n, v, path)
	case reflect.Slice:
		d.decodeList(n, v, path)
	default:
		d.decodeScalar(n, v, path)
	}
}

func (d *decoder) decodeScalar(n *yaml.Node, v reflect.Value, path string) {
	want, ok := "a number", n.Kind == yaml.ScalarNode
	switch {
	case v.Kind() == reflect.String:
		want = "text"
		v.SetString(n.Value)
	case v.Type() == reflect.TypeFor[time.Duration]():
		duration, err := time.ParseDuration(n.Value)
		want, ok = "a duration such as 30s", ok && err == nil
		v.SetInt(int64(duration))
	case v.Kind() == reflect.Bool:
		plain := yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}
		want, ok = "true or false", ok && plain.Decode(v.Addr().Interface()) == nil
	case v.CanInt():
		number, err := strconv.ParseInt(n.Value, 10, v.Type().Bits())
		want, ok = "a whole number", ok && err == nil
		v.SetInt(number)
	default:
		ok = ok && n.Decode(v.Addr().Interface()) == nil
	}
	if !ok {
		v.SetZero()
		d.fail(n, path, "must be %s, not %s", want, describe(n))
	}
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	}
	return strconv.Quote(abridge(n.Value))
}

// abridge shortens text for a message. What follows a colon or an equals sign is left out, as it may be a secret.
func abridge(text string) string {
	const longest = 40
	if at := strings.IndexAny(text, ":="); at >= 0 && at < len(text)-1 {
		text = text[:at+1] + "…"
	}
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return text
}

func (d *decoder) decodeList(n *yaml.Node, v reflect.Value, path string) {
	if n.Kind != yaml.SequenceNode {
		d.fail(n, path, "must be a list, not %s", describe(n)).
			WithCure("Write it as [a, b], or one item a line after a dash.")
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		at := fmt.Sprintf("%s[%d]", path, i)
		d.lines[at] = item.Line
		if yamlfile.IsNull(item) {
			d.fail(item, at, "is empty")
		}
		d.decode(item, v.Index(i), at)
	}
}

func (d *decoder) decodeMap(n *yaml.Node, v reflect.Value, path string) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range d.entries(n, path) {
		at := join(path, e.key.Value)
		d.lines[at] = e.key.Line
		value := reflect.New(v.Type().Elem()).Elem()
		if value.Kind() == reflect.String && yamlfile.IsNull(e.value) {
			value.SetString(e.value.Value) // A parameter's "null" or "~" stays as typed.
		}
		d.decode(e.value, value, at)
		v.SetMapIndex(reflect.ValueOf(e.key.Value).Convert(v.Type().Key()), value)
	}
}

func (d *decoder) decodeStruct(n *yaml.Node, v reflect.Value, path string) {
	if yamlfile.IsNull(n) {
		return
	}
	if n.Kind == yaml.ScalarNode {
		switch section := v.Addr().Interface().(type) {
		case shorthand:
			section.setShort(n.Value)
			return
		case *SecretSource:
			section.refuseText()
			return
		case *Platform:
			d.fail(n, path, "must be a mapping, not %s", describe(n)).WithCure("Write it as platform: {sandbox: {}}.")
			return
		}
	}
	fields := fieldsOf(v.Type())
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	for _, e := range d.entries(n, path) {
		at := join(path, e.key.Value)
		if i := slices.Index(names, e.key.Value); i >= 0 {
			d.lines[at] = e.key.Line
			d.decode(e.value, v.FieldByIndex(fields[i].index), at)
			continue
		}
		unknown := d.fail(e.key, join(path, abridge(e.key.Value)), "unknown field").
			WithCure("%s", fault.Suggest(e.key.Value, names))
		if strings.Contains(e.key.Value, "\u00a0") {
			unknown.Cure = "The line has a no-break space: type plain spaces there."
		}
		if meant := fault.Closest(e.key.Value, names); meant != "" {
			// The field that was meant is not also reported as missing.
			d.report.failed[join(path, meant)] = true
			if strings.EqualFold(meant, e.key.Value) {
				unknown.Cure += " Letter case matters."
			}
		}
	}
}

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's entries, with those of merge keys after its own.
func (d *decoder) entries(n *yaml.Node, path string) []entry {
	if n.Kind != yaml.MappingNode {
		d.fail(n, path, "must be a mapping, not %s", describe(n))
		return nil
	}
	var out []entry
	seen, visited := map[string]int{}, map[*yaml.Node]bool{}
	for queue := []*yaml.Node{n}; len(queue) > 0; queue = queue[1:] {
		m := yamlfile.Resolve(queue[0])
		if visited[m] {
			continue
		}
		visited[m] = true
		if m.Kind == yaml.SequenceNode {
			queue = append(queue, m.Content...)
			continue
		}
		for i := 0; i+1 < len(m.Content); i += 2 {
			key, value := yamlfile.Resolve(m.Content[i]), m.Content[i+1]
			first, repeated := seen[key.Value]
			switch {
			case yamlfile.IsMergeKey(key):
				queue = append(queue, value)
			case key.Kind != yaml.ScalarNode:
				d.fail(key, path, "has %s as a key", describe(key)).
					WithCure("Put text that starts with { or [ in quotes.")
			case !repeated:
				seen[key.Value] = key.Line
				out = append(out, entry{key, value})
			case m == n:
				d.fail(key, join(path, key.Value), "is already set on line %d", first).WithCure("Keep one of the two.")
			}
		}
	}
	return out
}
