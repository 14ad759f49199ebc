find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(hwy REQUIRED)

# Tensors alone: all that a client links of the runtime.
tenon_library(tenon_tensor FOLDERS base tensor
  PUBLIC absl::any_invocable absl::function_ref absl::inlined_vector absl::status absl::statusor
         absl::strings absl::str_format absl::time Threads::Threads)

add_subdirectory(kernels)

tenon_library(tenon_ops FOLDERS graph ops PUBLIC tenon_kernels absl::flat_hash_map)
tenon_library(tenon_exec FOLDERS exec passes PUBLIC tenon_ops)

add_subdirectory(import)

tenon_library(tenon_runtime FOLDERS . PUBLIC tenon_tensor PRIVATE tenon_exec tenon_import)
