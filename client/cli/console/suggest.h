#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"

namespace tenon::cli {

// NOT_FOUND: "there is no model 'digts'; did you mean 'digits'?" Where no name is near, the
// message lists the first of `known` instead.
absl::Status UnknownName(absl::string_view kind, absl::string_view name,
                         std::span<const std::string> known);

}  // namespace tenon::cli
