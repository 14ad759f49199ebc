{{- $models := .Values.models }}
{{- $mountsModels := or $models.volume $models.initContainer }}
{{- $size := dict "cpu" .Values.cores "memory" .Values.memory }}
{{- $resources := dict "requests" $size "limits" (deepCopy $size) }}
{{- /* A value given in `env` takes the place of the chart's own. */}}
{{- $settings := include "tenon.settings" . | fromYaml }}
{{- range .Values.env }}{{ $_ := unset $settings .name }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tenon.name" . }}
  labels: {{- include "tenon.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- include "tenon.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tenon.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      # A service named tenon-grpc would otherwise set TENON_GRPC_PORT, which is one of the flags.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 5 }}
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        {{- if $models.initContainer }}
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      {{- $nodeSelector := deepCopy .Values.nodeSelector }}
      {{- $tolerations := .Values.tolerations }}
      {{- with .Values.architecture }}
      {{- $_ := set $nodeSelector "kubernetes.io/arch" . }}
      {{- end }}
      {{- if ne .Values.architecture "amd64" }}
      {{- /* GKE taints its Arm nodes so. */}}
      {{- $tolerations = append $tolerations (dict "key" "kubernetes.io/arch" "value" "arm64" "effect" "NoSchedule") }}
      {{- end }}
      nodeSelector: {{- toYaml $nodeSelector | nindent 8 }}
      tolerations: {{- toYaml $tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tenon.selector" . | nindent 14 }}
      {{- with $models.initContainer }}
      {{- $mounts := list (dict "name" "models" "mountPath" "/models" "subPath" $models.subPath) (dict "name" "scratch" "mountPath" "/tmp") }}
      {{- $defaults := dict "name" "fetch-models" "volumeMounts" $mounts "resources" (deepCopy $resources) "securityContext" (include "tenon.containerSecurity" $ | fromYaml) }}
      initContainers:
        - {{- mergeOverwrite $defaults . | toYaml | nindent 10 }}
      {{- end }}
      containers:
        - name: tenon
          image: {{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            {{- range $name, $value := $settings }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
            - {name: health, containerPort: 8003}
          # The kubelet speaks no TLS and has no token, so it asks the plaintext health port.
          startupProbe:
            grpc: {port: 8003, service: readiness}
            periodSeconds: 1
            failureThreshold: {{ $models.loadTimeoutSeconds | int }}
          readinessProbe:
            grpc: {port: 8003, service: readiness}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            grpc: {port: 8003, service: liveness}
            timeoutSeconds: 5
          resources: {{- $resources | toYaml | nindent 12 }}
          securityContext: {{- include "tenon.containerSecurity" . | nindent 12 }}
          volumeMounts:
            {{- if $mountsModels }}
            - {name: models, mountPath: /models, subPath: {{ quote $models.subPath }}, readOnly: true}
            {{- end }}
            {{- range list "tls" "tokens" }}
            {{- if (get $.Values .).secretName }}
            - {name: {{ . }}, mountPath: /etc/tenon/{{ . }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        {{- if $mountsModels }}
        - name: models
          {{- $models.volume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- end }}
        {{- if $models.initContainer }}
        - {name: scratch, emptyDir: {}}
        {{- end }}
        {{- range $name := list "tls" "tokens" }}
        {{- with (get $.Values $name).secretName }}
        - name: {{ $name }}
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- end }}
