#include <filesystem>
#include <fstream>
#include <latch>

#include "gtest/gtest.h"
#include "runtime/base/buffer.h"
#include "runtime/base/caches.h"
#include "runtime/base/resources.h"
#include "runtime/base/thread_pool.h"
#include "runtime/graph/dim.h"

namespace tenon {
namespace {

TEST(ThreadPool, CoversEachIndexOnceFromManyCallers) {
  constexpr int kCallers = 6;
  ThreadPool pool(3);
  std::latch finished(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) {
    pool.Schedule([&] {
      for (int count = 0; count < 300; ++count) {
        std::vector<int> visits(count);
        ParallelFor(&pool, count, 100'000, [&](int64_t begin, int64_t end) {
          for (; begin < end; ++begin) ++visits[begin];
        });
        EXPECT_EQ(visits, std::vector<int>(count, 1));
      }
      finished.count_down();
    });
  }
  finished.wait();
}

TEST(ThreadPool, AnIdleWorkerHelpsALoneCaller) {
  ThreadPool pool(1);
  std::latch both_inside(2);
  std::array<std::thread::id, 2> threads;
  ParallelFor(&pool, 2, 1'000'000, [&](int64_t begin, int64_t) {
    threads.at(begin) = std::this_thread::get_id();
    both_inside.arrive_and_wait();
  });
  EXPECT_NE(threads[0], threads[1]);
}

TEST(Buffer, HoldsItsBudgetUntilTheLastSliceGoes) {
  MemoryBudget budget(100);
  Buffer slice = Buffer::Allocate(80, &budget)->Slice(10, 5);
  EXPECT_TRUE(absl::IsResourceExhausted(Buffer::Allocate(21, &budget).status()));
  slice = {};
  EXPECT_EQ(budget.used(), 0);
}

using Files = std::map<std::string, std::string>;

// What `read` makes of a file system that holds only `files`.
template <typename Result>
Result ReadFrom(const Files& files, Result (*read)(const std::string&)) {
  const std::filesystem::path root = testing::TempDir() + "cgroup" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const Result result = read(root);
  std::filesystem::remove_all(root);
  return result;
}

CgroupLimits LimitsOf(const Files& files) { return ReadFrom(files, ReadCgroupLimits); }

// Each cache is its level, type, size and mask of CPUs.
std::pair<int64_t, int64_t> KibibytesOf(const std::vector<std::array<std::string, 4>>& caches) {
  Files files;
  for (size_t i = 0; i < caches.size(); ++i) {
    const std::string folder = "sys/devices/system/cpu/cpu0/cache/index" + std::to_string(i) + "/";
    for (int j = 0; const char* name : {"level", "type", "size", "shared_cpu_map"}) {
      if (const std::string& text = caches[i][j++]; !text.empty())
        files[folder + name] = text + "\n";
    }
  }
  const CacheSizes sizes = ReadFrom(files, ReadCacheSizes);
  return {sizes.l1_bytes >> 10, sizes.l2_bytes >> 10};
}

TEST(Caches, AreOneCpusShareOfTheDataCaches) {
  EXPECT_EQ(KibibytesOf({{"1", "Data", "64K", "1"},
                         {"1", "Instruction", "48K", "1"},
                         {"2", "Unified", "2048K", "00000001,00000001"},
                         {"3", "Unified", "32768K", "ff"}}),
            std::pair(64L, 1024L));
}

TEST(Caches, HiddenOrAbsurdSizesGiveSoundOnes) {
  EXPECT_EQ(KibibytesOf({}), std::pair(32L, 512L));
  EXPECT_EQ(KibibytesOf({{"1", "Data", "", ""}, {"2", "Unified", "0K", "1"}}),
            std::pair(32L, 512L));
  EXPECT_EQ(KibibytesOf({{"1", "Data", "1K", "1"}, {"2", "Unified", "999999K", ""}}),
            std::pair(16L, 2048L));
}

TEST(Cgroups, Version2TakesTheTightestAncestor) {
  const CgroupLimits limits = LimitsOf({{"proc/self/cgroup", "0::/pod/app\n"},
                                        {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                                        {"sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"},
                                        {"sys/fs/cgroup/pod/memory.max", "max\n"},
                                        {"sys/fs/cgroup/pod/app/memory.max", "4096\n"}});
  EXPECT_EQ(limits.cores, 2.5);
  EXPECT_EQ(limits.memory_bytes, 4096);
}

TEST(Cgroups, Version1MountedAtTheContainersOwnGroup) {
  const CgroupLimits limits =
      LimitsOf({{"proc/self/cgroup", "4:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n"},
                {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                {"sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n"}});
  EXPECT_EQ(limits.cores, 0.5);
  EXPECT_EQ(limits.memory_bytes, 8192);
}

TEST(Cgroups, NoFilesOrNoQuotaMeansNoLimit) {
  EXPECT_FALSE(LimitsOf({}).memory_bytes);
  EXPECT_FALSE(LimitsOf({{"proc/self/cgroup", "1:cpu:/\n"},
                         {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                         {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}})
                   .cores);
}

TEST(Dim, FollowsProductsOfSymbolsAndNothingElse) {
  const Dim batch = Dim::Of(1);
  const Dim tokens = Dim::Of(2);
  EXPECT_TRUE(batch * tokens * 384 / (tokens * 32) == batch * 12);
  EXPECT_TRUE(batch + batch - batch * 2 == 0);
  EXPECT_TRUE(Dim(-7) / 2 == -4);
  for (const Dim& lost : {batch + 1, batch / 2, batch / tokens, Dim(1) / 0, Dim(INT64_MAX) * 2}) {
    EXPECT_FALSE(lost.is_known());
  }
}

}  // namespace
}  // namespace tenon
