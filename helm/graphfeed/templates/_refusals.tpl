{{/* Values that would lose data, leak a secret or never start. Each message names the fix, and none repeats a value. */}}
{{- define "graphfeed.refusals" -}}
{{- if not .Values.image.repository -}}
  {{- fail "set image.repository: build the project's Dockerfile, and push it where the cluster can pull it" -}}
{{- end -}}
{{- if not .Values.config.sources -}}
  {{- fail "name a source in config.sources, such as shop: {store: s3://<bucket>/shop}" -}}
{{- end -}}
{{- range $part := list "places" "replicas" "access" "secrets" "cleanup" "verify" "monitoring" -}}
  {{- include (printf "graphfeed.refuse.%s" $part) $ -}}
{{- end -}}
{{- end -}}

{{- define "graphfeed.refuse.places" -}}
{{- $config := .Values.config }}{{ $volume := .Values.volume.enabled }}{{ $files := .Values.files | default dict -}}
{{- range $id, $source := $config.sources -}}
  {{- $at := printf "config.sources.%s" $id -}}
  {{- if not (or $source.store (and $source.lancedb (or $source.table $source.tables)) (and $source.server $source.graph)) -}}
    {{- fail (printf "%s needs store, or lancedb and table (or tables), or server and graph" $at) -}}
  {{- end -}}
  {{- include "graphfeed.refuse.place" (list $ $source.store (print $at ".store") "s3") -}}
  {{- include "graphfeed.refuse.place" (list $ $source.lancedb (print $at ".lancedb") "s3" "mount") -}}
  {{- include "graphfeed.refuse.place" (list $ $source.policy (print $at ".policy") "file" "mount") -}}
{{- end -}}
{{- include "graphfeed.refuse.place" (list $ $config.state "config.state" "s3") -}}
{{- include "graphfeed.refuse.place" (list $ ($config.server).policy "config.server.policy" "file" "mount") -}}
{{- include "graphfeed.refuse.place" (list $ ($config.server).tokens_file "config.server.tokens_file" "mount") -}}
{{- range $name, $sink := $config.sinks -}}
  {{- $at := printf "config.sinks.%s" $name -}}
  {{- if not (hasKey $config.sources (first (splitList "." $sink.source))) }}{{ fail (printf "%s.source must be one of config.sources" $at) }}{{ end -}}
  {{- if and (or $sink.file $sink.keep_copy) (gt (int $.Values.worker.replicas) 1) -}}
    {{- fail (printf "%s writes local files, which other workers cannot take over. Set worker.replicas=1 and volume.enabled=true, or give it a release of its own, and run cleanup from a configuration with the sinks of both" $at) -}}
  {{- end -}}
  {{- include "graphfeed.refuse.place" (list $ ($sink.file).path (print $at ".file.path")) -}}
  {{- range $kind := list "lancedb" "parquet" -}}
    {{- $path := (get $sink $kind | default dict).path -}}
    {{- if and $path (not (hasPrefix "s3://" $path)) (gt (int $.Values.worker.replicas) 1) -}}
      {{- fail (printf "%s writes local files, which other workers cannot take over. Give it an s3:// address, or set worker.replicas=1 and volume.enabled=true" $at) -}}
    {{- end -}}
    {{- include "graphfeed.refuse.place" (list $ $path (printf "%s.%s.path" $at $kind) "s3") -}}
  {{- end -}}
  {{- include "graphfeed.refuse.place" (list $ $sink.keep_copy (print $at ".keep_copy")) -}}
  {{- if not (or $volume $config.state) -}}
    {{- if or $sink.webhook (and $sink.redis (eq (toString $sink.start) "now")) -}}
      {{- fail (printf "%s keeps its position in the state, which must outlast a pod. Set config.state to an s3:// address, or volume.enabled=true" $at) -}}
    {{- else if not $config.coordination -}}
      {{- fail "other pods would learn nothing of the sinks' status, nor workers of a reset. Set config.coordination.redis, or config.state to an s3:// address" -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $id, $_ := .Values.schemas -}}
  {{- if not (get $config.sources $id | default dict).store }}{{ fail (printf "schemas.%s needs config.sources.%s.store, where the graph is to be made" $id $id) }}{{ end -}}
  {{- if hasKey $files (print $id ".pg") }}{{ fail (printf "files has %s.pg, which is the name of schemas.%s. Rename the file" $id $id) }}{{ end -}}
{{- end -}}
{{- if hasKey $files "graphfeed.yaml" }}{{ fail "files has graphfeed.yaml, which the chart writes. Put its content under config" }}{{ end -}}
{{- if hasKey (.Values.env | default dict) "TMPDIR" }}{{ fail "remove env.TMPDIR: the chart sets it, and scratchSize says how much it holds" }}{{ end -}}
{{- if and .Values.volume.existingClaim (not $volume) }}{{ fail "volume.existingClaim would not be mounted. Set volume.enabled=true" }}{{ end -}}
{{- end -}}

{{/* Takes the root, a path, its key, and where it may be apart from the volume: "s3", "mount" or "file". */}}
{{- define "graphfeed.refuse.place" -}}
{{- $values := (index . 0).Values }}{{ $given := index . 1 | default "" }}{{ $key := index . 2 }}{{ $may := slice . 3 -}}
{{- $path := clean $given -}}
{{- $fits := and $values.volume.enabled (hasPrefix "/data/" $path) -}}
{{- $ways := list "a path under /data/ with volume.enabled=true" -}}
{{- if has "s3" $may -}}
  {{- $fits = or $fits (hasPrefix "s3://" $given) }}{{ $ways = prepend $ways "an s3:// address" -}}
{{- end -}}
{{- if has "file" $may -}}
  {{- $fits = or $fits (hasKey ($values.files | default dict) $path) }}{{ $ways = prepend $ways "the name of one of files" -}}
{{- end -}}
{{- if has "mount" $may -}}
  {{- range $mount, $_ := $values.mounts }}{{ $fits = or $fits (hasPrefix (printf "/mnt/%s/" $mount) (print $path "/")) }}{{ end -}}
  {{- $ways = append $ways "a path in one of mounts, at /mnt/<name>" -}}
{{- end -}}
{{- if and $given (not $fits) }}{{ fail (printf "%s must be on storage that outlasts a pod. Give %s" $key (join ", or " $ways)) }}{{ end -}}
{{- end -}}

{{- define "graphfeed.refuse.replicas" -}}
{{- $config := .Values.config }}{{ $worker := .Values.worker -}}
{{- $promotes := false }}{{ range $config.sources }}{{ $promotes = or $promotes .promote }}{{ end -}}
{{- if not (or .Values.server.enabled $config.sinks $promotes) }}{{ fail "there is nothing to run. Set server.enabled=true, or name a sink in config.sinks" }}{{ end -}}
{{- if .Values.volume.enabled -}}
  {{- range $component := list "server" "worker" -}}
    {{- $own := get $.Values $component -}}
    {{- if gt (int $own.replicas) 1 -}}
      {{- fail (printf "a volume is for one pod. Set %s.replicas=1, or keep everything on S3 and set volume.enabled=false" $component) -}}
    {{- else if eq (toString $own.strategy) "RollingUpdate" -}}
      {{- fail (printf "a rolling update would put two pods on the volume. Set %s.strategy=Recreate" $component) -}}
    {{- end -}}
  {{- end -}}
{{- else if and $config.sinks (not $config.coordination) -}}
  {{- if gt (int $worker.replicas) 1 -}}
    {{- fail "without leases, workers stop each other's sinks. Set config.coordination.redis, or worker.replicas=1" -}}
  {{- else if eq (toString $worker.strategy) "RollingUpdate" -}}
    {{- fail "a rolling update runs two workers, which without leases stop each other's sinks. Set config.coordination.redis, or worker.strategy=Recreate" -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "graphfeed.refuse.access" -}}
{{- $server := .Values.server }}{{ $settings := .Values.config.server | default dict }}{{ $ingress := .Values.ingress -}}
{{- $tokens := "Set server.tokens.secretKeyRef to a Secret's JSON object from actor to token" -}}
{{- if $settings.bind }}{{ fail "remove config.server.bind: the pods listen on 8080, and service.port is the port that clients use" }}{{ end -}}
{{- if and $server.tokens $settings.tokens_file }}{{ fail "config.server.tokens_file would hide server.tokens. Remove one" }}{{ end -}}
{{- if and $ingress.enabled (not $server.enabled) }}{{ fail "an Ingress needs server.enabled=true" }}{{ end -}}
{{- if and $ingress.enabled (not $ingress.host) }}{{ fail "an Ingress needs ingress.host" }}{{ end -}}
{{- if and $server.enabled (not (or $server.tokens $settings.tokens_file)) -}}
  {{- $policy := $settings.policy }}{{ range .Values.config.sources }}{{ $policy = or $policy .policy }}{{ end -}}
  {{- if $policy -}}
    {{- fail (printf "a policy needs tokens, which tell who is asking. %s" $tokens) -}}
  {{- else if not $settings.unauthenticated -}}
    {{- fail (printf "the server has no tokens. %s, or config.server.unauthenticated=true to let anyone who can connect read and write" $tokens) -}}
  {{- else if and (or $ingress.enabled (ne .Values.service.type "ClusterIP")) (not $server.exposeUnauthenticated) -}}
    {{- fail (printf "anyone outside the cluster could read and write. %s, or server.exposeUnauthenticated=true if something else guards it" $tokens) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "graphfeed.refuse.secrets" -}}
{{- range $name, $value := .Values.env -}}
  {{- if kindIs "string" $value }}{{ include "graphfeed.refuse.inline" (list $value (print "env." $name)) }}{{ end -}}
{{- end -}}
{{- range $name, $text := .Values.files -}}
  {{- if contains "PRIVATE KEY-----" $text -}}
    {{- fail (printf "files.%s is a private key, which would be readable in the ConfigMap. Give kafka.ssl.key as {secretKeyRef: {name: <Secret>, key: <key>}}" $name) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes a text and its path. A secret is known by its key, by its own form, or by the name of its header, variable or parameter. */}}
{{- define "graphfeed.refuse.inline" -}}
{{- $text := first . }}{{ $path := last . -}}
{{- $words := `(auth|cookie|credential|key|passw|secret|sig|token)` -}}
{{- $byKey := regexMatch `\.(secret|client_secret|mask_secret|password|passphrase)$|^config\.sources\.[^.]+\.token$` $path -}}
{{- /* The names under a database's keys are those of its tables. */ -}}
{{- $byKey = and $byKey (not (regexMatch `^config\.sources\.[^.]+\.keys\.` $path)) -}}
{{- $byHeader := regexMatch (printf `(?i)\.webhook\.headers\..*%s` $words) $path -}}
{{- $byVariable := regexMatch `(?i)^env\.\w*(password|secret|secret_access_key|token|tokens_json)$` $path -}}
{{- $byForm := or (contains "PRIVATE KEY-----" $text) (regexMatch `^\s*(\w+://[^/]*:[^/]*@|s3://[^/]*:.*@)` $text) -}}
{{- $inAddress := printf `(?i)://[^/]*@|://[^/]*:.*@|[?&][^=&]*%s[^=&]*=` $words -}}
{{- /* PostgreSQL's user alone is no secret, and its sslkey is a path. */ -}}
{{- if hasSuffix ".postgres.url" $path }}{{ $inAddress = `(?i)://[^/]*:.*@|password\s*=` }}{{ end -}}
{{- $byAddress := and (regexMatch `\.(url|token_url|redis|server)$` $path) (regexMatch $inAddress $text) -}}
{{- if or $byKey $byHeader $byVariable $byForm $byAddress -}}
  {{- fail (printf "%s holds a secret, which would be readable in the release's manifests. Put the whole value in a Secret, and write {secretKeyRef: {name: <Secret>, key: <key>}}" $path) -}}
{{- end -}}
{{- end -}}

{{- define "graphfeed.refuse.cleanup" -}}
{{- $cleanup := .Values.cleanup -}}
{{- if $cleanup.enabled -}}
  {{- $graph := false }}{{ range .Values.config.sources }}{{ $graph = or $graph .store }}{{ end -}}
  {{- if not $graph -}}
    {{- fail "cleanup is only for graphs: the owner of a LanceDB table decides how long its versions are kept. Set cleanup.enabled=false" -}}
  {{- else if not (or $cleanup.keep $cleanup.olderThan) -}}
    {{- fail "say what cleanup keeps, with cleanup.keep, cleanup.olderThan or both" -}}
  {{- else if regexMatch `^0+\D$` $cleanup.grace -}}
    {{- fail "with no grace, cleanup can delete the files of a write under way. Set cleanup.grace to more than twice your longest write" -}}
  {{- else if and .Values.volume.enabled (eq .Values.volume.accessMode "ReadWriteOncePod") -}}
    {{- fail "cleanup's pod could never mount a ReadWriteOncePod volume. Set volume.accessMode=ReadWriteOnce, and it runs on the volume's node" -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "graphfeed.refuse.verify" -}}
{{- if (.Values.verify).enabled -}}
  {{- $names := include "graphfeed.verified" . | mustFromJson -}}
  {{- if not $names -}}
    {{- fail "there is no postgres or lancedb sink to verify. Name a kafka sink in verify.sinks, or set verify.enabled=false" -}}
  {{- else if and .Values.volume.enabled (eq .Values.volume.accessMode "ReadWriteOncePod") -}}
    {{- fail "the verify job's pod could never mount a ReadWriteOncePod volume. Set volume.accessMode=ReadWriteOnce, and it runs on the volume's node" -}}
  {{- end -}}
  {{- range $name := $names -}}
    {{- $sink := get ($.Values.config.sinks | default dict) $name | default dict -}}
    {{- if not (or $sink.postgres $sink.lancedb $sink.kafka) -}}
      {{- fail (printf "%s is not a postgres, lancedb or kafka sink in config.sinks, so it cannot be verified. Remove it from verify.sinks" $name) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "graphfeed.refuse.monitoring" -}}
{{- if and .Values.alerts.enabled (not .Values.serviceMonitor.enabled) -}}
  {{- fail "the alerts read what the ServiceMonitor scrapes, by the labels that it gives. Set serviceMonitor.enabled=true" -}}
{{- end -}}
{{- end -}}
