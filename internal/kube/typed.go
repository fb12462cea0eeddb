package kube

import (
	"context"
	"fmt"

	"github.com/kfctl/kfctl/internal/object"
)

// ListAs reads whole objects, and decodes each as a T.
func ListAs[T any](ctx context.Context, c *Client, q Query) ([]T, error) {
	var items []T
	q.Full = true
	_, _, err := c.List(ctx, q, func(l *Live) bool {
		items = append(items, As[T](l))
		return false
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", q.Plural, err)
	}
	return items, nil
}

// GetAs reads one object. It returns nil if there is none.
func GetAs[T any](ctx context.Context, c *Client, r Resource, id object.ID) (*T, error) {
	l, err := c.Get(ctx, r, id)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", id, err)
	}
	if l == nil {
		return nil, nil
	}
	return new(As[T](l)), nil
}
