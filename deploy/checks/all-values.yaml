# Switches on every part of the chart.
image: {repository: registry.example.com/tenon, pullSecrets: [{name: registry}]}
models:
  controlMode: explicit
  initContainer: {image: registry.example.com/models:1, command: [cp, -r, /data/., /models]}
tls: {secretName: tenon-tls, mutual: true}
tokens: {secretName: tenon-tokens}
env:
  - {name: TENON_LOG_FORMAT, value: text}
autoscaling: {enabled: true}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
