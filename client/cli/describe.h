#pragma once

#include <span>
#include <string>

#include "runtime/tensor/binding.h"

namespace tenon::cli {

// A line for each input and output: its name, type, shape and quantisation.
std::string FormatBindings(std::span<const BindingInfo> inputs,
                           std::span<const BindingInfo> outputs);

}  // namespace tenon::cli
