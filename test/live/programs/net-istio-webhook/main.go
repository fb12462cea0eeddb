// Command net-istio-webhook stands in for the webhook of Knative's Istio layer, whose module cannot be fetched.
// It allows everything, but it is Knative's own library that makes its certificate and fills in its configurations.
package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/signals"
	"knative.dev/pkg/webhook"
	"knative.dev/pkg/webhook/certificates"
	"knative.dev/pkg/webhook/configmaps"
	"knative.dev/pkg/webhook/resourcesemantics"
	"knative.dev/pkg/webhook/resourcesemantics/defaulting"
)

const (
	service       = "net-istio-webhook"
	configuration = "webhook.istio.networking.internal.knative.dev"
)

func main() {
	options := webhook.Options{ServiceName: service, SecretName: service + "-certs", Port: webhook.PortFromEnv(8443)}
	ctx := webhook.WithOptions(signals.NewContext(), options)
	sharedmain.MainWithContext(ctx, service, certificates.NewController, admitDeployments, admitConfig)
}

func admitDeployments(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	kinds := map[schema.GroupVersionKind]resourcesemantics.GenericCRD{
		appsv1.SchemeGroupVersion.WithKind("Deployment"): &duckv1.WithPod{},
	}
	unchanged := func(ctx context.Context) context.Context { return ctx }
	return defaulting.NewAdmissionController(ctx, configuration, "/defaulting", kinds, unchanged, false)
}

func admitConfig(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	accept := func(config *corev1.ConfigMap) (*corev1.ConfigMap, error) { return config, nil }
	return configmaps.NewAdmissionController(ctx, "config."+configuration, "/config-validation",
		configmap.Constructors{"config-istio": accept})
}
