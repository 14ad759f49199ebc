# find_package(Tenon) gives Tenon::runtime, and Tenon::client where gRPC is installed too.
# With COMPONENTS client, a missing gRPC is an error.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl)
find_dependency(hwy)
include(${CMAKE_CURRENT_LIST_DIR}/Grpc.cmake)

if(TARGET TenonDeps::protobuf)
  include(${CMAKE_CURRENT_LIST_DIR}/tenon_runtime.cmake)
  set(Tenon_runtime_FOUND TRUE)
endif()
if(TARGET TenonDeps::grpc AND EXISTS ${CMAKE_CURRENT_LIST_DIR}/tenon_client.cmake)
  include(${CMAKE_CURRENT_LIST_DIR}/tenon_client.cmake)
  set(Tenon_client_FOUND TRUE)
endif()

set(Tenon_FIND_REQUIRED_runtime TRUE)
foreach(tenon_part runtime ${Tenon_FIND_COMPONENTS})
  if(Tenon_FIND_REQUIRED_${tenon_part} AND NOT Tenon_${tenon_part}_FOUND)
    set(Tenon_FOUND FALSE)
    set(Tenon_NOT_FOUND_MESSAGE "The component '${tenon_part}' is missing. 'runtime' needs \
protobuf; 'client' needs grpc++, and a Tenon built with TENON_BUILD_PROGRAMS.")
    break()
  endif()
endforeach()
