// libFuzzer's entry, for the target that TENON_FUZZ_TARGET names.
#include "tests/fuzz/targets/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const char* const name = std::getenv("TENON_FUZZ_TARGET");
  static const auto target = tenon::fuzz::kTargets.at(name == nullptr ? "" : name);
  target({data, size});
  return 0;
}
