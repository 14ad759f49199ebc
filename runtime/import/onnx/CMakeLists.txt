find_package(PkgConfig REQUIRED)
pkg_check_modules(TenonProtobuf REQUIRED IMPORTED_TARGET GLOBAL protobuf)

tenon_generate_proto(schema schema.proto)
tenon_library(tenon_import_onnx FOLDERS . lower SOURCES ${schema}
  PRIVATE tenon_import PkgConfig::TenonProtobuf)
