{{- if not .Values.serviceAccount.existing -}}
apiVersion: v1
kind: ServiceAccount
{{ include "graphfeed.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) }}
automountServiceAccountToken: false
{{- end }}
