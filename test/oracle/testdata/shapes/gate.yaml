apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: SITE}
webhooks:
- name: gate.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: <<.policy>>
  clientConfig: {service: {name: gate, namespace: SITE}}
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: SITE}
    matchExpressions: [{key: <<.term>>, operator: DoesNotExist}]
  rules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [networkpolicies]}]
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: guarded}, spec: {podSelector: {matchLabels: {app: <<.guarded>>}}}}
<<template "backend" .>>
