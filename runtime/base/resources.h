// How much of the machine this process may use, which in a container is less than all of it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace tenon {

struct CgroupLimits {
  std::optional<double> cores;
  std::optional<size_t> memory_bytes;
};

// The tightest limits of this process's control groups and their ancestors, version 1 or 2.
// `root` stands for "/", so that a test can supply its own /proc and /sys.
CgroupLimits ReadCgroupLimits(const std::string& root = "");

// The cores in the affinity mask, capped by the CPU quota rounded down. At least 1.
int UsableCores();

// The machine's memory, capped by the control group's limit.
size_t UsableMemoryBytes();

}  // namespace tenon
