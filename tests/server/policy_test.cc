// The server's decisions that need no thread, clock or network.
#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "proto/tenon_messages.h"
#include "server/memory_plan.h"
#include "server/scheduler/model_queue.h"

namespace tenon {
namespace {

using std::chrono::microseconds;
using testing::ElementsAre;

// The size chosen most often, once the advisor has had time to learn `cost` of a run of each size.
size_t SettledChoice(BatchAdvisor& advisor, microseconds (*cost)(size_t)) {
  std::map<size_t, int> counts;
  for (int i = 0; i < 20000; ++i) {
    const size_t size = advisor.Choose(100);
    advisor.Record(size, 1000 * size, cost(size));
    if (i >= 19000) ++counts[size];
  }
  return std::ranges::max_element(counts, {}, [](auto& each) { return each.second; })->first;
}

TEST(BatchAdvisorTest, MergesOnlyWhereThatIsFasterAndFollowsAChange) {
  BatchAdvisor advisor;
  EXPECT_EQ(SettledChoice(advisor, [](size_t n) { return microseconds(100 * n); }), 1);
  EXPECT_EQ(SettledChoice(advisor, [](size_t n) { return microseconds(90 + 10 * n); }), 32);
  EXPECT_EQ(advisor.Choose(1), 1);
  EXPECT_LE(advisor.Choose(7), 4);
  EXPECT_EQ(SettledChoice(advisor, [](size_t n) { return microseconds(n <= 4 ? 100 : 100 * n); }),
            4);
}

TEST(BatchAdvisorTest, KeepsBatchesOfASlowModelSmallUnlessTheyCostLittleMore) {
  const auto largest_choice = [](microseconds (*cost)(size_t)) {
    BatchAdvisor advisor;
    size_t largest = 0;
    for (int i = 0; i < 1000; ++i) {
      const size_t size = advisor.Choose(100);
      advisor.Record(size, 1000 * size, cost(size));
      largest = std::max(largest, size);
    }
    return largest;
  };
  EXPECT_EQ(largest_choice([](size_t n) { return microseconds(10'000 + 40'000 * n); }), 2);
  EXPECT_EQ(largest_choice([](size_t n) { return microseconds(50'000 + 1000 * n); }), 32);
}

class ModelQueueTest : public testing::Test {
 protected:
  struct TestJob : Job {
    void Done() override {}
  };

  ModelQueueTest() {
    // Runs of one row of 4 bytes take 100 us, alone or together.
    for (size_t size = 1; size <= 32; size *= 2) {
      for (int i = 0; i < 3; ++i) queue_.advisor().Record(size, 4 * size, microseconds(100));
    }
  }

  Job* Add(TensorShape shape, Clock::time_point finish_by = kNever) {
    Job& job = jobs_.emplace_back();
    job.inputs.push_back(*OwnedTensor::Allocate({.shape = std::move(shape)}));
    job.finish_by = finish_by;
    EXPECT_TRUE(queue_.Add(job).ok());
    return &job;
  }
  Jobs Take(int threads = 1) { return queue_.Take(now_, threads, expired_); }

  const Clock::time_point now_ = Clock::now();
  ModelStats stats_;
  ModelQueue queue_{nullptr, stats_, {.merged_rows = 8}};
  std::deque<TestJob> jobs_;
  Jobs expired_;
};

TEST_F(ModelQueueTest, MergesOnlyRowsOfOneShapeUpToTheLimit) {
  const std::array jobs = {Add({1, 1}), Add({1, 2}), Add({0, 1}), Add({7, 1}), Add({1, 1})};
  EXPECT_THAT(Take(), ElementsAre(jobs[0], jobs[3]));
  EXPECT_THAT(Take(), ElementsAre(jobs[1]));
  EXPECT_THAT(Take(), ElementsAre(jobs[2]));
  EXPECT_THAT(Take(), ElementsAre(jobs[4]));
  EXPECT_EQ(stats_.waiting(), 0);
}

TEST_F(ModelQueueTest, LeavesAShareForTheOtherThreads) {
  for (int i = 0; i < 8; ++i) Add({1});
  EXPECT_EQ(Take(4).size(), 2);
}

TEST_F(ModelQueueTest, RetriesAJobFirstAndAlone) {
  const std::array jobs = {Add({1}), Add({1}), Add({1})};
  ASSERT_THAT(Take(), ElementsAre(jobs[0], jobs[1]));
  queue_.Retry(*jobs[1]);
  EXPECT_THAT(Take(), ElementsAre(jobs[1]));
}

TEST_F(ModelQueueTest, ShedsWhatCannotFinishOnlyWhileOthersWait) {
  const std::array jobs = {Add({1}, now_), Add({1}, now_ + microseconds(50)),
                           Add({1}, now_ + microseconds(50))};
  EXPECT_THAT(Take(), ElementsAre(jobs[2]));
  EXPECT_THAT(expired_, ElementsAre(jobs[0], jobs[1]));
  EXPECT_TRUE(absl::IsDeadlineExceeded(jobs[1]->status));
}

TEST_F(ModelQueueTest, UnderOverloadJobsStartWithTimeToSpareButABurstThatFitsIsKept) {
  // Runs now take far longer than they were measured to, as when other models share the threads.
  constexpr microseconds kRun(1000);
  const auto offer = [&](int jobs, Clock::time_point finish_by) {
    // Shapes differ, so that none are merged.
    for (int i = 0; i < jobs; ++i) Add({1, static_cast<int64_t>(jobs_.size() % 100)}, finish_by);
  };
  Clock::time_point now = now_;
  offer(30, now + 30 * kRun);
  for (int i = 0; i < 30; ++i, now += kRun) ASSERT_EQ(queue_.Take(now, 1, expired_).size(), 1);
  EXPECT_TRUE(expired_.empty());
  for (int i = 0; i < 200; ++i, now += kRun) {
    offer(3, now + 20 * kRun);
    const Jobs jobs = queue_.Take(now, 1, expired_);
    ASSERT_EQ(jobs.size(), 1);
    EXPECT_GT(jobs[0]->finish_by - now, 10 * kRun);
  }
}

TEST(PaceTest, IgnoresOneLongRunAndForgetsAfterASilence) {
  Pace pace;
  const Clock::time_point start = Clock::now();
  Clock::time_point now = start;
  for (int turn = 0; turn < 20; ++turn) {
    pace.BeginTurn(now, start, 1);
    pace.CountStarted(2);
    EXPECT_EQ(pace.time_per_job(), microseconds(turn < 8 ? 0 : 50));
    now += microseconds(turn == 10 ? 1'000'000 : 100);
  }
  pace.BeginTurn(now + microseconds(1000), now + microseconds(1000), 1);
  EXPECT_EQ(pace.time_per_job(), microseconds(0));
}

TEST(MemoryPlanTest, StaysUnderTheLimitAndLetsTheLargestRequestThroughOneGibibyte) {
  constexpr size_t kLargest = size_t{272} << 20;
  for (size_t limit = 1; limit < size_t{1} << 50; limit *= 3) {
    const MemoryPlan plan = PlanMemory(limit, kLargest, 32);
    EXPECT_LE(plan.receiving + plan.budget, limit);
  }
  const MemoryPlan plan = PlanMemory(size_t{1} << 30, kLargest, 32);
  EXPECT_EQ(plan.pollers, 4);
  EXPECT_GT(plan.receiving, kLargest);
  EXPECT_GT(plan.budget, kLargest);
}

// The same bytes, as a network might deliver them.
grpc::ByteBuffer CutAtRandom(const grpc::ByteBuffer& message, std::mt19937& random) {
  grpc::Slice whole;
  EXPECT_TRUE(message.DumpToSingleSlice(&whole).ok());
  std::vector<grpc::Slice> slices;
  for (size_t begin = 0; begin < whole.size(); begin += slices.back().size()) {
    slices.push_back(whole.sub(begin, std::min(whole.size(), begin + random() % 40)));
  }
  return {slices.data(), slices.size()};
}

TEST(WireTest, TensorsSurviveAnyChunkSizeAndAnySlicing) {
  std::mt19937 random(0);
  for (int round = 0; round < 100; ++round) {
    std::vector<OwnedTensor> tensors(random() % 4);
    std::vector<WireTensor> sent;
    for (OwnedTensor& tensor : tensors) {
      const int64_t rows = random() % 4 * (random() % 400);
      tensor = *OwnedTensor::Allocate({.shape = {rows, 2}, .type = DataType::kInt16});
      for (int16_t& value : tensor.mutable_values<int16_t>()) value = random();
      const auto encoding = random() % 2 == 0 ? WireEncoding::kRaw : WireEncoding::kNpy;
      sent.push_back(*EncodeTensor(std::to_string(sent.size()), tensor, encoding));
    }
    v1::InferRequest message;
    message.set_id("id");
    const auto chunks = WriteChunks(message, sent, 1 + random() % 5000);
    ChunkReader reader;
    for (const grpc::ByteBuffer& chunk : chunks) {
      ASSERT_TRUE(reader.Read(CutAtRandom(chunk, random), message).ok());
      ASSERT_EQ(message.id(), "id");
      ASSERT_EQ(message.more(), &chunk != &chunks.back());
    }
    const std::vector<WireTensor> received = reader.Finish().value();
    ASSERT_EQ(received.size(), tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      const OwnedTensor tensor = DecodeTensor(received[i]).value();
      EXPECT_EQ(received[i].name, sent[i].name);
      EXPECT_EQ(tensor.shape(), tensors[i].shape());
      EXPECT_TRUE(std::ranges::equal(tensor.bytes(), tensors[i].bytes()));
    }
  }
}

}  // namespace
}  // namespace tenon
