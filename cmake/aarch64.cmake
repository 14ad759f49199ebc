# Cross-compiles for 64-bit Arm with the programs in -DTENON_CROSS_TOOLS against the libraries in
# -DTENON_SYSROOT, and runs tests under qemu. `./dev build --arm` fills both folders.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER ${TENON_CROSS_TOOLS}/bin/aarch64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${TENON_CROSS_TOOLS}/bin/aarch64-conda-linux-gnu-g++)

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TENON_CROSS_TOOLS TENON_SYSROOT)
set(CMAKE_SYSROOT ${TENON_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(libraries ${TENON_SYSROOT}/usr/lib/aarch64-linux-gnu)
# The compiler knows nothing of Debian's folders for each architecture.
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_C_FLAGS_INIT "-idirafter =/usr/include/aarch64-linux-gnu")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
set(CMAKE_EXE_LINKER_FLAGS_INIT
  "-B${libraries} -Wl,-rpath-link,${libraries}:${TENON_SYSROOT}/lib/aarch64-linux-gnu")
set(ENV{PKG_CONFIG_LIBDIR} ${libraries}/pkgconfig:${TENON_SYSROOT}/usr/share/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${TENON_SYSROOT})

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${TENON_SYSROOT})
