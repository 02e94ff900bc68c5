{{/* At most 44 characters, which leaves room for "-cleanup" in a CronJob's 52. A Service's name starts with a letter and has no dot. */}}
{{- define "graphfeed.name" -}}
{{- $name := .Release.Name -}}
{{- if not (contains "graphfeed" $name) }}{{ $name = printf "%s-graphfeed" $name }}{{ end -}}
{{- if regexMatch "^[a-z][a-z0-9-]{0,43}$" $name -}}
{{- $name -}}
{{- else -}}
{{- printf "graphfeed-%s-%s" (.Release.Name | replace "." "-" | trunc 25) (sha256sum .Release.Name | trunc 8) -}}
{{- end -}}
{{- end -}}

{{- define "graphfeed.release" -}}
app.kubernetes.io/name: graphfeed
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes the root and a component. */}}
{{- define "graphfeed.selector" -}}
{{ include "graphfeed.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Takes `root`, and optionally `suffix`, `labels` and `annotations`. */}}
{{- define "graphfeed.metadata" -}}
{{- $root := .root -}}
{{- $labels := include "graphfeed.release" $root | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service -}}
metadata:
  name: {{ include "graphfeed.name" $root }}{{ with .suffix }}-{{ . }}{{ end }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- merge $labels (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end -}}

{{/* The Deployments that there are, with spaces between. A volume has one pod, so there the server runs the sinks. */}}
{{- define "graphfeed.components" -}}
{{- if not .Values.server.enabled -}}
worker
{{- else if and .Values.config.sinks (not .Values.volume.enabled) -}}
server worker
{{- else -}}
server
{{- end -}}
{{- end -}}

{{/* The names of the sinks that the verify job compares with their sources, as a JSON list. */}}
{{- define "graphfeed.verified" -}}
{{- $mirrors := list -}}
{{- range $name, $sink := .Values.config.sinks -}}
  {{- if or $sink.postgres $sink.lancedb }}{{ $mirrors = append $mirrors $name }}{{ end -}}
{{- end -}}
{{- .Values.verify.sinks | default $mirrors | toJson -}}
{{- end -}}
