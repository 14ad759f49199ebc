#include "runtime/ops/top_k.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "runtime/ops/elementwise.h"
#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// An unsigned number that is ordered as `value` is.
template <typename T>
uint32_t RankKey(T value) {
  constexpr uint32_t kSign = 1U << 31;
  if constexpr (std::is_same_v<T, float>) {
    if (std::isnan(value)) return UINT32_MAX;
    const auto bits = std::bit_cast<uint32_t>(value + 0.0F);  // The sum makes -0 into 0.
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<uint32_t>(static_cast<int32_t>(value)) ^ kSign;
  }
}

// Sorts each line as plain 64-bit numbers: a key above, and its index below.
template <typename T>
Kernel TopKKernel(const TopK& top, AroundAxis shape, int64_t k, bool gives_indices) {
  const auto run = [=](const KernelArgs& args) {
    auto* const entries = reinterpret_cast<uint64_t*>(args.scratch);
    for (int64_t line = 0; line < shape.outer * shape.inner; ++line) {
      const int64_t outer = line / shape.inner;
      const int64_t inner = line % shape.inner;
      const T* const x = args.in<T>(0) + outer * shape.size * shape.inner + inner;
      for (int64_t i = 0; i < shape.size; ++i) {
        const uint32_t key = RankKey(x[i * shape.inner]);
        entries[i] = uint64_t{top.largest ? ~key : key} << 32 | i;
      }
      // A heap passes over most elements with one comparison, while k is small.
      if (k * 16 < shape.size) {
        std::partial_sort(entries, entries + k, entries + shape.size);
      } else {
        std::nth_element(entries, entries + k - 1, entries + shape.size);
        std::sort(entries, entries + k);
      }
      for (int64_t i = 0; i < k; ++i) {
        const int64_t index = static_cast<uint32_t>(entries[i]);
        const int64_t place = (outer * k + i) * shape.inner + inner;
        args.out<T>(0)[place] = x[index * shape.inner];
        if (!gives_indices) continue;
        if (top.index_type == DataType::kInt64) {
          args.out<int64_t>(1)[place] = index;
        } else {
          args.out<int32_t>(1)[place] = static_cast<int32_t>(index);
        }
      }
    }
    return absl::OkStatus();
  };
  return {.name = "top_k", .run = run, .scratch_bytes = shape.size * sizeof(uint64_t)};
}

class TopKOp final : public OpWith<TopK> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "TopK", .required_inputs = 2, .max_outputs = 2, .shape_inputs = {1}};
  }

  DataType OutputType(int output, Facts inputs) const override {
    return output == 0 ? inputs[0].type : attributes().index_type;
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_ASSIGN_OR_RETURN(const int axis, ResolveAxis(attributes().axis, inputs[0].rank()));
    TENON_RETURN_IF_ERROR(ExpectInteger(inputs[1], "k"));
    TENON_RETURN_IF_ERROR(ExpectOneElement(inputs[1], "k"));
    if (!IsInteger(attributes().index_type)) return Invalid("the indices must be integers");
    const Dim& size = inputs[0].shape[axis];
    const Dim k = inputs[1].Elements().value_or(Dims(1))[0];
    if (k.is_number() && (k.number() < 0 || (size.is_number() && k.number() > size.number()))) {
      return Invalid("k is out of range for an axis of size ", size.ToString());
    }
    for (Fact& output : outputs) {
      output.shape = inputs[0].shape;
      output.shape[axis] = k;
    }
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const ConstTensor& x = inputs[0];
    const int axis = PositiveAxis(attributes().axis, x.rank());
    const AroundAxis shape(x.shape(), axis);
    const int64_t k = outputs[0].shape()[axis];
    const std::vector<double> reals = ToDoubles(x);
    const std::vector<int64_t> integers = ToIntegers(x);
    const auto less = [&](int64_t a, int64_t b) {
      if (!IsFloat(x.type())) return IntegerLess(x.type(), integers[a], integers[b]);
      return std::isnan(reals[b]) ? !std::isnan(reals[a]) : reals[a] < reals[b];
    };
    const size_t width = SizeOf(x.type());
    std::vector<int64_t> indices(outputs[0].num_elements());
    std::vector<int64_t> order(shape.size);
    for (int64_t outer = 0; outer < shape.outer; ++outer) {
      for (int64_t inner = 0; inner < shape.inner; ++inner) {
        const auto at = [&](int64_t i) { return (outer * shape.size + i) * shape.inner + inner; };
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
          return attributes().largest ? less(at(b), at(a)) : less(at(a), at(b));
        });
        for (int64_t i = 0; i < k; ++i) {
          const int64_t place = (outer * k + i) * shape.inner + inner;
          indices[place] = order[i];
          std::memcpy(&outputs[0].mutable_bytes()[place * width], &x.bytes()[at(order[i]) * width],
                      width);
        }
      }
    }
    if (outputs.size() > 1) StoreIntegers(indices, outputs[1]);
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    const TopK& top = attributes();
    const int axis = PositiveAxis(top.axis, inputs[0].rank());
    const AroundAxis shape(inputs[0].sizes(), axis);
    if (shape.size > INT32_MAX || SizeOf(top.index_type) < 4) return Kernel{};
    if (IsUnsigned(top.index_type)) return Kernel{};
    const int64_t k = outputs[0].shape[axis].number();
    const bool gives_indices = outputs.size() > 1;
    switch (inputs[0].type) {
      case DataType::kFloat32:
        return TopKKernel<float>(top, shape, k, gives_indices);
      case DataType::kInt8:
        return TopKKernel<int8_t>(top, shape, k, gives_indices);
      case DataType::kUint8:
        return TopKKernel<uint8_t>(top, shape, k, gives_indices);
      case DataType::kInt32:
        return TopKKernel<int32_t>(top, shape, k, gives_indices);
      default:
        return Kernel{};
    }
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    return input == 0 && axis != PositiveAxis(attributes().axis, inputs[0].rank());
  }
};

}  // namespace

OpPtr MakeOp(TopK attributes) { return std::make_shared<TopKOp>(attributes); }

}  // namespace tenon
