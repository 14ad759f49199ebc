// Which vector instructions the kernels use. One binary holds every level of its architecture and
// picks the best that the CPU has; the environment variable TENON_ISA caps the choice.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tenon {

// Within an architecture, each level includes those before it.
enum class Isa : uint8_t { kScalar, kAvx2, kAvx512, kNeon, kDotprod, kI8mm };

absl::string_view IsaName(Isa isa);

// The levels that this CPU runs, from kScalar up.
std::vector<Isa> SupportedIsas();

// The best supported level under TENON_ISA, or an error if that names no level of this
// architecture.
absl::StatusOr<Isa> IsaFromEnvironment();

// The level that networks loaded from now on use.
Isa ActiveIsa();

// Lets a test try each supported level in one process. Not thread-safe.
void SetActiveIsaForTesting(Isa isa);

}  // namespace tenon
