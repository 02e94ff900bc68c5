{{- range $component := include "graphfeed.components" . | splitList " " }}
{{- $own := get $.Values $component }}
{{- $serves := eq $component "server" }}
{{- $selector := include "graphfeed.selector" (list $ $component) }}
{{- $alone := or $.Values.volume.enabled (not (or $serves $.Values.config.coordination)) }}
{{- $bind := ternary "[::]:8080" "0.0.0.0:8080" ($.Values.ipv6 | default false) }}
{{- $args := list (ternary "serve" "worker" $serves) "--config" "/etc/graphfeed/graphfeed.yaml" "--bind" $bind }}
{{- if not $serves }}
  {{- /* A worker that exited with its last sink could be neither scraped, which is what raises the alert, nor entered. */}}
  {{- $args = append $args "--keep-running" }}
{{- else if and $.Values.volume.enabled $.Values.config.sinks $.Values.worker.replicas }}
  {{- $args = append $args "--worker" }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "graphfeed.metadata" (dict "root" $ "suffix" $component "labels" (fromYaml $selector)) }}
spec:
  replicas: {{ int $own.replicas }}
  strategy:
    {{- if or $alone (eq (toString $own.strategy) "Recreate") }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
    {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    {{- include "graphfeed.pod" (list $ $component) | nindent 4 }}
      {{- /* 5 s before the signal, 10 for a delivery in flight, and then 25 for requests. */}}
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      {{- with $.Values.schemas }}
      initContainers:
        {{- range $index, $id := keys . | sortAlpha }}
        {{- $init := list "init" "--if-missing" "--schema" (printf "/etc/graphfeed/%s.pg" $id) (get ($.Values.config.sources | default dict) $id | default dict).store }}
        - {{ include "graphfeed.container" (dict "root" $ "name" (printf "init-%d" $index) "args" $init "resources" $own.resources) | indent 10 | trim }}
        {{- end }}
      {{- end }}
      containers:
        - {{ include "graphfeed.container" (dict "root" $ "name" $component "args" $args "resources" $own.resources) | indent 10 | trim }}
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          {{- /* A worker's /readyz fails for one stopped sink. That would hold up every rollout and drain, and no restart fixes it. */}}
          {{- /* A server's fails for one unreadable source, in every replica at once, which would take the other sources away too. */}}
          {{- /* Each table of a whole database counts as a source. */}}
          {{- $onlySource := and $serves (le (len ($.Values.config.sources | default dict)) 1) }}
          {{- range $.Values.config.sources }}{{ if .tables }}{{ $onlySource = false }}{{ end }}{{ end }}
          readinessProbe:
            httpGet: { path: {{ ternary "/readyz" "/healthz" $onlySource }}, port: http }
            timeoutSeconds: 10
          {{- if $serves }}
          {{- /* Requests keep coming until every proxy has heard that the pod is going. */}}
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          {{- end }}
{{- if and $.Values.disruptionBudget.enabled (gt (int $own.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "graphfeed.metadata" (dict "root" $ "suffix" $component) }}
spec:
  maxUnavailable: {{ toJson $.Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
