apiVersion: v1
kind: Namespace
metadata:
  name: hotplate
  labels:
    pod-security.kubernetes.io/enforce: restricted
