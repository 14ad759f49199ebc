{{/* Short enough to take "-headless" and stay a DNS label. */}}
{{- define "tenon.name" -}}
{{- ternary .Release.Name (printf "%s-tenon" .Release.Name) (contains "tenon" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "tenon.selector" -}}
app.kubernetes.io/name: tenon
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tenon.labels" -}}
{{ include "tenon.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "tenon.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

{{/* The server's flags, as the variables that they can come from. */}}
{{- define "tenon.settings" -}}
TENON_THREADS: {{ .Values.cores | int | quote }}
TENON_MODEL_CONTROL_MODE: {{ .Values.models.controlMode }}
TENON_MAX_CONNECTION_AGE_SECS: {{ .Values.maxConnectionAgeSeconds | int | quote }}
TENON_DRAIN_DELAY_SECS: {{ .Values.drain.delaySeconds | int | quote }}
TENON_EXIT_TIMEOUT_SECS: {{ .Values.drain.timeoutSeconds | int | quote }}
TENON_LOG_FORMAT: json
{{- if eq .Values.models.controlMode "explicit" }}
TENON_LOAD_MODEL: "*"
{{- end }}
{{- if .Values.tls.secretName }}
TENON_GRPC_SERVER_CERT: /etc/tenon/tls/tls.crt
TENON_GRPC_SERVER_KEY: /etc/tenon/tls/tls.key
{{- end }}
{{- if .Values.tls.mutual }}
{{- $_ := required "tls.mutual needs tls.secretName" .Values.tls.secretName }}
TENON_GRPC_ROOT_CERT: /etc/tenon/tls/ca.crt
{{- end }}
{{- if .Values.tokens.secretName }}
TENON_TOKEN_FILE: /etc/tenon/tokens/tokens
{{- end }}
{{- end }}
