package simulation

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	istioRoot = "istio-ca-root-cert"
	istioCRL  = "istio-ca-crl"
)

var ignoredByIstiod = []string{metav1.NamespacePublic, corev1.NamespaceNodeLease, "local-path-storage"}

// playIstiod publishes the mesh's root and its revocation list in each namespace. Its webhooks are played with the others.
func (s *simulation) playIstiod() {
	l := s.newLoop("istiod", s.publishRoot)
	s.namespaces.feed(l)
	s.configMaps.onChange(func(m *corev1.ConfigMap) {
		if m.Name == istioRoot || m.Name == istioCRL {
			l.Add(key{Name: m.Namespace})
		}
	})
	s.whenActing(istiod, func() { addAll(l, s.namespaces.all()) })
}

func (s *simulation) publishRoot(ctx context.Context, name key) error {
	namespace, ok := s.namespaces.get(name)
	if !ok || !s.acting(istiod) || namespace.DeletionTimestamp != nil || slices.Contains(ignoredByIstiod, name.Name) {
		return nil
	}
	var errs []error
	for configMap, data := range map[string]map[string]string{
		istioRoot: {"root-cert.pem": string(s.authority.Cert)},
		istioCRL:  {"ca-crl.pem": ""},
	} {
		if _, published := s.configMaps.get(key{Namespace: name.Name, Name: configMap}); published {
			continue
		}
		errs = append(errs, created(s.core.ConfigMaps(name.Name).Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: configMap, Labels: map[string]string{"istio.io/config": "true"}},
			Data:       data,
		}, createAs(istiod.manager))))
	}
	return errors.Join(errs...)
}
