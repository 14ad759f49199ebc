#include "runtime/exec/control_flow.h"

#include <algorithm>

#include "runtime/base/bytes.h"
#include "runtime/exec/frame.h"
#include "runtime/exec/pack.h"
#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// A subgraph's symbols mean nothing outside it.
Fact WithoutSymbols(const Fact& fact) {
  Fact plain = Fact::Of(fact.info());
  plain.has_rank = fact.has_rank;
  return plain;
}

// What holds for a value that is either a or b.
Fact EitherOf(const Fact& a, const Fact& b) {
  if (!a.has_rank || !b.has_rank || a.rank() != b.rank()) return Fact::OfUnknownRank(a.type);
  Fact either = WithoutSymbols(a);
  for (int i = 0; i < a.rank(); ++i) {
    if (either.shape[i] != b.shape[i]) either.shape[i] = Dim();
  }
  return either;
}

const Fact& OutputFact(const Graph& graph, size_t index) {
  static const Fact kMissing = Fact::OfUnknownRank(DataType::kFloat32);
  return index < graph.outputs.size() ? graph.facts[graph.outputs[index]] : kMissing;
}

// A subgraph was simplified for the shapes that its inputs declare, and is wrong for any other.
absl::Status CheckArgument(const Graph& graph, size_t index, const Fact& given) {
  const Fact& declared = graph.facts[graph.inputs[index]];
  if (given.type == declared.type && (!given.has_rank || !declared.has_rank ||
                                      std::ranges::equal(given.shape, declared.shape, MayEqual))) {
    return absl::OkStatus();
  }
  return Invalid("input ", index, " of a subgraph is declared as ", declared.ToString(),
                 ", but is given ", given.ToString());
}

absl::Status CheckSignature(const Graph& graph, Facts inputs, int first, size_t output_count) {
  if (graph.inputs.size() != inputs.size() - first || graph.outputs.size() != output_count) {
    return Invalid("a subgraph has ", graph.inputs.size(), " inputs and ", graph.outputs.size(),
                   " outputs, but needs ", inputs.size() - first, " and ", output_count);
  }
  return absl::OkStatus();
}

std::vector<LiveValue> Borrow(Inputs inputs, int first) {
  std::vector<LiveValue> values;
  for (int i = first; i < inputs.size(); ++i)
    values.push_back({inputs[i].info(), inputs[i].bytes()});
  return values;
}

bool IsTrue(std::span<const std::byte> condition) { return condition[0] != std::byte{0}; }

absl::Status ExpectCondition(const Fact& fact) {
  TENON_RETURN_IF_ERROR(ExpectType(fact, DataType::kBool, "the condition"));
  return ExpectOneElement(fact, "the condition");
}

using ProgramPtr = std::shared_ptr<const Program>;

// The packed graph, as an attribute that keeps its program alive.
std::shared_ptr<Graph> GraphOf(const ProgramPtr& program) {
  return {program, const_cast<Graph*>(&program->graph())};
}

class IfOp : public OpWith<If> {
 public:
  explicit IfOp(If attributes, ProgramPtr then_program = {}, ProgramPtr else_program = {})
      : OpWith(std::move(attributes)),
        then_(std::move(then_program)),
        else_(std::move(else_program)) {}

  OpTraits traits() const override {
    return {.name = "If",
            .kind = OpKind::kDataDependent,
            .max_inputs = kAnyCount,
            .max_outputs = kAnyCount,
            .accepts_unknown_rank = true};
  }

  DataType OutputType(int output, Facts /*inputs*/) const override {
    return OutputFact(*attributes().then_branch, output).type;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(ExpectCondition(inputs[0]));
    for (const Graph* branch : SubgraphsOf(*this)) {
      TENON_RETURN_IF_ERROR(CheckSignature(*branch, inputs, 1, outputs.size()));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Fact& otherwise = OutputFact(*attributes().else_branch, i);
      TENON_RETURN_IF_ERROR(ExpectType(otherwise, outputs[i].type, "each branch's output"));
      outputs[i] = EitherOf(OutputFact(*attributes().then_branch, i), otherwise);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<PackedOp> Pack(Facts /*inputs*/, WeightStore& store) const override {
    TENON_ASSIGN_OR_RETURN(const auto yes, PackProgram(*attributes().then_branch, store));
    TENON_ASSIGN_OR_RETURN(const auto no, PackProgram(*attributes().else_branch, store));
    return PackedOp{std::make_shared<IfOp>(If{GraphOf(yes), GraphOf(no)}, yes, no)};
  }

  absl::Status EvaluateDynamic(Inputs inputs, std::span<OwnedTensor> outputs,
                               RunServices& services) const override {
    Run& run = *services.run();
    const Program& branch = IsTrue(inputs[0].bytes()) ? *then_ : *else_;
    for (int i = 1; i < inputs.size(); ++i) {
      TENON_RETURN_IF_ERROR(CheckArgument(branch.graph(), i - 1, Fact::Of(inputs[i].info())));
    }
    run.Defer([=, &run, &branch, begun = false](
                  std::vector<LiveValue>& values) mutable -> absl::StatusOr<const Program*> {
      if (!std::exchange(begun, true)) {
        values = Borrow(inputs, 1);
        return &branch;
      }
      for (size_t i = 0; i < outputs.size(); ++i) {
        TENON_ASSIGN_OR_RETURN(outputs[i], ToOwned(run, values[i]));
      }
      return nullptr;
    });
    return absl::OkStatus();
  }

 private:
  ProgramPtr then_;
  ProgramPtr else_;
};

class LoopOp : public OpWith<Loop> {
 public:
  explicit LoopOp(Loop attributes, ProgramPtr body = {})
      : OpWith(std::move(attributes)), body_(std::move(body)) {}

  OpTraits traits() const override {
    return {.name = "Loop",
            .kind = OpKind::kDataDependent,
            .required_inputs = kFirstCarried + std::max(carried(), 0),
            .max_inputs = kAnyCount,
            .max_outputs = kAnyCount,
            .accepts_unknown_rank = true};
  }

  DataType OutputType(int output, Facts /*inputs*/) const override {
    return OutputFact(*attributes().body, 1 + output).type;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Graph& body = *attributes().body;
    TENON_RETURN_IF_ERROR(ExpectType(inputs[0], DataType::kInt64, "the most iterations"));
    TENON_RETURN_IF_ERROR(ExpectOneElement(inputs[0], "the most iterations"));
    TENON_RETURN_IF_ERROR(ExpectCondition(inputs[1]));
    if (carried() < 0 || outputs.size() < carried())
      return Invalid("a carried value has no output");
    TENON_RETURN_IF_ERROR(CheckSignature(body, inputs, 0, 1 + outputs.size()));
    TENON_RETURN_IF_ERROR(ExpectCondition(OutputFact(body, 0)));
    for (int i = 0; i < outputs.size(); ++i) {
      const Fact& result = OutputFact(body, 1 + i);
      if (i < carried()) {
        const Fact& initial = inputs[kFirstCarried + i];
        TENON_RETURN_IF_ERROR(ExpectType(result, initial.type, "a carried value"));
        outputs[i] = EitherOf(initial, result);
      } else {
        outputs[i] = WithoutSymbols(result);
        if (result.has_rank) outputs[i].shape.insert(outputs[i].shape.begin(), Dim());
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<PackedOp> Pack(Facts /*inputs*/, WeightStore& store) const override {
    TENON_ASSIGN_OR_RETURN(const auto body, PackProgram(*attributes().body, store));
    return PackedOp{std::make_shared<LoopOp>(Loop{GraphOf(body), carried()}, body)};
  }

  absl::Status EvaluateDynamic(Inputs inputs, std::span<OwnedTensor> outputs,
                               RunServices& services) const override {
    Run& run = *services.run();
    run.Defer([this, &run, outputs, most = inputs[0].values<int64_t>()[0],
               progress = Progress{.state = Borrow(inputs, 0)}](
                  std::vector<LiveValue>& values) mutable -> absl::StatusOr<const Program*> {
      progress.scanned.resize(outputs.size() - carried());
      if (progress.iterations > 0) TENON_RETURN_IF_ERROR(EndIteration(run, values, progress));
      if (progress.iterations < most && IsTrue(progress.state[1].bytes)) {
        TENON_RETURN_IF_ERROR(BeginIteration(progress));
        values = progress.state;
        return body_.get();
      }
      TENON_RETURN_IF_ERROR(WriteOutputs(run, progress, outputs));
      return nullptr;
    });
    return absl::OkStatus();
  }

 private:
  static constexpr int kFirstCarried = 2;

  struct Progress {
    int64_t iterations = 0;
    std::vector<LiveValue> state;  // The body's inputs.
    std::vector<std::vector<LiveValue>> scanned;
  };

  int carried() const { return attributes().carried_count; }

  absl::Status BeginIteration(Progress& progress) const {
    const Graph& body = body_->graph();
    const auto single = [&](int input) {
      return TensorShape(body.facts[body.inputs[input]].rank(), 1);
    };
    std::vector<LiveValue>& state = progress.state;
    state[0] =
        LiveValue::Of(TensorOfIntegers(DataType::kInt64, single(0), {progress.iterations++}));
    state[1].info.shape = single(1);
    for (size_t i = 0; i < state.size(); ++i) {
      TENON_RETURN_IF_ERROR(CheckArgument(body, i, Fact::Of(state[i].info)));
    }
    return absl::OkStatus();
  }

  absl::Status EndIteration(Run& run, std::vector<LiveValue>& results, Progress& progress) const {
    // What it costs to keep one more value, beside its elements.
    constexpr size_t kOverheadBytes = 512;
    TENON_RETURN_IF_ERROR(ExpectCondition(Fact::Of(results[0].info)));
    std::move(results.begin(), results.begin() + 1 + carried(), progress.state.begin() + 1);
    for (size_t i = 0; i < progress.scanned.size(); ++i) {
      LiveValue& result = results[1 + carried() + i];
      TENON_RETURN_IF_ERROR(run.Hold(result.owner.size() + kOverheadBytes));
      progress.scanned[i].push_back(std::move(result));
    }
    return absl::OkStatus();
  }

  absl::Status WriteOutputs(Run& run, const Progress& progress,
                            std::span<OwnedTensor> outputs) const {
    for (int i = 0; i < outputs.size(); ++i) {
      TENON_ASSIGN_OR_RETURN(outputs[i], i < carried()
                                             ? ToOwned(run, progress.state[kFirstCarried + i])
                                             : Stack(run, progress.scanned[i - carried()],
                                                     OutputFact(body_->graph(), 1 + i)));
    }
    return absl::OkStatus();
  }

  static absl::StatusOr<OwnedTensor> Stack(Run& run, const std::vector<LiveValue>& rows,
                                           const Fact& declared) {
    const TensorInfo row_info = rows.empty() ? declared.info() : rows[0].info;
    TensorInfo info = row_info;
    std::ranges::replace(info.shape, kDynamic, 0);
    info.shape.insert(info.shape.begin(), std::ssize(rows));
    TENON_ASSIGN_OR_RETURN(OwnedTensor stacked, run.Allocate(info));
    std::byte* next = stacked.mutable_bytes().data();
    for (const LiveValue& row : rows) {
      if (row.info.shape != row_info.shape) {
        return Invalid("a scanned output changes from ", row_info.ToString(), " to ",
                       row.info.ToString());
      }
      next = CopyBytes(row.bytes, next);
    }
    return stacked;
  }

  ProgramPtr body_;
};

}  // namespace

OpPtr MakeOp(If attributes) { return std::make_shared<IfOp>(std::move(attributes)); }
OpPtr MakeOp(Loop attributes) { return std::make_shared<LoopOp>(std::move(attributes)); }

std::vector<const Graph*> SubgraphsOf(const Op& op) {
  if (const If* choice = op.As<If>()) return {choice->then_branch.get(), choice->else_branch.get()};
  if (const Loop* loop = op.As<Loop>()) return {loop->body.get()};
  return {};
}

}  // namespace tenon
