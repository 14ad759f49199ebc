if(NOT TARGET TenonDeps::grpc)
  message(FATAL_ERROR "The programs need gRPC (libgrpc++-dev). "
    "For the runtime alone, pass -DTENON_BUILD_PROGRAMS=OFF.")
endif()

find_package(absl REQUIRED)

# Calls are made and served by method name, so there are no generated stubs.
foreach(schema tenon open_inference model_config health reflection)
  tenon_generate_proto(generated ${schema}.proto)
endforeach()

tenon_library(tenon_proto FOLDERS . SOURCES ${generated}
  PUBLIC tenon_tensor absl::synchronization TenonDeps::grpc TenonDeps::protobuf)
