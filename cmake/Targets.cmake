# How every Tenon target is declared. Sources are found by folder, so a new file needs no entry.

function(tenon_configure target)
  target_compile_features(${target} PUBLIC cxx_std_23)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${TENON_GENERATED_DIR}>)
  target_compile_definitions(${target} PRIVATE TENON_VERSION="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -Wno-psabi
    # Debian 12's Abseil includes <ciso646>, which says that it is obsolete.
    -Wno-cpp
    # GCC reports these inside the standard library's own inlined code.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-restrict -Wno-array-bounds
                             -Wno-stringop-overflow -Wno-stringop-overread -Wno-free-nonheap-object>
    $<$<CONFIG:Release>:-O2> -fno-math-errno
    $<$<BOOL:${TENON_WERROR}>:-Werror>)
  if(TENON_SANITIZE)
    target_compile_options(${target} PRIVATE
      -fsanitize=${TENON_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
    target_link_options(${target} PUBLIC -fsanitize=${TENON_SANITIZE})
  endif()
  if(TENON_SANITIZE STREQUAL "thread")
    # The system's libraries are not instrumented. Protobuf's headers must keep its layout, and gRPC
    # must not pick up our instrumented copies of the templates that it uses.
    target_compile_options(${target} PRIVATE -U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1)
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/hide_symbols.map)
  endif()
endfunction()

# tenon_library(NAME [FOLDERS folder...] [SOURCES file...] [PUBLIC library...] [PRIVATE library...])
# A folder contributes the .cc files directly inside it.
function(tenon_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;SOURCES;PUBLIC;PRIVATE")
  foreach(folder ${arg_FOLDERS})
    file(GLOB found CONFIGURE_DEPENDS ${folder}/*.cc)
    list(APPEND arg_SOURCES ${found})
  endforeach()
  add_library(${name} STATIC ${arg_SOURCES})
  tenon_configure(${name})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# tenon_program(NAME SOURCES file... PRIVATE library...) is written to bin/.
function(tenon_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PRIVATE")
  add_executable(${name} ${arg_SOURCES})
  tenon_configure(${name})
  target_link_libraries(${name} PRIVATE ${arg_PRIVATE})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

# tenon_test(FOLDER library...) makes one GoogleTest program, FOLDER_test, of tests/FOLDER/*.cc.
function(tenon_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*.cc)
  add_executable(${folder}_test ${sources})
  tenon_configure(${folder}_test)
  # Optimising GoogleTest's macros costs more time than it saves.
  target_compile_options(${folder}_test PRIVATE -O0)
  target_link_libraries(${folder}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
