<<define "reads password">>
<<- if eq .via "envFrom">>envFrom: [{secretRef: {name: <<template "secret" .>>}}]<<end>>
<<- if eq .via "env">>env: [{name: KEY, valueFrom: {secretKeyRef: {name: <<template "secret" .>>, key: password}}}]<<end>>
<<- end>>

<<define "mounts password">>
<<- if eq .via "volume">>- {name: key, secret: {secretName: <<template "secret" .>>}}<<end>>
<<- if eq .via "projected">>- {name: key, projected: {sources: [{secret: {name: <<template "secret" .>>}}]}}<<end>>
<<- end>>

<<define "secret">><<if eq .password "shared">>shared<<else>><<.shape>><<end>>-password<<end>>

<<define "own password">><<if and (ne .password "shared") (ne .password "gone")>>
---
{apiVersion: v1, kind: Secret, metadata: {name: <<.shape>>-password}, stringData: {password: hush-<<.password>>}}
<<end>><<end>>
