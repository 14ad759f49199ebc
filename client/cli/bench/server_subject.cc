#include "client/cli/bench/subject.h"
namespace tenon::cli {
absl::StatusOr<std::unique_ptr<Subject>> OpenServerSubject(const BenchOptions&, int) {
  return absl::UnimplementedError("load tests are not built yet");
}
std::string ReportsToHtml(std::span<const BenchReport>) { return ""; }
}  // namespace tenon::cli
