# What `cmake --install` writes, in two components: "programs", and "development" for the libraries.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
# Headers are included by their path from the project's root, which this folder stands for.
set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/tenon)

# tenon_targets_under(FOLDER VARIABLE) lists the targets of FOLDER and of the folders that it adds.
function(tenon_targets_under folder variable)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child ${children})
    tenon_targets_under(${child} inner)
    list(APPEND targets ${inner})
  endforeach()
  set(${variable} ${targets} PARENT_SCOPE)
endfunction()

# tenon_install_libraries(PART TARGETS target... HEADERS folder...) makes a component of the CMake
# package. The target tenon_NAME is Tenon::NAME there, and in a project that adds this one.
function(tenon_install_libraries part)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "TARGETS;HEADERS")
  foreach(target ${arg_TARGETS})
    string(REGEX REPLACE "^tenon_" "" name ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
    add_library(Tenon::${name} ALIAS ${target})
  endforeach()
  if(NOT TENON_INSTALL)
    return()
  endif()
  install(TARGETS ${arg_TARGETS} EXPORT tenon_${part}
    ARCHIVE COMPONENT development INCLUDES DESTINATION ${include_dir})
  install(EXPORT tenon_${part} NAMESPACE Tenon:: DESTINATION ${package_dir} COMPONENT development)
  foreach(folder ${arg_HEADERS})
    file(GLOB headers CONFIGURE_DEPENDS ${folder}/*.h)
    install(FILES ${headers} DESTINATION ${include_dir}/${folder} COMPONENT development)
  endforeach()
endfunction()

tenon_targets_under(runtime runtime_targets)
tenon_install_libraries(runtime TARGETS ${runtime_targets}
  HEADERS runtime runtime/base runtime/tensor)
if(TENON_BUILD_PROGRAMS)
  tenon_install_libraries(client TARGETS tenon_proto tenon_client HEADERS client/cpp)
endif()
if(NOT TENON_INSTALL)
  return()
endif()

write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/TenonConfig.cmake ${PROJECT_BINARY_DIR}/TenonConfigVersion.cmake
  cmake/Grpc.cmake DESTINATION ${package_dir} COMPONENT development)

if(TENON_BUILD_PROGRAMS)
  # A gRPC outside the system's folders stays in reach.
  # A list to be rewritten at installation would have empty entries, which mean the working folder.
  set_target_properties(tenon-server tenon PROPERTIES
    INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS tenon-server tenon COMPONENT programs)
  install(DIRECTORY proto DESTINATION ${CMAKE_INSTALL_DATADIR}/tenon COMPONENT programs
    FILES_MATCHING PATTERN *.proto)
  install(DIRECTORY examples/models examples/samples DESTINATION ${CMAKE_INSTALL_DATADIR}/tenon
    COMPONENT programs)
  install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tenon RENAME copyright
    COMPONENT programs)
  include(cmake/Package.cmake)
endif()
