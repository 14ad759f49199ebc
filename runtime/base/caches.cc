#include "runtime/base/caches.h"

#include <algorithm>
#include <bit>
#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tenon {
namespace {

std::string FirstWordOf(const std::string& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

// `mask` is like "0000ffff,00000003".
int CountCpus(absl::string_view mask) {
  int count = 0;
  for (const absl::string_view part : absl::StrSplit(mask, ',')) {
    if (uint32_t bits = 0; absl::SimpleHexAtoi(part, &bits)) count += std::popcount(bits);
  }
  return std::max(count, 1);
}

}  // namespace

CacheSizes ReadCacheSizes(const std::string& root) {
  CacheSizes sizes;
  for (int index = 0;; ++index) {
    const std::string folder =
        absl::StrCat(root, "/sys/devices/system/cpu/cpu0/cache/index", index, "/");
    const std::string level = FirstWordOf(folder + "level");
    if (level.empty()) return sizes;
    int kibibytes = 0;
    if (FirstWordOf(folder + "type") == "Instruction" ||
        !absl::SimpleAtoi(absl::StripSuffix(FirstWordOf(folder + "size"), "K"), &kibibytes) ||
        kibibytes <= 0) {
      continue;
    }
    const int64_t bytes = int64_t{kibibytes} << 10;
    if (level == "1") sizes.l1_bytes = std::clamp<int64_t>(bytes, 16 << 10, 128 << 10);
    if (level == "2") {
      const int sharers = CountCpus(FirstWordOf(folder + "shared_cpu_map"));
      sizes.l2_bytes = std::clamp<int64_t>(bytes / sharers, 256 << 10, 2 << 20);
    }
  }
}

const CacheSizes& CoreCaches() {
  static const CacheSizes sizes = ReadCacheSizes();
  return sizes;
}

}  // namespace tenon
