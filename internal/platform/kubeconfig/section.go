package kubeconfig

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// section is one top-level field of a file, and the lines of that file.
type section struct {
	lines []string
	// at is the index of the key's line, or -1 if there is no such field.
	at    int
	value *yaml.Node
}

// findSection rewrites text in flow style, such as JSON, as blocks, since those can be edited by line.
func findSection(text []byte, key string) (*section, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	root := &yaml.Node{}
	if len(document.Content) > 0 {
		root = document.Content[0]
	}
	at, value := field(root, key)
	if root.Style == yaml.FlowStyle || value.Style == yaml.FlowStyle && len(value.Content) > 0 {
		root.Style, value.Style = 0, value.Style&^yaml.FlowStyle
		block, err := yaml.Marshal(&document)
		if err != nil {
			return nil, err
		}
		return findSection(block, key)
	}
	if at >= 0 {
		at = root.Content[at].Line - 1
	}
	return &section{slices.Collect(strings.Lines(strings.TrimSuffix(string(text), "\n") + "\n")), at, value}, nil
}

// item returns the list's item of that name, or nil, and the range of its lines.
func (s *section) item(name string) (item *yaml.Node, start, end int) {
	for _, item := range s.value.Content {
		if _, held := field(item, "name"); held.Value == name {
			// The dash may be on a line of its own.
			start = item.Line - 1
			for start > s.at+1 && !strings.HasPrefix(strings.TrimSpace(s.lines[start]), "-") {
				start--
			}
			return item, start, lastLine(item)
		}
	}
	return nil, 0, 0
}

// replace returns the file with text in place of a range of lines.
func (s *section) replace(start, end int, text string) []byte {
	return []byte(strings.Join(s.lines[:start], "") + text + strings.Join(s.lines[end:], ""))
}

func field(mapping *yaml.Node, key string) (at int, value *yaml.Node) {
	for at := 0; at+1 < len(mapping.Content); at += 2 {
		if mapping.Content[at].Value == key {
			return at, mapping.Content[at+1]
		}
	}
	return -1, &yaml.Node{}
}

func lastLine(node *yaml.Node) int {
	last := node.Line
	for _, child := range node.Content {
		last = max(last, lastLine(child))
	}
	return last
}
