{{- define "graphfeed.runbook" -}}
{{- $heading := last . -}}
runbook: {{ printf "docs/operations.md, %s" $heading | quote }}
{{- with (first .).Values.alerts.runbookUrl }}
runbook_url: {{ printf "%s#%s" . ($heading | lower | replace " " "-") | quote }}
{{- end }}
{{- end -}}

{{- if .Values.alerts.enabled }}
{{- $own := printf "namespace=%q,job=%q" .Release.Namespace (include "graphfeed.name" .) }}
{{- $gaps := printf `graphfeed_http_request_duration_seconds_count{%s,status="410"}` $own -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "graphfeed.metadata" (dict "root" . "labels" .Values.alerts.labels) }}
spec:
  groups:
    - name: graphfeed
      rules:
        {{- /* The least, since a worker in which the sink stopped goes on measuring from its last checkpoint. */}}
        {{- /* The last known, since a worker that keeps crashing would restart the wait of this alert and of the next. */}}
        - alert: GraphfeedSinkLagging
          expr: last_over_time((min by (namespace, job, sink) (graphfeed_sink_lag_seconds{ {{- $own -}} }))[10m:10s]) > {{ int64 .Values.alerts.lagSeconds }}
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: {{ quote "The sink {{ $labels.sink }} is {{ $value | humanizeDuration }} behind" }}
            {{- include "graphfeed.runbook" (list . "Lag") | nindent 12 }}
        {{- /* No lag is reported while no worker has the sink, it has never reached its output, or its source cannot be read. */}}
        {{- range $sink, $_ := .Values.config.sinks }}
        - alert: GraphfeedSinkLagUnknown
          expr: absent(graphfeed_sink_lag_seconds{ {{- $own }},sink={{ quote $sink -}} })
          for: 10m
          labels: { severity: critical, sink: {{ quote $sink }} }
          annotations:
            summary: {{ quote "No worker knows how far the sink {{ $labels.sink }} is behind" }}
            {{- include "graphfeed.runbook" (list $ "Lag") | nindent 12 }}
        {{- end }}
        - alert: GraphfeedSinkStopped
          expr: max by (namespace, job, sink) (graphfeed_sink_stopped{ {{- $own -}} }) > 0
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: {{ quote "An error has stopped the sink {{ $labels.sink }}" }}
            {{- include "graphfeed.runbook" (list . "A stopped sink") | nindent 12 }}
        - alert: GraphfeedSinkGap
          expr: time() - max by (namespace, job, sink) (max_over_time(graphfeed_sink_last_gap_timestamp_seconds{ {{- $own -}} }[1h]) > 0) < 3600
          labels: { severity: warning }
          annotations:
            summary: {{ quote "Commits were removed before the sink {{ $labels.sink }} had delivered them" }}
            {{- include "graphfeed.runbook" (list . "Gaps") | nindent 12 }}
        {{- /* The series begins at a process's first 410, so increase() alone would miss that one. */}}
        - alert: GraphfeedReaderGap
          expr: count by (namespace, job) (increase({{ $gaps }}[15m]) > 0 or ({{ $gaps }} unless last_over_time({{ $gaps }}[1h] offset 15m)))
          labels: { severity: warning }
          annotations:
            summary: A reader over HTTP asked for commits that have been removed
            {{- include "graphfeed.runbook" (list . "Gaps") | nindent 12 }}
        - alert: GraphfeedPromotionBlocked
          expr: max by (namespace, job, source, branch) (graphfeed_promotion_pins{ {{- $own }},state="blocked"}) > 0
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: {{ quote "A promoted table of {{ $labels.source }}, branch {{ $labels.branch }}, is blocked" }}
            {{- include "graphfeed.runbook" (list . "A blocked promotion") | nindent 12 }}
{{- end }}
