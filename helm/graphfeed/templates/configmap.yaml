{{- include "graphfeed.refusals" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "graphfeed.metadata" (dict "root" .) }}
data: {{- include "graphfeed.files" . | nindent 2 }}
