// Package report writes a plan or a run as one HTML page that needs nothing else.
package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"strings"

	"github.com/kfctl/kfctl/internal/engine/apply"
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/operate"
	"github.com/kfctl/kfctl/internal/textfile"
)

//go:embed page.html
var pageSource string

type component struct {
	Name    string
	Changes []operate.Change
	// Notable components have more than new objects, and start unfolded.
	Notable bool
}

type page struct {
	*operate.Preview
	Title      string
	Failed     bool
	Problems   fault.List
	Components []*component
	Timeline   *timeline
}

// Write stores the page at path. Result is nil for a plan, and failure is how a run ended.
func Write(path string, preview *operate.Preview, result *apply.Result, failure error) error {
	p := page{Preview: preview, Title: "Plan", Problems: preview.Faults}
	if result != nil {
		p.Title, p.Timeline = "Apply", newTimeline(result)
		p.Problems = append(fault.From(failure), preview.Faults.Warnings()...)
	}
	p.Failed, p.Problems = p.Problems.Err() != nil, p.Problems.Short()
	for _, change := range preview.Changes {
		if len(p.Components) == 0 || p.Components[len(p.Components)-1].Name != change.Component {
			p.Components = append(p.Components, &component{Name: change.Component})
		}
		c := p.Components[len(p.Components)-1]
		c.Changes, c.Notable = append(c.Changes, change), c.Notable || change.Action != "create"
	}
	layout, err := template.New("page").Funcs(template.FuncMap{"value": spell}).Parse(pageSource)
	if err != nil {
		return err
	}
	var html bytes.Buffer
	if err := layout.Execute(&html, p); err != nil {
		return err
	}
	return textfile.Write(path, html.Bytes(), 0o644)
}

func spell(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		if value != "" {
			return value
		}
	}
	text, err := object.MarshalYAML(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSpace(string(text))
}
