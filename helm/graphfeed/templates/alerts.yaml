{{- define "graphfeed.runbook" -}}
{{- $heading := last . -}}
runbook: {{ printf "docs/reference/operations.md, %s" $heading | quote }}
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
        {{- /* The minimum, since a worker in which the sink stopped goes on measuring from its last checkpoint. */}}
        {{- /* The last known value, since a worker that keeps crashing would restart the wait of this alert and of the next. */}}
        - alert: GraphfeedSinkLagging
          expr: last_over_time((min by (namespace, job, sink) (graphfeed_sink_lag_seconds{ {{- $own -}} }))[10m:10s]) > {{ int64 .Values.alerts.lagSeconds }}
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: {{ quote "The sink {{ $labels.sink }} is {{ $value | humanizeDuration }} behind its source" }}
            {{- include "graphfeed.runbook" (list . "Lag") | nindent 12 }}
        {{- /* No lag is reported while no worker has the sink, it has never reached its output, or its source cannot be read. */}}
        {{- range $sink, $settings := .Values.config.sinks }}
        - alert: GraphfeedSinkLagUnknown
          {{- if (get ($.Values.config.sources | default dict) $settings.source | default dict).tables }}
          {{- /* A sink of a whole database reports as <sink>.<table>. It fires if no table has a lag, or if one of them lacks it. */}}
          {{- $tables := printf "%s,sink=~%q" $own (printf "%s[.].+" (replace "." "[.]" $sink)) }}
          expr: absent(graphfeed_sink_lag_seconds{ {{- $tables -}} }) or count by (namespace, job) (graphfeed_sink_stopped{ {{- $tables -}} } unless on (sink) graphfeed_sink_lag_seconds{ {{- $tables -}} })
          {{- else }}
          expr: absent(graphfeed_sink_lag_seconds{ {{- $own }},sink={{ quote $sink -}} })
          {{- end }}
          for: 10m
          labels: { severity: critical, sink: {{ quote $sink }} }
          annotations:
            summary: {{ printf "No worker reports the lag of the sink %s, so it may not be running" $sink | quote }}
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
            summary: {{ quote "A cleanup removed commits from the source before the sink {{ $labels.sink }} had delivered them" }}
            {{- include "graphfeed.runbook" (list . "Gaps") | nindent 12 }}
        {{- /* The last known value, so that the alert does not end and begin again whenever the workers are replaced. */}}
        - alert: GraphfeedSinkDiffers
          expr: last_over_time((max by (namespace, job, sink) (graphfeed_sink_verify_differences{ {{- $own -}} }))[10m:10s]) > 0
          labels: { severity: critical }
          annotations:
            summary: {{ quote "The last verification found that the copy kept by the sink {{ $labels.sink }} differs from its source" }}
            {{- include "graphfeed.runbook" (list . "A copy that differs") | nindent 12 }}
        {{- /* The series begins at a process's first 410, so increase() alone would miss that one. */}}
        - alert: GraphfeedReaderGap
          expr: count by (namespace, job) (increase({{ $gaps }}[15m]) > 0 or ({{ $gaps }} unless last_over_time({{ $gaps }}[1h] offset 15m)))
          labels: { severity: warning }
          annotations:
            summary: An HTTP client asked for commits that a cleanup has removed from the source
            {{- include "graphfeed.runbook" (list . "Gaps") | nindent 12 }}
        - alert: GraphfeedPromotionBlocked
          expr: max by (namespace, job, source, branch) (graphfeed_promotion_pins{ {{- $own }},state="blocked"}) > 0
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: {{ quote "graphfeed no longer updates a promoted table of {{ $labels.source }}, branch {{ $labels.branch }}, because someone else has changed it" }}
            {{- include "graphfeed.runbook" (list . "A blocked promotion") | nindent 12 }}
{{- end }}
