{{- if .Values.rbac.aggregate }}
{{- /* Kubernetes itself passes view on to edit, and edit on to admin. */}}
{{- range $role, $verbs := dict "view" "[get, list, watch]" "edit" "[create, patch, update, delete, deletecollection]" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "hotplate.name" $ }}-{{ $role }}
  labels:
    {{- include "hotplate.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [hotplate.dev]
    resources: {{ include "hotplate.kinds" $ }}
    verbs: {{ $verbs }}
{{- end }}
{{- end }}
