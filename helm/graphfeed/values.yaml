# docs/deploy.md has an example of each shape: S3 for many replicas, or one volume for one.

image:
  # Required. Build the project's Dockerfile, and push it where your cluster can pull it.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# graphfeed.yaml. Write a secret as {secretKeyRef: {name: <Secret>, key: <key>}} in place of its text.
# All other text is taken as it is, ${NAME} too.
config:
  sources: {}

# A .pg schema by source. It makes the graph if there is none, and never changes one that exists.
schemas: {}

# Files beside the configuration, by name: policies, and certificates of authorities.
files: {}

# Variables by name, such as AWS_REGION. Each is text or a secretKeyRef.
env: {}
envFrom: []

# Other people's volumes by name, mounted read-only at /mnt/<name>: lake: {persistentVolumeClaim: {claimName: lake}}
# Every pod mounts them, so a claim must allow several nodes. If user 1000 may not read the files, put their group in
# pod.securityContext.supplementalGroups.
mounts: {}

# One volume at /data, for one pod. Its file system must have hard links, which SMB shares and mounted buckets lack.
volume:
  enabled: false
  size: 10Gi
  # The cluster's default, if empty.
  storageClass: ""
  # Also say this of an existing claim, since it decides where cleanup may run.
  accessMode: ReadWriteOnce
  existingClaim: ""

# The size limit of /tmp, where large loads and table versions are sorted. Those files have no names, so only a kubelet
# that measures by file system quotas counts them. To reserve the room, request ephemeral-storage in resources.
scratchSize: 10Gi

# Listens on :: and not 0.0.0.0, for a cluster whose pods' first address is IPv6.
ipv6: false

server:
  enabled: true
  replicas: 1
  # {secretKeyRef: {name: <Secret>, key: <key>}}, whose value is a JSON object from actor to token.
  tokens: {}
  # Lets an Ingress, a NodePort or a LoadBalancer reach a server that has no tokens.
  exposeUnauthenticated: false
  # RollingUpdate or Recreate. If empty, RollingUpdate wherever it is safe.
  strategy: ""
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }

# Runs when the configuration has sinks. With a volume they run in the server's process.
worker:
  replicas: 1
  strategy: ""
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }

# For a Deployment with several replicas.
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
  # These are ingress-nginx's. Any controller must take a 32 MiB body, buffer no answer, and wait longer than a 60 s poll.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 32m
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"

# Removes graphs' history for good, except what a sink of this release has not delivered. Another release's sinks hold
# nothing. It needs keep, olderThan or both.
cleanup:
  enabled: false
  schedule: "17 3 * * *"
  timeZone: Etc/UTC
  # Commits of each branch.
  keep: 0
  # Such as 7d.
  olderThan: ""
  # More than twice your longest write.
  grace: 1h
  deadlineSeconds: 21600
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }

# This and the alerts need the Prometheus operator. Labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

alerts:
  enabled: false
  labels: {}
  lagSeconds: 300
  # Where your people read docs/operations.md. Each alert then links to its section.
  runbookUrl: ""

# A ConfigMap, with the label that Grafana's sidecar looks for.
dashboard:
  enabled: false
  labels: { grafana_dashboard: "1" }

serviceAccount:
  # The chart makes one unless this names yours.
  existing: ""
  annotations: {}

# For every pod, cleanup's too.
pod:
  labels: {}
  annotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # Set the three ids to null where the cluster assigns them.
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
