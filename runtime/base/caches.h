// The sizes of a core's data caches, which the products cut their blocks to fit.
#pragma once

#include <cstdint>
#include <string>

namespace tenon {

// The defaults are for systems that hide the sizes, as many virtual machines and sandboxes do. No
// server core of the last decade has much less, and blocks that are too small cost little.
struct CacheSizes {
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;  // One CPU's share.
};

// What Linux reports of the first CPU, within plausible bounds. `root` stands for "/", so that a
// test can supply its own /sys.
CacheSizes ReadCacheSizes(const std::string& root = "");

// The same, read once.
const CacheSizes& CoreCaches();

}  // namespace tenon
