// The two 16-bit float types, as storage. Conversions round to nearest, ties to even.
#pragma once

#include <cstdint>

namespace tenon {

struct Float16 {
  Float16() = default;
  explicit Float16(double value);
  explicit operator double() const;
  uint16_t bits = 0;
};

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(double value);
  explicit operator double() const;
  uint16_t bits = 0;
};

}  // namespace tenon
