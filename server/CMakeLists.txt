find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(TenonServerLibraries REQUIRED IMPORTED_TARGET prometheus-cpp-pull openssl)

tenon_library(tenon_server FOLDERS base metrics scheduler repository rpc SOURCES flags.cc server.cc
  PUBLIC tenon_proto tenon_runtime absl::flat_hash_map absl::flat_hash_set
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog
          PkgConfig::TenonServerLibraries)
# CLI11 is slow to compile.
set_source_files_properties(flags.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

tenon_program(tenon-server SOURCES main.cc PRIVATE tenon_server)
