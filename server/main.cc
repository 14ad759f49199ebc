#include <cstdio>
#include <string>
#include <variant>

#include "runtime/base/isa.h"
#include "server/base/log.h"
#include "server/flags.h"
#include "server/server.h"

int main(int argc, char** argv) {
  if (const absl::Status isa = tenon::IsaFromEnvironment().status(); !isa.ok()) {
    std::fprintf(stderr, "%s\n", std::string(isa.message()).c_str());
    return 2;
  }
  const auto parsed = tenon::ParseServerFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const auto& options = std::get<tenon::ServerOptions>(parsed);
  tenon::ConfigureLog(options.log_level, options.log_format);
  const absl::Status status = tenon::RunServer(options);
  if (!status.ok()) tenon::Log(tenon::LogLevel::kError, status.message());
  return status.ok() ? 0 : 1;
}
