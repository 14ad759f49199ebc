{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "tenon.name" . }}
  labels: {{- merge (include "tenon.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # Gives job="tenon", which the alert rules and the dashboard look for.
  jobLabel: app.kubernetes.io/name
  # Of the two services, only the headless one has this port.
  selector:
    matchLabels: {{- include "tenon.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
