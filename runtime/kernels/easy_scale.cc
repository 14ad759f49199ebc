#include "runtime/kernels/easy_scale.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tenon {

std::optional<EasyScale> FindEasyScale(float multiplier, double centre, double bias,
                                       int64_t reach) {
  constexpr double kMaxError = 1.0 / 512;
  const double room = 0x1p22 - 1 - static_cast<double>(reach);
  const double at_zero = bias - multiplier * centre;
  const double spread = std::abs(multiplier) * static_cast<double>(reach);
  if (room < 0 || !std::isfinite(at_zero + spread)) return std::nullopt;
  const auto code = [](double value) { return std::clamp(std::nearbyint(value), -128.0, 127.0); };
  // Pruned channels have tiny multipliers and huge biases.
  if (code(at_zero - spread) == code(at_zero + spread)) {
    return EasyScale{std::bit_cast<uint32_t>(kEasyZero), 0,
                     kEasyZero + static_cast<float>(code(at_zero))};
  }
  if (std::abs(at_zero) > 1e6 || multiplier < 0 || multiplier > 2) return std::nullopt;
  // The intercept must be a whole number, so the start moves until what is left of it is one.
  const double wanted = at_zero - double{multiplier} * kEasyZero;
  // A multiplier close to a simple fraction leaves nearly the same each time, until it moves far.
  constexpr int kAttempts = 1024;
  const double leap = std::floor(room * multiplier / kAttempts);
  for (int attempt = 0; attempt < 2 * kAttempts; ++attempt) {
    const double whole =
        std::nearbyint(wanted) + (attempt < kAttempts ? attempt : (attempt - kAttempts) * leap);
    const double shift = std::nearbyint((wanted - whole) / multiplier);
    if (std::abs(shift) > room) continue;
    if (std::abs(wanted - whole - multiplier * shift) > kMaxError) continue;
    return EasyScale{std::bit_cast<uint32_t>(kEasyZero + static_cast<float>(shift)), multiplier,
                     static_cast<float>(kEasyZero + whole), std::abs(at_zero) + spread > 32766};
  }
  return std::nullopt;
}

}  // namespace tenon
