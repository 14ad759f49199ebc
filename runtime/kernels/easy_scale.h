// Scaling an integer sum to an int8 code with one multiply-add and no conversion.
//
// From 2^23 to 2^24, floats are the whole numbers, and their bits count up with them. So a sum that
// starts from the bits of a float in the middle of that range is itself a float. Times the
// multiplier, plus an intercept that brings it back into the range, it is rounded to a whole number
// again, whose low 16 bits are the code before it saturates.
#pragma once

#include <cstdint>
#include <optional>

namespace tenon {

// The float whose low bits stand for a code of 0.
inline constexpr float kEasyZero = 0x1.8p23F;

struct EasyScale {
  uint32_t start;  // Of the sum.
  float multiplier;
  float intercept;
  bool is_wide = false;  // The code may reach 2^15, so the float must be clamped.
};

// For code = multiplier * (sum - centre) + bias, with |sum| up to `reach`, within 1/512 of a step
// before it is rounded. Nothing if the sum or the multiplier is too large.
std::optional<EasyScale> FindEasyScale(float multiplier, double centre, double bias, int64_t reach);

}  // namespace tenon
