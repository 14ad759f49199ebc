# The .deb: the programs, and a service that runs the server. `./dev package` builds it.

# These belong at fixed paths, so a plain `cmake --install` leaves them out.
install(FILES deploy/debian/tenon.service DESTINATION lib/systemd/system
  COMPONENT service EXCLUDE_FROM_ALL)
install(FILES deploy/debian/tenon.default DESTINATION /etc/default RENAME tenon
  COMPONENT service EXCLUDE_FROM_ALL)

# The compiler's C++ library is newer than the distribution's. The programs look for it here.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so.6
  OUTPUT_VARIABLE cxx_library OUTPUT_STRIP_TRAILING_WHITESPACE)
file(REAL_PATH ${cxx_library} cxx_library)
install(FILES ${cxx_library} DESTINATION lib/tenon RENAME libstdc++.so.6
  COMPONENT service EXCLUDE_FROM_ALL)
set_property(TARGET tenon-server tenon APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib/tenon)
# Some compilers add a folder of the build machine to that list.
install(CODE "set(strip ${CMAKE_STRIP})" CODE [[
  set(root $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
  execute_process(COMMAND ${strip} ${root}/lib/tenon/libstdc++.so.6 COMMAND_ERROR_IS_FATAL ANY)
  foreach(program tenon-server tenon)
    file(RPATH_SET FILE ${root}/bin/${program} NEW_RPATH $ORIGIN/../lib/tenon)
  endforeach()
]] COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME tenon)
set(CPACK_PACKAGE_CONTACT "The Tenon project")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_COMPONENTS_ALL programs service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Serves TFLite and ONNX models over gRPC, with a tool to call, inspect and load-test them.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/deploy/debian/)
include(CPack)
