apiVersion: 1
providers:
  - {name: tenon, type: file, options: {path: /etc/grafana/tenon}}
