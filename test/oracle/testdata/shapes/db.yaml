{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {k: v}}
<<if ne .pvc "none">>
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: <<.pvc>>}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: <<.size>>}}}
<<end>>
<<if ne .name "none">>
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: <<.name>>}
spec:
  selector: {matchLabels: {app: <<.name>>}}
  template:
    metadata: {labels: {app: <<.name>>}}
    spec:
      containers:
      - name: main
        image: "db:<<.image>>"
        volumeMounts: [{name: data, mountPath: /data}]
        <<template "reads password" .>>
      volumes:
      - {name: data, <<if eq .pvc "none">>emptyDir: {}<<else>>persistentVolumeClaim: {claimName: <<.pvc>>}<<end>>}
      <<template "mounts password" .>>
<<end>>
<<template "own password" .>>
