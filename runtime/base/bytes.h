#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace tenon {

// Returns the end of the copy. GCC's std::ranges::copy would move const bytes one at a time.
inline std::byte* CopyBytes(std::span<const std::byte> from, std::byte* to) {
  return std::copy_n(from.data(), from.size(), to);
}

}  // namespace tenon
