package kube

import (
	"testing"

	"github.com/kfctl/kfctl/internal/testenv"
)

func TestCatalogPrefersWhatTheServerDoes(t *testing.T) {
	t.Parallel()
	client, err := Connect(t.Context(), testenv.Start(t, testenv.Options{}).Config, nil)
	// client-go lists the versions in a new order each time.
	for i := 0; err == nil && i < 20; i++ {
		if r, _ := client.Catalog.Kind(Autoscalers.GroupKind()); r != Autoscalers {
			t.Fatalf("got %+v, want %+v", r, Autoscalers)
		}
		err = client.Discover(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}
