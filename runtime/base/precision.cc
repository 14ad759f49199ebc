#include "runtime/base/precision.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "runtime/base/isa.h"
#include "runtime/base/status.h"

#if defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace tenon {

std::vector<std::string> PrecisionNames() { return {"fp32", "bf16", "fp16"}; }

std::string PrecisionName(Precision precision) {
  return PrecisionNames().at(static_cast<size_t>(precision));
}

absl::StatusOr<Precision> ParsePrecision(absl::string_view name) {
  const std::vector<std::string> names = PrecisionNames();
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Precision>(found - names.begin());
  return Invalid("the precision '", absl::CHexEscape(name), "' is not one of ",
                 absl::StrJoin(names, ", "));
}

bool IsAvailable(Precision precision) {
#if defined(__aarch64__)
  if (precision == Precision::kBfloat16) {
    return ActiveIsa() >= Isa::kI8mm && (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
  }
  if (precision == Precision::kFloat16) {
    return ActiveIsa() >= Isa::kDotprod && (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
  }
#endif
  return precision == Precision::kFloat32;
}

std::string DescribeUnavailable(Precision precision) {
  return absl::StrCat("there are no ", PrecisionName(precision), " kernels for this CPU (",
                      IsaName(ActiveIsa()), "), so it runs in float32");
}

}  // namespace tenon
