<<if eq .kind "static">>
apiVersion: v1
kind: PersistentVolume
metadata: {name: SITE}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Delete
  storageClassName: ""
  hostPath: {path: /never-mounted/SITE}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: static}
spec: {volumeName: SITE, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
<<else>>
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: SITE}, provisioner: example.com/disks}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: classy}
spec: {storageClassName: SITE, accessModes: [ReadWriteOnce], resources: {requests: {storage: <<.size>>}}}
<<end>>
