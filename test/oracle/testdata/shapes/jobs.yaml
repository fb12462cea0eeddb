apiVersion: batch/v1
kind: Job
metadata: {name: migrate, labels: {release: r<<.label>>, rewrite: "<<.rewrite>>"}}
spec:
  completions: <<.completions>>
  backoffLimit: 0
  <<if eq .ttl "yes">>ttlSecondsAfterFinished: 3600<<end>>
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: "tool:<<.image>>"}]}}
<<if ne .pod "none">>
---
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec:
  automountServiceAccountToken: false
  containers: [{name: main, image: "tool:1", ports: [{containerPort: <<.pod>>}]}]
<<end>>
