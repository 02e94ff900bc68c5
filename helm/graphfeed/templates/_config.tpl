{{/*
As JSON: `config`, which is what graphfeed reads, and the secretKeyRefs that it names, as `variables` and as `files`.
*/}}
{{- define "graphfeed.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- if and .Values.volume.enabled (not $config.state) }}{{ $_ := set $config "state" "/data/state" }}{{ end -}}
{{- $found := dict "variables" dict "files" dict -}}
{{- $json := include "graphfeed.config.value" (list $config "config" $found) -}}
{{- set $found "config" (mustFromJson $json) | toJson -}}
{{- end -}}

{{/* Takes a value, its path, and where to note the references. Gives JSON. */}}
{{- define "graphfeed.config.value" -}}
{{- $value := index . 0 }}{{ $path := index . 1 }}{{ $found := index . 2 -}}
{{- $parts := list -}}
{{- if and (kindIs "map" $value) (hasKey $value "secretKeyRef") -}}
  {{- include "graphfeed.config.reference" . | toJson -}}
{{- else if kindIs "map" $value -}}
  {{- range $key, $member := $value -}}
    {{- if not (kindIs "invalid" $member) -}}
      {{- $json := include "graphfeed.config.value" (list $member (printf "%s.%s" $path $key) $found) -}}
      {{- $parts = append $parts (printf "%s:%s" (toJson $key) $json) -}}
    {{- end -}}
  {{- end -}}
  {{- printf "{%s}" (join "," $parts) -}}
{{- else if kindIs "slice" $value -}}
  {{- range $value }}{{ $parts = append $parts (include "graphfeed.config.value" (list . $path $found)) }}{{ end -}}
  {{- printf "[%s]" (join "," $parts) -}}
{{- else if kindIs "string" $value -}}
  {{- include "graphfeed.refuse.inline" (list $value $path) -}}
  {{- /* graphfeed reads $${NAME} as the text ${NAME}. */ -}}
  {{- regexReplaceAll `\$\{\w+\}` $value "$$${0}" | toJson -}}
{{- else -}}
  {{- /* YAML and --set read a password of digits as a number. */ -}}
  {{- include "graphfeed.refuse.inline" (list (toJson $value) $path) -}}
  {{- toJson $value -}}
{{- end -}}
{{- end -}}

{{/* A certificate becomes a file, which follows its Secret and is read at each connection. The rest become variables. */}}
{{- define "graphfeed.config.reference" -}}
{{- $value := index . 0 }}{{ $path := index . 1 }}{{ $found := index . 2 -}}
{{- $ref := $value.secretKeyRef -}}
{{- if not (and (kindIs "map" $ref) (eq (len $value) 1) (eq (len $ref) 2) (kindIs "string" $ref.name) (kindIs "string" $ref.key) $ref.name $ref.key) -}}
  {{- fail (printf "%s: write a reference as {secretKeyRef: {name: <Secret>, key: <key>}}, with nothing else" $path) -}}
{{- end -}}
{{- $words := regexReplaceAll `\W` (printf "%s_%s" $ref.name $ref.key | trunc 60) "_" -}}
{{- $name := printf "SECRET_%s_%s" $words (toJson $ref | sha256sum | trunc 8) | upper -}}
{{- if regexMatch `\.kafka\.ssl\.(ca|cert|key)$` $path -}}
  {{- $_ := set $found.files $name $ref -}}
  {{- printf "/etc/graphfeed-tls/%s" $name -}}
{{- else -}}
  {{- $_ := set $found.variables $name $value -}}
  {{- printf "${%s}" $name -}}
{{- end -}}
{{- end -}}

{{/* The ConfigMap's data. The configuration is JSON, whose quotes keep a password of digits from being read as a number. */}}
{{- define "graphfeed.files" -}}
graphfeed.yaml: |
  {{- (include "graphfeed.config" . | mustFromJson).config | toPrettyJson | nindent 2 }}
{{- range $id, $schema := .Values.schemas }}
{{ printf "%s.pg" $id | toJson }}: {{ toJson $schema }}
{{- end }}
{{- range $name, $text := .Values.files }}
{{ toJson $name }}: {{ toJson $text }}
{{- end }}
{{- end -}}
