<<define "backend">>
---
{apiVersion: v1, kind: Service, metadata: {name: <<.shape>>}, spec: {selector: {app: <<.shape>>}, ports: [{port: 443}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: <<.shape>>}
spec:
  selector: {matchLabels: {app: <<.shape>>}}
  template: {metadata: {labels: {app: <<.shape>>}}, spec: {containers: [{name: main, image: "server:<<.image>>"}]}}
<<end>>
