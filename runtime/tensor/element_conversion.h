#pragma once

#include <cmath>
#include <limits>

#include "runtime/tensor/data_type.h"

namespace tenon {

// One element, by the rules of elements.h.
template <typename To, typename From>
To ConvertElement(From value) {
  if constexpr (std::is_same_v<From, Bool>) {
    return static_cast<To>(static_cast<bool>(value));
  } else if constexpr (std::is_class_v<From>) {
    return ConvertElement<To>(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return Bool(value != 0);
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tenon
