{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "graphfeed.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "graphfeed.release" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        {{- /* One job for servers and workers, by which the alerts know this release. */}}
        - { action: replace, targetLabel: job, replacement: {{ include "graphfeed.name" . }} }
{{- end }}
