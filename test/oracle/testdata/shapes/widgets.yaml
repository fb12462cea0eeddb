apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.SITE.example.com}
spec:
  group: SITE.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1alpha1
    served: <<eq .version "v1alpha1">>
    storage: <<eq .version "v1alpha1">>
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - name: v1
    served: <<eq .version "v1">>
    storage: <<eq .version "v1">>
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
{apiVersion: SITE.example.com/<<.version>>, kind: Widget, metadata: {name: first}, spec: {size: <<.size>>}}
<<if ne .second "none">>
---
{apiVersion: SITE.example.com/<<.version>>, kind: Widget, metadata: {name: <<.second>>}, spec: {size: 1}}
<<end>>
