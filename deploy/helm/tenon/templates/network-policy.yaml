{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tenon.name" . }}
  labels: {{- include "tenon.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tenon.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # Probes come from the pod's own node, which no policy shuts out.
  ingress:
    {{- /* A rule with an empty `from` would admit everybody. */}}
    {{- range $port, $peers := dict "grpc" $policy.clients "metrics" $policy.scrapers }}
    {{- with $peers }}
    - ports: [{port: {{ $port }}}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- end }}
  {{- $withoutRules := empty .Values.models.initContainer | ternary list (list dict) }}
  egress: {{- $policy.egress | default $withoutRules | toYaml | nindent 4 }}
{{- end }}
