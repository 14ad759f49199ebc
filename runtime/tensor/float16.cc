#include "runtime/tensor/float16.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tenon {
namespace {

// A 16-bit IEEE layout: a sign, an exponent and `kFractionBits` of fraction.
template <int kFractionBits>
struct ShortFloat {
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr int kSign = 0x8000;
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kInfinity = kSign - kOne;

  static double PowerOfTwo(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }

  static uint16_t Encode(double value) {
    const int sign = std::signbit(value) ? kSign : 0;
    if (std::isnan(value)) return sign | kInfinity | kOne / 2;
    const double size = std::abs(value);
    if (size >= PowerOfTwo(kBias + 1)) return sign | kInfinity;
    const int exponent =
        std::max(static_cast<int>(std::bit_cast<uint64_t>(size) >> 52) - 1023, 1 - kBias);
    // The leading one, or a carry out of the fraction, adds itself to the exponent field.
    const auto steps = static_cast<int>(std::lrint(size * PowerOfTwo(kFractionBits - exponent)));
    return sign | ((exponent + kBias - 1) * kOne + steps);
  }

  static double Decode(uint16_t bits) {
    const int magnitude = bits & ~kSign;
    if (magnitude > kInfinity) return std::numeric_limits<double>::quiet_NaN();
    const int field = std::max(magnitude / kOne, 1);
    const double size = magnitude == kInfinity ? std::numeric_limits<double>::infinity()
                                               : (magnitude - (field - 1) * kOne) *
                                                     PowerOfTwo(field - kBias - kFractionBits);
    return (bits & kSign) != 0 ? -size : size;
  }
};

}  // namespace

Float16::Float16(double value) : bits(ShortFloat<10>::Encode(value)) {}
Float16::operator double() const { return ShortFloat<10>::Decode(bits); }

BFloat16::BFloat16(double value) : bits(ShortFloat<7>::Encode(value)) {}
BFloat16::operator double() const { return ShortFloat<7>::Decode(bits); }

}  // namespace tenon
