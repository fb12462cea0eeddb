{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {k: v<<.frozen>>}}
<<if eq .parent "yes">>
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: parent}, data: {k: "<<if eq .text "control">>a\u0085b\x7f<<else>><<.text>><<end>>"}}
<<end>>
<<if eq .marked "yes">>
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: marked, annotations: {kfctl/data: "true"}}, data: {k: v}}
<<end>>
<<if eq .role "yes">>
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: SITE}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
<<end>>
<<if ne .profile "none">>
---
{apiVersion: kubeflow.org/v1, kind: Profile, metadata: {name: SITE-user}, spec: {size: <<.profile>>}}
<<end>>
