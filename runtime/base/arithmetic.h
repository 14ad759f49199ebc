#pragma once

#include <cstdint>

namespace tenon {

// Both take a value that is not negative and a positive step.
constexpr int64_t DivideRoundingUp(int64_t value, int64_t step) {
  return value / step + (value % step != 0 ? 1 : 0);
}
constexpr int64_t RoundUp(int64_t value, int64_t step) {
  return DivideRoundingUp(value, step) * step;
}

}  // namespace tenon
