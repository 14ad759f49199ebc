apiVersion: v2
name: tenon
description: A gRPC inference server for TFLite and ONNX models on Arm CPUs
type: application
version: 0.1.0
appVersion: 0.1.0
# gRPC probes are stable from here.
kubeVersion: ">=1.27.0-0"
