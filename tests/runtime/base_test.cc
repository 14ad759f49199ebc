#include <filesystem>
#include <fstream>
#include <latch>

#include "gtest/gtest.h"
#include "runtime/base/buffer.h"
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

CgroupLimits LimitsOf(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "cgroup" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const CgroupLimits limits = ReadCgroupLimits(root);
  std::filesystem::remove_all(root);
  return limits;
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
