{apiVersion: v1, kind: Namespace, metadata: {name: SITE}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: base}, data: {k: v}}
