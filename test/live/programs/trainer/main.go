// Command trainer starts the controllers and webhooks of Trainer v2.0.0 under the manifests of later versions.
// That version's own main refuses --config, and leaves the defaulting webhook of v2.2 without a CA bundle.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"

	trainer "github.com/kubeflow/trainer/v2/pkg/apis/trainer/v1alpha1"
	"github.com/kubeflow/trainer/v2/pkg/controller"
	"github.com/kubeflow/trainer/v2/pkg/runtime/core"
	"github.com/kubeflow/trainer/v2/pkg/webhooks"
	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	jobset "sigs.k8s.io/jobset/api/jobset/v1alpha2"
	scheduling "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

const namespace = "kubeflow-system"

func main() {
	flag.String("config", "", "ignored")
	flag.String("zap-log-level", "", "ignored")
	defaulter := flag.Bool("defaulter", false, "serve the defaulting webhook of v2.2, and change nothing in it")
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	ctx := ctrl.SetupSignalHandler()

	check(trainer.AddToScheme(scheme.Scheme), jobset.AddToScheme(scheme.Scheme), scheduling.AddToScheme(scheme.Scheme))
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Client:                 client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		HealthProbeBindAddress: ":8081",
		LeaderElection:         true,
		LeaderElectionID:       "trainer.kubeflow.org",
	})
	check(err)
	certificates := newRotator(*defaulter)
	runtimes, err := core.New(ctx, manager.GetClient(), manager.GetFieldIndexer())
	check(err, rotator.AddRotator(manager, certificates), manager.AddHealthzCheck("ping", healthz.Ping))
	check(manager.AddReadyzCheck("webhook", func(r *http.Request) error {
		select {
		case <-certificates.IsReady:
			return manager.GetWebhookServer().StartedChecker()(r)
		default:
			return errors.New("kubelet has not mounted the certificate yet")
		}
	}))
	go func() {
		<-certificates.IsReady
		_, err := controller.SetupControllers(manager, runtimes, ctrlcontroller.Options{})
		check(err)
		_, err = webhooks.Setup(manager, runtimes)
		check(err)
		allow := func(context.Context, admission.Request) admission.Response { return admission.Allowed("") }
		manager.GetWebhookServer().Register("/mutate-trainer-kubeflow-org-v1alpha1-trainjob",
			&admission.Webhook{Handler: admission.HandlerFunc(allow)})
	}()
	check(manager.Start(ctx))
}

// newRotator uses the library that Trainer does, so it waits as long for kubelet to refresh the Secret.
func newRotator(defaulter bool) *rotator.CertRotator {
	configurations := []rotator.WebhookInfo{{Type: rotator.Validating, Name: "validator.trainer.kubeflow.org"}}
	if defaulter {
		configurations = append(configurations,
			rotator.WebhookInfo{Type: rotator.Mutating, Name: "defaulter.trainer.kubeflow.org"})
	}
	return &rotator.CertRotator{
		SecretKey: types.NamespacedName{Namespace: namespace, Name: "kubeflow-trainer-webhook-cert"},
		CertDir:   "/tmp/k8s-webhook-server/serving-certs",
		CAName:    "kubeflow-trainer-ca",
		DNSName:   "kubeflow-trainer-controller-manager." + namespace + ".svc",
		IsReady:   make(chan struct{}),
		Webhooks:  configurations,
	}
}

func check(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		log.Fatal(err)
	}
}
