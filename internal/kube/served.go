package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kfctl/kfctl/internal/object"
)

// routeLag bounds how long the server may take to serve what a CRD says.
const routeLag = 10 * time.Second

var errNoVersion = errors.New("its CRD serves no version")

// inServedVersion calls try, which reads r. A CRD may have stopped serving that version since the catalog was read.
// Then r moves to one that is served, so that NotFound always means that the object or its whole kind is gone.
func (c *Client) inServedVersion(ctx context.Context, r *Resource, try func() error) error {
	backoff, giveUp := Backoff(), time.Now().Add(routeLag)
	for {
		notFound := try()
		if !isUnserved(notFound) || !strings.Contains(r.Group, ".") || r.GroupKind() == object.CRD {
			return notFound
		}
		l, err := c.Get(ctx, CRDs, object.NewID(object.CRD, "", r.Plural+"."+r.Group))
		if err != nil {
			return err
		}
		crd := As[apiextensionsv1.CustomResourceDefinition](l)
		if !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
			return notFound
		}
		at := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return v.Served
		})
		switch {
		case at < 0:
			return errNoVersion
		case !apihelpers.HasServedCRDVersion(&crd, r.Version):
			r.Version = crd.Spec.Versions[at].Name
		case time.Now().After(giveUp) || !Pause(ctx, backoff):
			return fmt.Errorf("%s is established, but the server does not serve its version %s", l.ID, r.Version)
		}
	}
}
