# Configures the server of web.yaml from outside its template. Apply the two in any order.
apiVersion: hotplate.dev/v1alpha1
kind: SoftwareConfig
metadata:
  name: set-owner
spec:
  group: script
  inputs: [{name: team}]
  outputs: [{name: result}]
  config: |
    #!/bin/sh
    set -e
    printf '%s\n' "$team" > /etc/owner
    printf 'owned by %s' "$team" > "$heat_outputs_path.result"
---
apiVersion: hotplate.dev/v1alpha1
kind: SoftwareDeployment
metadata:
  name: owner
spec:
  configRef: {name: set-owner}
  server:
    stackRef: {name: web, resource: server}
  inputValues:
    team: storefront
