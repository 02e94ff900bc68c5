{{- if .Values.dashboard.enabled }}
{{- $release := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- $dashboard := .Files.Get "dashboard.json" | mustFromJson }}
{{- /* Grafana provisions neither of two dashboards with one uid, title or file name. */}}
{{- $uid := printf "graphfeed-%s" (sha256sum $release | trunc 12) }}
{{- $_ := set $dashboard "uid" $uid }}
{{- $_ := set $dashboard "title" (printf "graphfeed: %s" $release) }}
{{- $own := dict "namespace" .Release.Namespace "job" (include "graphfeed.name" .) }}
{{- range $variable := $dashboard.templating.list }}
  {{- with get $own $variable.name }}{{ $_ := set $variable "current" (dict "text" . "value" .) }}{{ end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "graphfeed.metadata" (dict "root" . "suffix" "dashboard" "labels" .Values.dashboard.labels) }}
data:
  {{ $uid }}.json: {{ toJson $dashboard | toJson }}
{{- end }}
