package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// MergeStatus sends a JSON merge patch to an object's status.
func (c *Client) MergeStatus(ctx context.Context, w Write, patch any) (*Live, error) {
	return c.send(ctx, w, patch, func() *rest.Request { return c.patch(w, types.MergePatchType).SubResource("status") })
}
