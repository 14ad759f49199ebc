#include "tests/support/op_testing.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/base/isa.h"
#include "runtime/base/thread_pool.h"
#include "runtime/graph/infer.h"
#include "runtime/graph/weight_store.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

constexpr std::byte kPoison{0xFF};

struct OperandFacts {
  OperandFacts(const Op& op, const std::vector<Operand>& operands, bool all_constant)
      : facts(operands.size()), pointers(operands.size()) {
    const std::vector<int> shape_inputs = op.traits().shape_inputs;
    for (int i = 0; i < operands.size(); ++i) {
      const std::optional<OwnedTensor>& tensor = operands[i].tensor;
      if (!tensor) continue;
      const bool known =
          all_constant || operands[i].is_constant || std::ranges::count(shape_inputs, i) > 0;
      facts[i] = known ? Fact::OfConstant(*tensor) : Fact::Of(tensor->info());
      pointers[i] = &facts[i];
    }
  }

  std::vector<Fact> facts;
  std::vector<const Fact*> pointers;
};

// `size` bytes at `offset` from a cache line, with poison in them and after them.
Buffer Poisoned(size_t size, size_t offset) {
  const Buffer whole = Buffer::Allocate(offset + size + kTailPadding).value();
  std::fill_n(whole.data(), whole.size(), kPoison);
  return whole.Slice(offset, size);
}

absl::StatusOr<std::vector<OwnedTensor>> RunAsPlanned(OpPtr op,
                                                      const std::vector<Operand>& operands,
                                                      int output_count, ThreadPool* pool,
                                                      Precision precision,
                                                      std::string& kernel_name) {
  OperandFacts inputs(*op, operands, false);
  WeightStore store(nullptr, precision);
  TENON_ASSIGN_OR_RETURN(const PackedOp packed, op->Pack(inputs.pointers, store));
  if (packed.op) op = packed.op;
  std::vector<Buffer> memory(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (const std::optional<OwnedTensor>& tensor = operands[i].tensor) {
      memory[i] = Poisoned(tensor->bytes().size(), SizeOf(tensor->type()));
      std::ranges::copy(tensor->bytes(), memory[i].data());
    }
  }
  for (const int absorbed : packed.absorbed_inputs) {
    inputs.facts[absorbed].constant.reset();
    memory[absorbed] = {};
  }
  TENON_ASSIGN_OR_RETURN(const auto facts, InferOutputs(*op, inputs.pointers, output_count));
  std::vector<OwnedTensor> outputs;
  std::vector<void*> targets;
  for (const Fact& fact : facts) {
    TENON_ASSIGN_OR_RETURN(const size_t size, ByteSize(fact.type, fact.sizes()));
    outputs.push_back(OwnedTensor::Create(fact.info(), Poisoned(size, SizeOf(fact.type))).value());
    targets.push_back(outputs.back().buffer().data());
  }
  if (std::ranges::all_of(outputs, [](auto& each) { return each.bytes().empty(); })) return outputs;
  TENON_ASSIGN_OR_RETURN(const Kernel kernel, op->Prepare(inputs.pointers, facts));
  if (!kernel.run) return Unsupported("there is no kernel");
  kernel_name = kernel.name;
  std::vector<const void*> sources;
  sources.reserve(memory.size());
  for (const Buffer& buffer : memory) sources.push_back(buffer.data());
  const Buffer scratch = Poisoned(kernel.scratch_bytes, 0);
  TENON_RETURN_IF_ERROR(kernel.run({sources.data(), targets.data(), scratch.data(), pool}));
  for (const OwnedTensor& output : outputs) {
    const std::span tail(output.bytes().data() + output.bytes().size(), kTailPadding);
    if (std::ranges::count(tail, kPoison) != kTailPadding)
      return Invalid("it wrote past an output");
  }
  return outputs;
}

}  // namespace

Operand AsConstant(OwnedTensor tensor) {
  Operand operand(std::move(tensor));
  operand.is_constant = true;
  return operand;
}

OwnedTensor RandomTensor(std::mt19937& random, DataType type, TensorShape shape, double low,
                         double high) {
  if (!IsFloat(type)) {
    const auto range = ToDoubles(TensorOfDoubles(type, {2}, {low, high}));
    low = type == DataType::kBool ? 0 : range[0];
    high = range[1] + 1;
  }
  std::vector<double> values(NumElements(shape));
  const double step = (high - low) / (std::mt19937::max() + 1.0);
  for (double& value : values) {
    value = low + step * static_cast<double>(random());
    if (!IsFloat(type)) value = std::floor(value);
  }
  return TensorOfDoubles(type, std::move(shape), values);
}

OwnedTensor Floats(TensorShape shape, const std::vector<double>& values) {
  return TensorOfDoubles(DataType::kFloat32, std::move(shape), values);
}

OwnedTensor Int64s(const std::vector<int64_t>& values) {
  return TensorOfIntegers(DataType::kInt64, {std::ssize(values)}, values);
}

absl::StatusOr<std::vector<OwnedTensor>> RunReference(const OpPtr& op,
                                                      const std::vector<Operand>& operands,
                                                      int output_count) {
  const OperandFacts inputs(*op, operands, true);
  TENON_ASSIGN_OR_RETURN(const auto outputs, InferOutputs(*op, inputs.pointers, output_count));
  return EvaluateConstants(*op, inputs.pointers, outputs, Method::kReference);
}

testing::AssertionResult Matches(const ConstTensor& actual, const ConstTensor& expected,
                                 Tolerance tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "got " << actual.info().ToString() << ", expected " << expected.info().ToString();
  }
  const std::vector<double> got = ToDoubles(actual);
  const std::vector<double> wanted = ToDoubles(expected);
  double worst_excess = 0;
  size_t worst = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    double excess = std::abs(got[i] - wanted[i]) - tolerance.absolute -
                    tolerance.relative * std::abs(wanted[i]);
    if (std::isnan(excess)) excess = std::numeric_limits<double>::infinity();
    if (excess > worst_excess) std::tie(worst_excess, worst) = std::pair(excess, i);
  }
  if (worst_excess == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "element " << worst << " of " << actual.info().ToString()
                                     << " is " << got[worst] << ", expected " << wanted[worst];
}

testing::AssertionResult KernelMatchesReference(const OpPtr& op,
                                                const std::vector<Operand>& operands,
                                                Tolerance tolerance, int output_count,
                                                Precision precision) {
  static ThreadPool helpers(2);
  const auto expected = RunReference(op, operands, output_count);
  if (!expected.ok()) return testing::AssertionFailure() << "reference: " << expected.status();
  const Isa active = ActiveIsa();
  for (const Isa isa : SupportedIsas()) {
    for (ThreadPool* pool : {static_cast<ThreadPool*>(nullptr), &helpers}) {
      std::string kernel;
      SetActiveIsaForTesting(isa);
      if (!IsAvailable(precision)) {
        SetActiveIsaForTesting(active);
        break;
      }
      const auto actual = RunAsPlanned(op, operands, output_count, pool, precision, kernel);
      SetActiveIsaForTesting(active);
      const std::string place = absl::StrCat(" (kernel '", kernel, "' at ", IsaName(isa),
                                             pool == nullptr ? ")" : ", with threads)");
      if (!actual.ok()) return testing::AssertionFailure() << actual.status() << place;
      for (int i = 0; i < output_count; ++i) {
        if (auto result = Matches((*actual)[i], (*expected)[i], tolerance); !result) {
          return result << place;
        }
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace tenon
