# Serves the models in a folder of the claim `models`, each under its file's or folder's name.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: digits
spec:
  predictor:
    model:
      runtime: tenon
      modelFormat: {name: onnx}
      protocolVersion: grpc-v2
      storageUri: pvc://models/digits
