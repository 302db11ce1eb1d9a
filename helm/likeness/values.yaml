# Every value is optional. docs/operations.md says how to build the images and size the parts.

image:
  # A service's image is REPOSITORY-SERVICE:TAG, such as likeness-store:0.1.0.
  repository: likeness
  tag: ""  # By default, the chart's appVersion. Give every build a tag of its own.
  pullPolicy: IfNotPresent
  pullSecrets: []

# The user and group of every pod, and of its volumes.
user: 10001
logLevel: info
# How long work in hand may go on after SIGTERM. Pods are given 15 seconds more.
drainSeconds: 20

# A Secret with the keys worker-token and redis-password. By default, both are generated.
existingSecret: ""

# One certificate serves the gateway, the store and Redis. By default the chart makes it and its CA.
tls:
  # The names and IPv4 addresses by which clients call the gateway, beside localhost.
  hosts: []
  # Instead, a Secret with tls.crt, tls.key and ca.crt, valid for NAME-store and NAME-redis too.
  existingSecret: ""
  # Or a cert-manager issuer that fills in ca.crt, such as {kind: ClusterIssuer, name: lab-ca}.
  issuerRef: {}

gateway:
  image: docker.io/library/traefik:v3.7.1
  replicas: 2
  # A Secret with the tls.crt and tls.key to show clients, such as a publicly trusted pair.
  tlsSecret: ""
  service:
    type: ClusterIP
    port: 443
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

store:
  volume:
    # Block storage, for SQLite. It also holds the model cache, and outlives `helm uninstall`.
    size: 100Gi
    storageClass: ""
    existingClaim: ""
  # Further flags, such as --disk-budget=80GB.
  args: []
  # As in a container, for HF_TOKEN, HF_ENDPOINT and the like. Every project can pull what
  # HF_TOKEN opens.
  env: []
  resources:
    requests: {cpu: 1, memory: 4Gi}
    limits: {cpu: 4, memory: 8Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# What each entry of `services` starts from.
workerDefaults:
  replicas: 1
  args: []
  env: []
  # A worker computes on as many threads as its CPU limit, and a job may hold a quarter of its
  # memory limit. GPUs are asked for here too, as `nvidia.com/gpu: 1`.
  resources:
    requests: {cpu: 1, memory: 4Gi}
    limits: {cpu: 4, memory: 8Gi}
  runtimeClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # In place of `replicas`, when keda.enabled.
  autoscaling:
    minReplicas: 1
    maxReplicas: 8
    tasksPerReplica: 4

# A deployment of likeness-NAME for each.
services:
  decoding: {}
  embedding: {}  # For every model that is not listed below.
  faces: {}
  statistics:
    replicas: 2
  studies:
    resources:
      requests: {cpu: 250m, memory: 1Gi}
      limits: {cpu: 2, memory: 4Gi}

# A deployment for each, which alone serves that model. It starts from services.embedding, but
# has one replica, or with KEDA none while idle.
#   dinov2:
#     id: facebook/dinov2-small  # The Hugging Face id, not an alias.
#     nodeSelector: {pool: large}
models: {}

redis:
  image: docker.io/library/redis:8.8.0
  maxMemory: 256mb  # Keep it under half of the memory limit.
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 768Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Another Redis in place of the chart's. Its password is redis-password in existingSecret.
  external:
    url: ""  # rediss://[USER@]HOST:PORT[/DB]. Releases that share a Redis each need a DB.
    caSecret: ""  # A Secret with ca.crt. By default, the public authorities are trusted.

# Everything is denied but what the parts need of each other and these, which are lists of peers
# as in a NetworkPolicy. An empty list is anywhere.
networkPolicy:
  enabled: true
  clients: []  # Who may call the gateway.
  dns:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: kube-system}
  monitoring:  # Who may read the metrics.
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  externalRedis: []
  # Where the store may pull models from. No port is nowhere.
  hubPorts: [443]
  hub:
    - ipBlock:
        cidr: 0.0.0.0/0
        except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]

monitoring:
  serviceMonitor: false  # These two need the Prometheus Operator.
  alerts: false
  dashboard: false  # A ConfigMap for Grafana's sidecar.
  labels: {}  # By which your Prometheus selects them.

# Scales the workers on their backlog. It needs KEDA and monitoring.serviceMonitor.
keda:
  enabled: false
  prometheusUrl: ""
  cooldownSeconds: 300
