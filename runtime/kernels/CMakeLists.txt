if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(tiles arm)
else()
  set(tiles x86)
endif()
tenon_library(tenon_kernels FOLDERS . ${tiles} vector PUBLIC tenon_tensor PRIVATE hwy::hwy)

# Tiles for different instruction sets are built from the same local templates.
file(GLOB tile_sources ${tiles}/*.cc portable_tiles.cc)
set_source_files_properties(${tile_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(tiles STREQUAL "arm" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Scheduling before registers are allocated hoists loads until the sums spill.
  # The other passes would part loads and stores from the multiplies that they are to overlap.
  # The last two would copy sums between registers.
  set_property(SOURCE ${tile_sources} PROPERTY COMPILE_OPTIONS
    -fno-schedule-insns -fno-crossjumping -fno-tree-tail-merge -fno-code-hoisting -fno-tree-sink
    -fno-late-combine-instructions -mearly-ra=none)
endif()
if(NOT TENON_SANITIZE)
  # Plain loops that the compiler should turn into vectors.
  set_source_files_properties(channel_terms.cc panels.cc matrix_filter.cc
    winograd_filter.cc winograd_form.cc line_winograd_filter.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
endif()

# Each of these is all of Highway's loops for one target.
set_source_files_properties(vector/native_loops.cc vector/avx512_loops.cc vector/portable_loops.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# At -O2, GCC vectorises only loops of a known length.
set_source_files_properties(vector/plain_loops.cc PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
# GCC 12 reports its own intrinsics' undefined vectors.
set_source_files_properties(x86/avx512_tiles.cc PROPERTIES COMPILE_OPTIONS -Wno-uninitialized)
