image:
  # Where you pushed the image. A published chart names the image that was published with it.
  repository: ""
  # Empty for the chart's own version.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Ignored while autoscaling is on.
replicas: 2
# Of each replica, as both request and limit. The server runs as many threads as it has cores, and
# refuses work that its memory cannot hold.
cores: 2
memory: 2Gi

# arm64, amd64, or "" for any node.
architecture: arm64
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}

# With neither a volume nor an init container, the image's demo model is served.
models:
  # Any volume source, such as {persistentVolumeClaim: {claimName: models}}.
  volume: {}
  # A folder within that volume.
  subPath: ""
  # A container that writes the models to /models: its image, and any command, args or env.
  initContainer: {}
  # none loads once; poll follows the files; explicit loads all, and takes load and unload calls.
  controlMode: none
  # A replica that has not loaded its models by then is restarted.
  loadTimeoutSeconds: 600

tls:
  # A Secret with tls.crt and tls.key. A renewed one takes effect without a restart.
  secretName: ""
  # Admit only clients whose certificate the Secret's ca.crt has signed.
  mutual: false

tokens:
  # A Secret whose key `tokens` holds the bearer tokens, one to a line.
  secretName: ""

# More variables for the server, such as {name: TENON_LOG_REQUESTS, value: "true"}.
env: []

service:
  type: ClusterIP
  annotations: {}

# Clients reconnect this often, and so find new replicas. 0 for never.
maxConnectionAgeSeconds: 20

drain:
  # A stopping replica reports not ready but serves on, until every client has left it. That takes
  # one connection age or, by the headless service, 30 s of DNS caching and 30 s between look-ups.
  delaySeconds: 65
  # Then it has this long to finish what it has accepted.
  timeoutSeconds: 30

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  cpuPercent: 70

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# Each list holds NetworkPolicy peers. An empty one admits nobody.
networkPolicy:
  enabled: true
  # Who may call the server: pods of its own namespace.
  clients:
    - podSelector: {}
  # Who may read the metrics.
  scrapers:
    - podSelector: {}
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # NetworkPolicy egress rules. The server opens no connection, so with none here all are denied,
  # unless there is an init container: that may then fetch from anywhere.
  egress: []
