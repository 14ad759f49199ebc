tenon_library(tenon_client FOLDERS cpp PUBLIC tenon_proto)

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(TenonFileFormats REQUIRED IMPORTED_TARGET libexif libzip stb)

tenon_library(tenon_cli FOLDERS cli cli/bench cli/console cli/files
  PUBLIC tenon_client
  PRIVATE tenon_runtime CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::TenonFileFormats)
# CLI11 is slow to compile.
set_source_files_properties(cli/command_line.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

tenon_program(tenon SOURCES main.cc PRIVATE tenon_cli)
