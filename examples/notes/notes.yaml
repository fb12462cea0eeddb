# A small app with a CRD, a webhook and a volume, written in the worst order on purpose.
# Its image does not exist, so it is for the sandbox, which runs no containers.
apiVersion: notes.example.com/v1
kind: Note
metadata: {name: welcome, namespace: notes}
spec: {text: This was sent only once its CRD was established and its webhook answered.}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: notes}
webhooks:
- name: check.notes.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: notes, namespace: notes}
  rules:
  - {apiGroups: [notes.example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [notes]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: notes, namespace: notes}
spec:
  selector:
    matchLabels: {app: notes}
  template:
    metadata:
      labels: {app: notes}
    spec:
      containers:
      - name: server
        image: registry.example.com/notes:1
        volumeMounts: [{name: pages, mountPath: /pages}]
      volumes:
      - name: pages
        persistentVolumeClaim: {claimName: pages}
---
# The server writes its own CA bundle into the webhook's configuration.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: notes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: notes}
subjects: [{kind: ServiceAccount, namespace: notes, name: default}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: notes}
rules:
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [notes], verbs: [get, update]}
---
apiVersion: v1
kind: Service
metadata: {name: notes, namespace: notes}
spec:
  selector: {app: notes}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: pages, namespace: notes}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.notes.example.com}
spec:
  group: notes.example.com
  scope: Namespaced
  names: {kind: Note, plural: notes}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              text: {type: string}
---
apiVersion: v1
kind: Namespace
metadata: {name: notes}
