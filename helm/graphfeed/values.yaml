# docs/reference/deploy.md has examples of the two ways to run graphfeed: on S3 with any number of pods, or on one
# volume with one pod.

image:
  # Required. Build the project's Dockerfile, and push it where your cluster can pull it.
  repository: ""
  # If this is empty, the tag is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # The names of the Secrets that hold your registry's login.
  pullSecrets: []

# graphfeed's own configuration file, which docs/reference/configuration.md describes: the sources that it reads, and
# the sinks that deliver their changes. In place of a secret's text, write {secretKeyRef: {name: <Secret>, key: <key>}}.
# All other text is used literally, so ${NAME} is not replaced by an environment variable.
config:
  sources: {}

# Only for graphs: the text of a .pg schema, by the id of its source. The graph is created if it does not exist yet.
# A graph that exists is never changed.
schemas: {}

# The text of other files by name, such as access policies and CA certificates. They are put in /etc/graphfeed, beside
# the configuration.
files: {}

# Environment variables by name, such as AWS_REGION. Each value is text or a secretKeyRef.
env: {}
envFrom: []

# Volumes that graphfeed only reads, such as one with your LanceDB tables. Each is mounted read-only at /mnt/<name>.
# For example: lake: {persistentVolumeClaim: {claimName: lake}}
# Every pod mounts them, so a claim must allow several nodes. If user 1000 may not read the files, put their group in
# pod.securityContext.supplementalGroups.
mounts: {}

# A volume at /data for everything that graphfeed writes. With it, graphfeed runs as a single pod. Its file system must
# support hard links, which SMB shares and mounted buckets do not.
volume:
  enabled: false
  size: 10Gi
  # If this is empty, the cluster's default class is used.
  storageClass: ""
  # Set this for an existing claim too, since it decides on which nodes the verify and cleanup jobs may run.
  accessMode: ReadWriteOnce
  existingClaim: ""

# The size limit of /tmp, where large loads and table versions are sorted. Those files are unlinked while they are
# open, so the kubelet counts them only if it measures with file system quotas. To reserve the space, request
# ephemeral-storage in resources.
scratchSize: 10Gi

# Set this if your pods' first address is IPv6. graphfeed then listens on :: instead of 0.0.0.0.
ipv6: false

# The server answers HTTP requests and serves the web console. Turn it off if you only run sinks.
server:
  enabled: true
  replicas: 1
  # The clients' bearer tokens, as {secretKeyRef: {name: <Secret>, key: <key>}}. That key holds a JSON object that maps
  # the name of each user or program (the actor) to its token.
  tokens: {}
  # Lets an Ingress, a NodePort or a LoadBalancer reach a server that has no tokens.
  exposeUnauthenticated: false
  # RollingUpdate or Recreate. If this is empty, the chart uses RollingUpdate wherever that is safe.
  strategy: ""
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }

# The workers run the sinks, and exist only if the configuration has any. With a volume, the sinks run in the server's
# process instead. Several workers need config.coordination.
worker:
  replicas: 1
  strategy: ""
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }

# A PodDisruptionBudget for each Deployment that has several replicas.
disruptionBudget:
  enabled: true
  maxUnavailable: 1

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  # These are for ingress-nginx. Any controller must accept a request body of 32 MiB, must not buffer responses, and
  # must wait longer than the 60 s that a long poll can take.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 32m
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"

# A CronJob that runs `graphfeed sink verify`, which compares every row of a sink's copy with its source, and repairs
# nothing. The result appears in the workers' metrics, where the dashboard and the alert GraphfeedSinkDiffers read it.
verify:
  enabled: false
  schedule: "47 1 * * *"
  timeZone: Etc/UTC
  # Names from config.sinks. If this is empty, every postgres and lancedb sink is verified. Kafka sinks can be named too.
  sinks: []
  deadlineSeconds: 21600
  # For each sink: the job's pod has one container for each, and they run at the same time.
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }

# Only for graphs: a CronJob that removes old commits permanently. It keeps those that a sink of this Helm release has
# yet to deliver, but does not know of another release's sinks. Set keep, olderThan or both.
cleanup:
  enabled: false
  schedule: "17 3 * * *"
  timeZone: Etc/UTC
  # Keeps this many of the newest commits of each branch.
  keep: 0
  # Removes only commits that are older than this, such as 7d.
  olderThan: ""
  # This protects the files of writes that are still running. Make it more than twice as long as your longest write.
  grace: 1h
  deadlineSeconds: 21600
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }

# The ServiceMonitor and the alerts need the Prometheus operator. Give each the labels that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

alerts:
  enabled: false
  labels: {}
  # GraphfeedSinkLagging fires when a sink has been further behind than this for five minutes.
  lagSeconds: 300
  # The address of a copy of docs/reference/operations.md that your team can read. Each alert then links to its section.
  runbookUrl: ""

# The Grafana dashboard, in a ConfigMap with the label that Grafana's sidecar looks for.
dashboard:
  enabled: false
  labels: { grafana_dashboard: "1" }

serviceAccount:
  # The name of your own ServiceAccount. If this is empty, the chart creates one.
  existing: ""
  annotations: {}

# These settings apply to every pod, including those of the verify and cleanup jobs.
pod:
  labels: {}
  annotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # If your cluster assigns user and group ids itself, set these three ids to null.
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
