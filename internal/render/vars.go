package render

import (
	"context"

	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/render/kustomize"
	"github.com/kfctl/kfctl/internal/source"
)

// shareVars fills in the vars that one input of a group uses and another defines, as one build of them all would.
func (r *run) shareVars(ctx context.Context, inputs []Input, results []result) error {
	groups := map[string][]result{}
	for i, in := range inputs {
		if in.Group != "" {
			groups[in.Group] = append(groups[in.Group], results[i])
		}
	}
	for _, members := range groups {
		var objects []*object.Object
		var vars []kustomize.Vars
		for _, member := range members {
			objects, vars = append(objects, member.objects...), append(vars, member.vars)
		}
		err := kustomize.ShareVars(objects, vars, func(files map[string][]byte) ([]*object.Object, error) {
			built, err := r.renderOne(ctx, Input{Kind: Kustomize, Content: source.InMemory("vars", files)})
			return built.objects, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
