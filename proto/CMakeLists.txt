# pkg-config, because gRPC's CMake package wants plugin programs that a cross build's sysroot lacks.
find_package(PkgConfig REQUIRED)
pkg_check_modules(TenonGrpc REQUIRED IMPORTED_TARGET GLOBAL grpc++ protobuf)

# Calls are made and served by method name, so there are no generated stubs.
foreach(schema tenon open_inference model_config health reflection)
  tenon_generate_proto(generated ${schema}.proto)
endforeach()

tenon_library(tenon_proto FOLDERS . SOURCES ${generated} PUBLIC tenon_tensor PkgConfig::TenonGrpc)
