# What the cluster has before any app. REWRITER and BUNDLE are those of a webhook that the test serves.
{apiVersion: v1, kind: Namespace, metadata: {name: reference}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: reference}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: profiles.kubeflow.org}
spec:
  group: kubeflow.org
  scope: Cluster
  names: {kind: Profile, plural: profiles}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
# A webhook's server can write its own CA bundle only if it has the right.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ca-writer}
rules: [{apiGroups: [admissionregistration.k8s.io, apiextensions.k8s.io], resources: ["*"], verbs: [update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ca-writer}
roleRef: {kind: ClusterRole, name: ca-writer}
subjects: [{kind: Group, name: "system:serviceaccounts"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-latest}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}]}
  validations:
  - expression: "!object.spec.template.spec.containers[0].image.endsWith(':latest')"
    message: only an immutable tag may be deployed
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-latest}
spec: {policyName: no-latest, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: rewriter}
webhooks:
- name: rewriter.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  clientConfig: {url: "REWRITER", caBundle: BUNDLE}
  objectSelector: {matchLabels: {rewrite: "yes"}}
  rules: [{apiGroups: [apps, batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, jobs]}]
