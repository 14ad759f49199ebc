tenon_generate_proto(schema schema.proto)
tenon_library(tenon_import_onnx FOLDERS . lower SOURCES ${schema}
  PRIVATE tenon_import TenonDeps::protobuf)
