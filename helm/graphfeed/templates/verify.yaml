{{- with .Values.verify }}
{{- if .enabled -}}
apiVersion: batch/v1
kind: CronJob
{{ include "graphfeed.metadata" (dict "root" $ "suffix" "verify") }}
spec:
  schedule: {{ quote .schedule }}
  {{- with .timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- /* A copy that differs fails the job. A retry would read every copy again, and find the same. */}}
      backoffLimit: 0
      activeDeadlineSeconds: {{ int64 .deadlineSeconds }}
      template:
        {{- include "graphfeed.pod" (list $ "verify") | nindent 8 }}
          restartPolicy: Never
          {{- /* The command takes one sink. With a container for each, a failure does not keep the others from being verified. */}}
          containers:
            {{- range $index, $sink := include "graphfeed.verified" $ | mustFromJson }}
            {{- $name := regexReplaceAll "[^a-z0-9]+" (printf "verify-%d-%s" $index (lower $sink)) "-" | trunc 63 | trimSuffix "-" }}
            {{- $args := list "sink" "verify" "--config" "/etc/graphfeed/graphfeed.yaml" "--" $sink }}
            - {{ include "graphfeed.container" (dict "root" $ "name" $name "args" $args "resources" $.Values.verify.resources) | indent 14 | trim }}
            {{- end }}
{{- end }}
{{- end }}
