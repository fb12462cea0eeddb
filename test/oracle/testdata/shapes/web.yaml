apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {release: r<<.label>>, rewrite: "<<.rewrite>>"}
spec:
  <<if ne .replicas "unset">>replicas: <<.replicas>><<end>>
  <<if eq .strategy "recreate">>strategy: {type: Recreate}<<end>>
  selector: {matchLabels: {app: web, tier: <<.selector>>}}
  template:
    metadata: {labels: {app: web, tier: <<.selector>>}}
    spec:
      <<if eq .account "yes">>serviceAccountName: robot<<end>>
      <<if eq .zero "token">>automountServiceAccountToken: false<<end>>
      <<if eq .zero "root">>securityContext: {runAsUser: 0}<<end>>
      <<if eq .volume "scratch">>volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]<<end>>
      <<if eq .volume "host">>volumes: [{name: v, hostPath: {path: /mnt}}]<<end>>
      <<if eq .order "ab">>initContainers: [{name: fetch, image: "tool:1"}, {name: migrate, image: "tool:1"}]<<end>>
      <<if eq .order "ba">>initContainers: [{name: migrate, image: "tool:1"}, {name: fetch, image: "tool:1"}]<<end>>
      containers:
      - name: main
        image: "web:<<.image>>"
        <<if eq .env "ab">>env: [{name: HOST, value: h}, {name: URL, value: "http://$(HOST)"}]<<end>>
        <<if eq .env "ba">>env: [{name: URL, value: "http://$(HOST)"}, {name: HOST, value: h}]<<end>>
        <<if eq .env "password">>env: [{name: DB_PASSWORD, value: hush-variable}, {name: URL, value: "mysql://ann:hush-url@db/x"}]<<end>>
        <<if eq .reads "yes">>envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: token}}]<<end>>
      <<if eq .sidecar "yes">>- {name: side, image: "side:2"}<<end>>
<<if eq .account "yes">>
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, labels: {release: r<<.label>>}}, imagePullSecrets: [{name: pull}]}
<<end>>
<<if ne .settings "gone">>
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {k: v<<if eq .settings "2">>2<<end>><<if eq .settings "blank">>, blank: ""<<end>>}}
<<end>>
---
{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: hush-token<<.token>>, blank: ""}}
<<if eq .autoscaler "yes">>
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {minReplicas: 1, maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
<<end>>
