#include <malloc.h>

#include <thread>

#include "runtime/exec/arena_layout.h"
#include "runtime/exec/control_flow.h"
#include "runtime/ops/binary.h"
#include "runtime/ops/expand.h"
#include "runtime/ops/gather.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/slice.h"
#include "runtime/ops/softmax.h"
#include "runtime/ops/unary.h"
#include "tests/runtime/graph_testing.h"

namespace {
thread_local int64_t allocations = 0;
}

// Every Buffer comes with a control block from here, so this counts those too.
[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }

namespace tenon {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// softmax(relu(x . weights)) of [rows, 8].
Graph Classifier() {
  std::mt19937 random(1);
  GraphBuilder b;
  const ValueId weights = b.Constant(RandomTensor(random, DataType::kFloat32, {8, 5}));
  const ValueId scores = b.Add(MatMul{}, {FloatInput(b, {kDynamic, 8}), weights});
  return Finished(b, {b.Add(Softmax{}, {b.Add(Unary{UnaryKind::kClip, 0, 9}, {scores})})});
}

// Doubles x while the condition holds and there are iterations left, and scans each value.
Graph Doubler(bool scanned) {
  GraphBuilder body;
  body.Input(Fact::Of({{}, DataType::kInt64}));
  const ValueId condition = body.Input(Fact::Of({{}, DataType::kBool}));
  const ValueId x = FloatInput(body, {kDynamic});
  const ValueId doubled = body.Add(Binary{BinaryKind::kAdd}, {x, x});
  const Loop loop = {std::make_shared<Graph>(Finished(body, {condition, doubled, x})), 1};
  GraphBuilder b;
  const ValueId count = b.Input(Fact::Of({{1}, DataType::kInt64}));
  const ValueIds outputs =
      b.Add(loop, {count, b.Scalar(DataType::kBool, 1), FloatInput(b, {2})}, 2);
  return Finished(b, {outputs[scanned ? 1 : 0]});
}

TEST(Run, AllocatesNothingOncePlanned) {
  LoadedGraph graph(Classifier());
  std::vector<float> x(16, 0.5F);
  std::vector<float> y(10);
  const InputTensors inputs = {{0, *ConstTensor::Create({{2, 8}}, std::as_bytes(std::span(x)))}};
  OutputTensors outputs = {{0, *Tensor::Create({{2, 5}}, std::as_writable_bytes(std::span(y)))}};
  for (int warm_up = 0; warm_up < 2; ++warm_up) ASSERT_TRUE(graph.RunInto(inputs, outputs).ok());
  const int64_t before = allocations;
  const absl::Status status = graph.RunInto(inputs, outputs);
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(status.ok());
  EXPECT_NEAR(y[0] + y[1] + y[2] + y[3] + y[4], 1, 1e-6);
}

TEST(Run, RefusesOutputMemoryOfAnotherShape) {
  LoadedGraph graph(Classifier());
  const OwnedTensor x = Floats({1, 8}, std::vector(8, 1.0));
  const OwnedTensor y = Floats({1, 4}, {0, 0, 0, 0});
  OutputTensors outputs = {{0, y}};
  EXPECT_EQ(graph.RunInto({{0, x}}, outputs).message(),
            "output 0 is float32 [1,5], but its memory is for float32 [1,4]");
}

TEST(Run, MemoryLevelsOffOverThousandsOfShapes) {
  LoadedGraph graph(Classifier());
  const auto heap_after = [&](int first, int last) {
    for (int rows = first; rows > last; --rows) {
      EXPECT_TRUE(graph.Run({Floats({rows, 8}, std::vector(rows * 8, 1.0))}).ok());
    }
    return mallinfo2().uordblks;
  };
  const size_t early = heap_after(3000, 2000);
  EXPECT_LT(heap_after(2000, 0), early + early / 10);
}

TEST(Run, ThreadsWithDifferentShapesDoNotDisturbEachOther) {
  LoadedGraph graph(Classifier());
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&graph, seed] {
      std::mt19937 random(seed);
      LoadedGraph alone(Classifier());
      for (int round = 0; round < 200; ++round) {
        const OwnedTensor x = RandomTensor(random, DataType::kFloat32, {round % 9, 8});
        ASSERT_TRUE(Matches(*graph.Run({x}), *alone.Run({x})));
      }
    });
  }
}

TEST(Run, AShapeComputedFromDataStartsANewStage) {
  GraphBuilder b;
  const ValueId x = b.Add(Unary{UnaryKind::kNeg}, {FloatInput(b, {4})});
  const ValueId table = b.Input(Fact::Of({{20, 1}, DataType::kInt64}));
  const ValueId end = b.Add(Gather{}, {table, b.Scalar(DataType::kInt64, 19)});
  LoadedGraph graph(Finished(b, {b.Add(Slice{}, {x, b.Integers({1}), end})}));
  const auto sliced_to = [&](int64_t bound) {
    return ToDoubles(
        *graph.Run({Floats({4}, {1, 2, 3, 4}),
                    TensorOfIntegers(DataType::kInt64, {20, 1}, std::vector(20, bound))}));
  };
  EXPECT_THAT(sliced_to(3), ElementsAre(-2, -3));
  EXPECT_THAT(sliced_to(0), ElementsAre());
  EXPECT_THAT(sliced_to(4), ElementsAre(-2, -3, -4));
}

TEST(Run, AnOutputNeverSharesMemoryWithAnInput) {
  GraphBuilder b;
  LoadedGraph graph(Finished(b, {b.Add(Flatten{0}, {FloatInput(b, {2})})}));
  const OwnedTensor x = Floats({2}, {1, 2});
  const OwnedTensor y = *graph.Run({x});
  x.mutable_values<float>()[0] = 7;
  EXPECT_THAT(ToDoubles(y), ElementsAre(1, 2));
}

TEST(Run, ABadIndexFailsThatRunAlone) {
  GraphBuilder b;
  b.SetNodeName("embed");
  const ValueId ids = b.Input(Fact::Of({{1}, DataType::kInt64}));
  LoadedGraph graph(Finished(b, {b.Add(Gather{}, {b.Constant(Floats({2}, {5, 6})), ids})}));
  EXPECT_EQ(graph.Run({Int64s({2})}).status().message(),
            "Gather 'embed': an index is out of range for an axis of size 2");
  EXPECT_THAT(ToDoubles(*graph.Run({Int64s({1})})), ElementsAre(6));
}

TEST(Run, LimitsAreCheckedBeforeAllocating) {
  GraphBuilder b;
  const ValueId shape = b.Input(Fact::Of({{1}, DataType::kInt64}));
  MemoryBudget budget(1 << 20);
  LoadedGraph graph(Finished(b, {b.Add(Expand{}, {FloatInput(b, {1}), shape})}), &budget);
  const auto fill = [&](int64_t count, const RunOptions& options) {
    return graph.Run({Int64s({count}), Floats({1}, {3})}, options).status();
  };
  EXPECT_TRUE(fill(1000, {.memory_limit = 4000, .output_limit = 4000}).ok());
  EXPECT_THAT(fill(1001, {.memory_limit = 4000}).ToString(),
              HasSubstr("needs at least 4004 bytes"));
  EXPECT_THAT(fill(1001, {.output_limit = 4000}).ToString(), HasSubstr("outputs take 4004 bytes"));
  EXPECT_TRUE(absl::IsResourceExhausted(fill(int64_t{1} << 40, {})));
  EXPECT_EQ(budget.used(), 0);
}

TEST(Loop, CarriesAndScans) {
  const std::vector inputs = {Int64s({3}), Floats({2}, {1, 3})};
  EXPECT_THAT(ToDoubles(*LoadedGraph(Doubler(false)).Run(inputs)), ElementsAre(8, 24));
  EXPECT_THAT(ToDoubles(*LoadedGraph(Doubler(true)).Run(inputs)), ElementsAre(1, 3, 2, 6, 4, 12));
}

TEST(Loop, AnEndlessOneStopsAtItsDeadlineCancellationOrMemoryLimit) {
  LoadedGraph graph(Doubler(true));
  const std::vector inputs = {Int64s({INT64_MAX}), Floats({2}, {1, 3})};
  const auto soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  EXPECT_TRUE(absl::IsDeadlineExceeded(graph.Run(inputs, {.deadline = soon}).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(graph.Run(inputs, {.memory_limit = 1 << 20}).status()));
  std::atomic<bool> cancelled = false;
  const std::jthread canceller([&] { cancelled = true; });
  EXPECT_TRUE(absl::IsCancelled(graph.Run(inputs, {.cancelled = &cancelled}).status()));
}

TEST(ArenaLayout, LiveBlocksNeverOverlapAndFreedOnesAreReused) {
  std::mt19937 random(3);
  ArenaLayout arena;
  std::map<size_t, size_t> live;
  for (int round = 0; round < 2000; ++round) {
    const size_t size = random() % 1000;
    ASSERT_TRUE(live.emplace(arena.Take(size), size).second);
    size_t end = 0;
    for (const auto& [offset, length] : live) {
      ASSERT_TRUE(offset >= end && offset % kAlignment == 0);
      end = offset + length + kTailPadding;
    }
    ASSERT_LE(end, arena.size());
    if (live.size() < 5) continue;
    const auto freed = live.extract(std::next(live.begin(), random() % live.size()));
    arena.Return(freed.key(), freed.mapped());
  }
  EXPECT_LT(arena.size(), 10 * 1000);
}

}  // namespace
}  // namespace tenon
