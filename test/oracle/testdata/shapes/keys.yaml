apiVersion: v1
kind: Secret
metadata: {name: shared-password, labels: {release: r<<.label>>}}
<<if eq .value "base64">>data: {password: hush-not-base64}
<<else if eq .value "colon">>stringData:
  password:hush-colon
<<else if eq .value "anchor">>stringData: {password: *hush-anchor}
<<else>>stringData: {password: hush-<<.value>>}
<<end>>
