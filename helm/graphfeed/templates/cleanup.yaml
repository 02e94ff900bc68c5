{{- with .Values.cleanup }}
{{- if .enabled }}
{{- $args := list "cleanup" "--config" "/etc/graphfeed/graphfeed.yaml" "--confirm" "--yes" "--grace" .grace }}
{{- with .keep }}{{ $args = concat $args (list "--keep" (int64 . | toString)) }}{{ end }}
{{- with .olderThan }}{{ $args = concat $args (list "--older-than" .) }}{{ end -}}
apiVersion: batch/v1
kind: CronJob
{{ include "graphfeed.metadata" (dict "root" $ "suffix" "cleanup") }}
spec:
  schedule: {{ quote .schedule }}
  {{- with .timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: {{ int64 .deadlineSeconds }}
      template:
        {{- include "graphfeed.pod" (list $ "cleanup") | nindent 8 }}
          restartPolicy: Never
          containers:
            - {{ include "graphfeed.container" (dict "root" $ "name" "cleanup" "args" $args "resources" .resources) | indent 14 | trim }}
{{- end }}
{{- end }}
