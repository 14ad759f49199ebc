# Defines TenonDeps::protobuf and TenonDeps::grpc, each if it is installed. Tenon's own build and
# its installed CMake package both include this.
#
# Debian's protobuf 3.21 has no CMake package, and its gRPC's wants programs that a sysroot lacks.
# Later releases do have them, and there pkgconf 1.8 takes minutes to walk the graph of Abseil.
if(TARGET TenonDeps::protobuf)
  return()
endif()

function(tenon_name_dependency name target)
  if(TARGET ${target})
    add_library(TenonDeps::${name} INTERFACE IMPORTED)
    target_link_libraries(TenonDeps::${name} INTERFACE ${target})
  endif()
endfunction()

find_package(Protobuf CONFIG QUIET)
if(Protobuf_FOUND)
  find_package(gRPC CONFIG QUIET)
  tenon_name_dependency(protobuf protobuf::libprotobuf)
  tenon_name_dependency(grpc gRPC::grpc++)
else()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(TenonProtobuf QUIET IMPORTED_TARGET protobuf)
  pkg_check_modules(TenonGrpc QUIET IMPORTED_TARGET grpc++)
  tenon_name_dependency(protobuf PkgConfig::TenonProtobuf)
  tenon_name_dependency(grpc PkgConfig::TenonGrpc)
endif()
