package kube_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kfctl/kfctl/internal/kube"
)

func TestAProxysErrorPageIsToldAtOnceAndInBrief(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<html>", http.StatusBadGateway)
	}))
	defer proxy.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var told string
	_, err := kube.Connect(ctx, &rest.Config{Host: proxy.URL}, func(text string) {
		told = text
		cancel()
	})
	if err == nil || told != "it answers 502 Bad Gateway; trying again" {
		t.Errorf("told %q, and ended with %v", told, err)
	}
}
