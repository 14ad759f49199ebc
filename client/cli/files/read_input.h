#pragma once

#include "client/cli/files/sources.h"

namespace tenon::cli {

// A tensor that `input` accepts, normalised and quantised as the options ask.
absl::StatusOr<OwnedTensor> ReadInput(const Source& source, const BindingInfo& input,
                                      const InputOptions& options);

}  // namespace tenon::cli
