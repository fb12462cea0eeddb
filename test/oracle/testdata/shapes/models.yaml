apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: models.SITE.example.com}
spec:
  group: SITE.example.com
  scope: Cluster
  names: {kind: Model, plural: models}
  versions:
  - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v2beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: models, namespace: SITE}}}}
<<template "backend" .>>
