#include "runtime/base/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tenon {
namespace {

// The positive numbers that a file starts with. Both "max" and -1 mean no limit.
std::vector<int64_t> ReadLimitNumbers(const std::string& path) {
  std::ifstream file(path);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

template <typename T>
void Tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

void ReadGroup(const std::string& folder, CgroupLimits& limits) {
  std::vector<int64_t> quota = ReadLimitNumbers(folder + "/cpu.max");
  for (const char* name : {"/cpu.cfs_quota_us", "/cpu.cfs_period_us"}) {
    for (const int64_t number : ReadLimitNumbers(folder + name)) quota.push_back(number);
  }
  if (quota.size() == 2) {
    Tighten(limits.cores, static_cast<double>(quota[0]) / static_cast<double>(quota[1]));
  }
  for (const char* name : {"/memory.max", "/memory.limit_in_bytes"}) {
    for (const int64_t bytes : ReadLimitNumbers(folder + name)) {
      Tighten(limits.memory_bytes, static_cast<size_t>(bytes));
    }
  }
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::string& root) {
  CgroupLimits limits;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    // A container may see its own group mounted as the root, so every ancestor is tried.
    const std::string mount = absl::StrCat(root, "/sys/fs/cgroup/", fields[1]);
    std::string group = fields[2];
    for (; group.starts_with('/'); group.resize(group.rfind('/'))) ReadGroup(mount + group, limits);
    ReadGroup(mount, limits);
  }
  return limits;
}

int UsableCores() {
  std::array<cpu_set_t, 8> mask = {};  // Room for 8,192 CPUs.
  const bool known = sched_getaffinity(0, sizeof(mask), mask.data()) == 0;
  const int allowed = known ? CPU_COUNT_S(sizeof(mask), mask.data()) : 1;
  // One thread more than the quota would have the kernel stall all of them in each period.
  const double quota = ReadCgroupLimits().cores.value_or(allowed);
  return std::max(1, static_cast<int>(std::min<double>(allowed, quota)));
}

size_t UsableMemoryBytes() {
  const size_t machine = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(machine, ReadCgroupLimits().memory_bytes.value_or(machine));
}

}  // namespace tenon
