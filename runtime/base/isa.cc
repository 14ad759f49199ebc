#include "runtime/base/isa.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "runtime/base/status.h"

#if defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace tenon {
namespace {

#if defined(__aarch64__)
constexpr std::array kLevels = {Isa::kScalar, Isa::kNeon, Isa::kDotprod, Isa::kI8mm};

Isa BestIsa() {
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) == 0) return Isa::kNeon;
  return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0 ? Isa::kI8mm : Isa::kDotprod;
}
#else
constexpr std::array kLevels = {Isa::kScalar, Isa::kAvx2, Isa::kAvx512};

Isa BestIsa() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
  if (!avx2) return Isa::kScalar;
  return avx512 ? Isa::kAvx512 : Isa::kAvx2;
}
#endif

Isa& ChosenIsa() {
  static Isa chosen = IsaFromEnvironment().value_or(Isa::kScalar);
  return chosen;
}

}  // namespace

absl::string_view IsaName(Isa isa) {
  constexpr std::array kNames = {"scalar", "avx2", "avx512", "neon", "dotprod", "i8mm"};
  return kNames.at(static_cast<size_t>(isa));
}

std::vector<Isa> SupportedIsas() {
  return {kLevels.begin(), std::ranges::upper_bound(kLevels, BestIsa())};
}

absl::StatusOr<Isa> IsaFromEnvironment() {
  const char* const variable = std::getenv("TENON_ISA");
  const std::string cap =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(variable == nullptr ? "" : variable));
  if (cap.empty()) return BestIsa();
  std::vector<absl::string_view> names;
  for (const Isa isa : kLevels) {
    if (cap == IsaName(isa)) return std::min(isa, BestIsa());
    names.push_back(IsaName(isa));
  }
  return Invalid("TENON_ISA is '", absl::CHexEscape(cap), "'; on this architecture it can be ",
                 absl::StrJoin(names, ", "));
}

Isa ActiveIsa() { return ChosenIsa(); }

void SetActiveIsaForTesting(Isa isa) { ChosenIsa() = isa; }

}  // namespace tenon
