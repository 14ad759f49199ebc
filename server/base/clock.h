#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace tenon {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline constexpr Clock::time_point kNever = Clock::time_point::max();

// For a timeout as requests and configs give it, where 0 means none.
inline Clock::time_point AfterMicroseconds(Clock::time_point start, uint64_t microseconds) {
  constexpr uint64_t kYears = uint64_t{1} << 50;  // Any more could overflow.
  if (microseconds == 0) return kNever;
  return start + std::chrono::microseconds(std::min(microseconds, kYears));
}

inline Clock::time_point FromNow(Seconds time) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
}

}  // namespace tenon
