apiVersion: kfctl/v1
kind: App
name: research
id: kf2d6yw6 # marks this app's objects; never change it
platform:
  existing: {}
kubeflow:
  version: "26.03"
  minimal: true
  with:
  - pipelines
access:
  users:
  - user@example.com
  - ana@example.com

# Your own users and address; see docs/login.md.
# access:
#   users: [you@example.com]
#   host: ml.example.com
#   tls: {acme: {email: you@example.com}}

# "kfctl component", "kfctl param" and "kfctl user" edit this file, and keep your comments.
# "kfctl schema --help" tells how to get completion in an editor.
