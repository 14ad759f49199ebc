# Code generated from schemas. It is included by the schema's path from the project's root.
# The generators are found as programs, so that a cross build runs the host's.

set(TENON_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${TENON_GENERATED_DIR})

# tenon_generate_proto(VARIABLE FILE [GRPC]) appends the generated sources to VARIABLE.
function(tenon_generate_proto variable file)
  find_program(TENON_PROTOC protoc REQUIRED)
  get_filename_component(file ${file} ABSOLUTE)
  file(RELATIVE_PATH stem ${PROJECT_SOURCE_DIR} ${file})
  string(REGEX REPLACE "\\.proto$" "" stem ${TENON_GENERATED_DIR}/${stem})
  set(outputs ${stem}.pb.cc ${stem}.pb.h)
  set(flags --cpp_out=${TENON_GENERATED_DIR})
  if("GRPC" IN_LIST ARGN)
    find_program(TENON_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)
    list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
    list(APPEND flags --grpc_out=${TENON_GENERATED_DIR} --plugin=protoc-gen-grpc=${TENON_GRPC_PLUGIN})
  endif()
  add_custom_command(OUTPUT ${outputs} DEPENDS ${file}
    COMMAND ${TENON_PROTOC} -I ${PROJECT_SOURCE_DIR} ${flags} ${file})
  # Each generated file uses the same private names.
  set_source_files_properties(${outputs} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -w)
  set(${variable} ${${variable}} ${outputs} PARENT_SCOPE)
endfunction()

# tenon_generate_flatbuffer(VARIABLE FILE) appends the generated header to VARIABLE.
function(tenon_generate_flatbuffer variable file)
  find_program(TENON_FLATC flatc REQUIRED)
  get_filename_component(file ${file} ABSOLUTE)
  file(RELATIVE_PATH stem ${PROJECT_SOURCE_DIR} ${file})
  string(REGEX REPLACE "\\.fbs$" "_generated.h" header ${TENON_GENERATED_DIR}/${stem})
  get_filename_component(folder ${header} DIRECTORY)
  add_custom_command(OUTPUT ${header} DEPENDS ${file}
    COMMAND ${TENON_FLATC} --cpp --scoped-enums -o ${folder} ${file})
  set(${variable} ${${variable}} ${header} PARENT_SCOPE)
endfunction()
