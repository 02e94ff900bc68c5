{{- $components := include "graphfeed.components" . | splitList " " }}
{{- if has "server" $components }}
---
apiVersion: v1
kind: Service
{{ include "graphfeed.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "graphfeed.selector" (list . "server") | nindent 4 }}
  ports:
    - { name: http, port: {{ int .Values.service.port }}, targetPort: http }
{{- end }}
{{- if has "worker" $components }}
---
{{- /* Only for scraping. */}}
apiVersion: v1
kind: Service
{{ include "graphfeed.metadata" (dict "root" . "suffix" "worker") }}
spec:
  clusterIP: None
  selector: {{- include "graphfeed.selector" (list . "worker") | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
{{- end }}
