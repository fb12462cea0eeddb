package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kfctl/kfctl/internal/object"
	"github.com/kfctl/kfctl/internal/testenv"
)

// classes names the predicates that hold for an error.
func classes(err error) string {
	all := map[string]func(error) bool{
		"allocated": IsAllocated, "cold": mayBeColdStart, "denial": IsDenial, "immutable": SaysImmutable,
		"malformed": IsMalformed, "premature": IsPremature, "quota": IsOverQuota, "refusal": IsRefusal,
		"unserved": isUnserved, "webhook": IsWebhookFailure,
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return !all[name](err) })
	return strings.TrimSpace(strings.Join(names, " ") + " " + MissingKind(err))
}

const obstacles = `{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed, namespace: default}, immutable: true}
---
{apiVersion: v1, kind: Service, metadata: {name: first, namespace: default},
  spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: kube-public}, spec: {hard: {secrets: "0"}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: down},
  webhooks: [{name: down.example.com, admissionReviewVersions: [v1], sideEffects: None,
    clientConfig: {service: {name: absent, namespace: default}}, objectSelector: {matchLabels: {meets: webhook}},
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: deny},
  spec: {validations: [{expression: "false"}], matchConstraints: {objectSelector: {matchLabels: {meets: policy}},
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: deny},
  spec: {policyName: deny, validationActions: [Deny]}}`

func TestErrorsOfARealServer(t *testing.T) {
	t.Parallel()
	cluster := testenv.Start(t, testenv.Options{})
	cluster.Apply(t, obstacles)
	client, err := Connect(t.Context(), cluster.Config, nil)
	if err != nil {
		t.Fatal(err)
	}
	// No controller counts the quota here.
	quotas, _ := client.Catalog.Kind(schema.GroupKind{Kind: "ResourceQuota"})
	full := json.RawMessage(`{"status": {"hard": {"secrets": "0"}, "used": {"secrets": "0"}}}`)
	quota := Write{Resource: quotas, ID: object.NewID(quotas.GroupKind(), "kube-public", "none")}
	if _, err := client.MergeStatus(t.Context(), quota, full); err != nil {
		t.Fatal(err)
	}
	stranger, _ := cluster.User(t, "stranger")
	powerless, err := Connect(t.Context(), stranger, nil)
	if err != nil {
		t.Fatal(err)
	}
	unknown := ConfigMaps
	unknown.Group, unknown.Plural = "example.com", "widgets"
	for _, c := range []struct {
		client                *Client
		resource              Resource
		namespace, name, rest string
		want                  string
	}{
		{client, ConfigMaps, "default", "a", "dota: {}", "malformed refusal"},
		{client, ConfigMaps, "default", "fixed", "data: {a: b}", "immutable malformed refusal"},
		{client, ConfigMaps, "default", "a, labels: {meets: webhook}", "", "webhook"},
		{client, ConfigMaps, "default", "a, labels: {meets: policy}", "", "denial malformed refusal"},
		{client, ConfigMaps, "absent", "a", "", "namespaces"},
		{client, unknown, "default", "a", "", "unserved"},
		{client, Secrets, "kube-public", "a", "", "quota refusal"},
		{client, Services, "default", "second", "spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}",
			"allocated malformed refusal"},
		{client, Pods, "default", "a", "spec: {priorityClassName: absent, containers: [{name: c, image: c}]}", "premature"},
		{powerless, ConfigMaps, "default", "a", "", "cold"},
	} {
		o := object.New("", nil)
		text := fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, %s}",
			c.resource.GroupVersion(), c.resource.Kind, c.namespace, c.name, c.rest)
		if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
			t.Fatal(err)
		}
		// Admission takes a moment to learn of a new obstacle. Only a real write asks for a node port.
		testenv.Eventually(t, func() error {
			write := Write{Resource: c.resource, ID: o.ID(), DryRun: c.resource != Services}
			_, err := c.client.Apply(t.Context(), write, o.Object)
			if got := classes(err); got != c.want {
				return errors.Join(fmt.Errorf("%s: got %q, want %q", text, got, c.want), err)
			}
			return nil
		})
	}
}

func TestWebhookThatQuotesAFailureHasStillAnswered(t *testing.T) {
	denial := apierrors.NewInternalError(errors.New(`admission webhook "a" denied the request: failed calling webhook "b"`))
	if got := classes(denial); got != "denial refusal" {
		t.Errorf("got %q", got)
	}
}
