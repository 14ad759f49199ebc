# Lets an InferenceService name `runtime: tenon`. Set the image to where you pushed it.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: tenon
spec:
  annotations:
    prometheus.kserve.io/port: "8002"
    prometheus.kserve.io/path: /metrics
  protocolVersions: [grpc-v2]
  supportedModelFormats:
    - {name: onnx, version: "1"}
    - {name: tflite, version: "1"}
  nodeSelector:
    kubernetes.io/arch: arm64
  tolerations:
    - {key: kubernetes.io/arch, value: arm64, effect: NoSchedule}
  containers:
    - name: kserve-container
      image: localhost/tenon:0.1.0
      # Flags win over variables, so no service link can change these.
      args:
        - --model-repository=/mnt/models
        - --grpc-port=8001
        - --metrics-port=8002
        - --health-port=8003
        # Every connection moves on within the delay, and all fits a pod's usual 30 s of grace.
        - --max-connection-age-secs=15
        - --drain-delay-secs=20
        - --exit-timeout-secs=8
        - --log-format=json
      # This name has Knative speak HTTP/2 to the port.
      ports:
        - {name: h2c, containerPort: 8001, protocol: TCP}
      readinessProbe:
        grpc: {port: 8001, service: readiness}
      # The server takes its thread and memory budgets from the limits.
      resources:
        requests: {cpu: "2", memory: 2Gi}
        limits: {cpu: "2", memory: 2Gi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
        seccompProfile: {type: RuntimeDefault}
