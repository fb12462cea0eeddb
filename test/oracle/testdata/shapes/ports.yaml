apiVersion: v1
kind: Service
metadata: {name: <<.service>>}
spec:
  type: <<.type>>
  <<if eq .type "LoadBalancer">>allocateLoadBalancerNodePorts: false<<end>>
  selector: {app: none}
  ports: [{name: http, port: <<.port>><<if eq .type "NodePort">>, nodePort: 32767<<end>>}]
<<if ne .daemon "none">>
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: <<.daemon>>}
spec:
  selector: {matchLabels: {app: <<.daemon>>}}
  template:
    metadata: {labels: {app: <<.daemon>>}}
    spec:
      nodeSelector: {kubernetes.io/hostname: sandbox-node-1}
      containers: [{name: main, image: "exporter:1", ports: [{containerPort: 9100, hostPort: 32767}]}]
<<end>>
