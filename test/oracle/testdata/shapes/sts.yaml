apiVersion: apps/v1
kind: StatefulSet
metadata: {name: <<.name>>}
spec:
  replicas: <<.replicas>>
  serviceName: <<.service>>
  <<if ne .retention "retain">>persistentVolumeClaimRetentionPolicy: {<<.retention>>: Delete}<<end>>
  selector: {matchLabels: {app: <<.name>>}}
  template:
    metadata: {labels: {app: <<.name>>}}
    spec:
      containers:
      - name: main
        image: "queue:<<.image>>"
        volumeMounts: [{name: data, mountPath: /data}]
        <<template "reads password" .>>
      volumes:
      - {name: tmp, emptyDir: {}}
      <<template "mounts password" .>>
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
<<template "own password" .>>
