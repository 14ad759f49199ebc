# One address. Each connection stays with one replica until it reaches the maximum age.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tenon.name" . }}
  labels: {{- include "tenon.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tenon.selector" . | nindent 4 }}
  ports:
    - name: grpc
      port: 8001
      targetPort: grpc
      appProtocol: {{ empty .Values.tls.secretName | ternary "kubernetes.io/h2c" "https" }}
---
# A name for every ready replica's address, among which a client takes turns call by call.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tenon.name" . }}-headless
  labels: {{- include "tenon.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "tenon.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc}
    - {name: metrics, port: 8002, targetPort: metrics}
