{{/* A pod's template, up to its containers. Takes the root and a component. */}}
{{- define "graphfeed.pod" -}}
{{- $root := first . }}{{ $component := last . }}{{ $values := $root.Values }}{{ $pod := $values.pod -}}
{{- $name := include "graphfeed.name" $root -}}
{{- $checksum := dict "checksum/config" (include "graphfeed.files" $root | sha256sum) -}}
metadata:
  labels: {{- merge (include "graphfeed.selector" . | fromYaml) ($pod.labels | default dict) | toYaml | nindent 4 }}
  annotations: {{ merge $checksum ($pod.annotations | default dict) | toJson }}
spec:
  serviceAccountName: {{ $values.serviceAccount.existing | default $name | quote }}
  automountServiceAccountToken: false
  {{- /* Their variables would begin with GRAPHFEED_, as the settings do. */}}
  enableServiceLinks: false
  {{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
  securityContext: {{- merge dict ($pod.securityContext | default dict) $security | toYaml | nindent 4 }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key := list "nodeSelector" "tolerations" "priorityClassName" }}
  {{- with get $pod $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with include "graphfeed.affinity" . | mustFromJson }}
  affinity: {{- toYaml . | nindent 4 }}
  {{- end }}
  volumes:
    - name: config
      configMap:
        name: {{ $name }}
    - name: scratch
      emptyDir:
        sizeLimit: {{ $values.scratchSize }}
    {{- if $values.volume.enabled }}
    - name: data
      persistentVolumeClaim:
        claimName: {{ $values.volume.existingClaim | default $name | quote }}
    {{- end }}
    {{- with (include "graphfeed.config" $root | mustFromJson).files }}
    - name: tls
      projected:
        sources:
          {{- range $file, $ref := . }}
          - secret:
              name: {{ quote $ref.name }}
              items: [{ key: {{ quote $ref.key }}, path: {{ $file }} }]
          {{- end }}
    {{- end }}
    {{- range $mount, $source := $values.mounts }}
    - {{ include "graphfeed.mount" (list $mount $source) }}
    {{- end }}
{{- end -}}

{{/*
Takes a name and a volume's source. Unless the source itself is read-only, the kubelet gives every file to fsGroup,
however the containers mount it. The kinds listed have no such field.
*/}}
{{- define "graphfeed.mount" -}}
{{- $volume := deepCopy (last .) }}{{ $kind := keys $volume | first -}}
{{- if not (has $kind (list "configMap" "downwardAPI" "emptyDir" "ephemeral" "hostPath" "image" "projected" "secret")) -}}
  {{- $_ := set (get $volume $kind) "readOnly" true -}}
{{- end -}}
{{- set $volume "name" (printf "mnt-%s" (first .)) | toJson -}}
{{- end -}}

{{/* A ReadWriteOnce volume is attached to one node, so a scheduled job must run on the node of the pod that has it. */}}
{{- define "graphfeed.affinity" -}}
{{- $root := first . }}{{ $volume := $root.Values.volume -}}
{{- $affinity := $root.Values.pod.affinity | default dict -}}
{{- if and (has (last .) (list "cleanup" "verify")) $volume.enabled (eq $volume.accessMode "ReadWriteOnce") -}}
  {{- $owner := include "graphfeed.selector" (list $root (include "graphfeed.components" $root)) | fromYaml -}}
  {{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" $owner) -}}
  {{- $affinity = dict "podAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (list $term)) -}}
{{- end -}}
{{- toJson $affinity -}}
{{- end -}}

{{/* Takes `root`, `name`, `args` and `resources`. Kubernetes would expand $(NAME) in arguments and variables, and reads $$ as $. */}}
{{- define "graphfeed.container" -}}
{{- $values := .root.Values -}}
{{- $config := include "graphfeed.config" .root | mustFromJson -}}
{{- $env := merge dict $config.variables ($values.env | default dict) -}}
{{- if and (eq .name "server") $values.server.tokens -}}
  {{- $_ := set $env "GRAPHFEED_SERVER_BEARER_TOKENS_JSON" $values.server.tokens -}}
{{- end -}}
name: {{ .name }}
image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
args: {{ toJson .args | replace "$" "$$" }}
env:
  - name: TMPDIR
    value: /tmp
  {{- range $name, $value := $env }}
  - name: {{ quote $name }}
    {{- if kindIs "map" $value }}
    valueFrom: {{ toJson $value }}
    {{- else }}
    value: {{ toJson $value | replace "$" "$$" }}
    {{- end }}
  {{- end }}
{{- with $values.envFrom }}
envFrom: {{ toJson . }}
{{- end }}
resources: {{ .resources | default dict | toJson }}
{{- /* graphfeed's last words say why it ended, and this shows them in kubectl describe. */}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
volumeMounts:
  - { name: config, mountPath: /etc/graphfeed, readOnly: true }
  - { name: scratch, mountPath: /tmp }
  {{- if $values.volume.enabled }}
  - { name: data, mountPath: /data }
  {{- end }}
  {{- if $config.files }}
  - { name: tls, mountPath: /etc/graphfeed-tls, readOnly: true }
  {{- end }}
  {{- range $mount, $_ := $values.mounts }}
  - { name: mnt-{{ $mount }}, mountPath: /mnt/{{ $mount }}, readOnly: true }
  {{- end }}
{{- end -}}
