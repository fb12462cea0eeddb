package helm

import (
	"github.com/kfctl/kfctl/internal/fault"
	"github.com/kfctl/kfctl/internal/render/budget"
	"github.com/kfctl/kfctl/internal/render/codec"
	"github.com/kfctl/kfctl/internal/source"
)

const role = "helm"

// reply is how a rendering ended, unless it asks the parent for a chart, which answers with its handle.
type reply struct {
	Fetch   *Chart
	Objects []byte
	Faults  fault.List
}

func init() { budget.Serve(role, serve) }

// serve is the child process that loads and renders one release. Its parent does the fetching.
func serve(parent *budget.Parent) {
	var release Release
	parent.Receive(&release)
	objects, err := release.render(func(where Chart) (*source.Content, error) {
		var content source.Handle
		parent.Send(reply{Fetch: &where})
		parent.Receive(&content)
		return content.Open()
	})
	var encoded []byte
	if err == nil {
		encoded, err = codec.Encode(objects)
	}
	parent.Send(reply{Objects: encoded, Faults: fault.From(err)})
}
