#include "runtime/ops/gather.h"

#include <cstring>

#include "runtime/base/parallel.h"
#include "runtime/ops/rules.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

// x as [batches, outer, size, block], and the indices as [batches, picks].
struct GatherSizes {
  int64_t batches;
  int64_t outer;
  int64_t size;
  int64_t block_bytes;
  int64_t picks;
  bool negative_from_end;

  absl::Status Check(int64_t index) const {
    return ResolveIndex(index < 0 && !negative_from_end ? size : index, size).status();
  }
};

// kBlockBytes is 0 where the size is known only at run time.
template <typename Index, int kBlockBytes>
absl::Status GatherBlocks(const GatherSizes& s, const KernelArgs& args) {
  const Index* const indices = args.in<Index>(1);
  for (int64_t i = 0; i < s.batches * s.picks; ++i) {
    if (indices[i] < 0 || indices[i] >= s.size) TENON_RETURN_IF_ERROR(s.Check(indices[i]));
  }
  const int64_t block = kBlockBytes != 0 ? kBlockBytes : s.block_bytes;
  const auto gather = [&](int64_t begin, int64_t end) {
    for (int64_t row = begin / s.picks, pick = begin % s.picks; begin < end; ++row, pick = 0) {
      const std::byte* const source = args.in<std::byte>(0) + row * s.size * block;
      const Index* const picked = indices + row / s.outer * s.picks;
      std::byte* const target = args.out<std::byte>(0);
      for (; pick < s.picks && begin < end; ++pick, ++begin) {
        const int64_t index = picked[pick] < 0 ? picked[pick] + s.size : picked[pick];
        std::memcpy(target + begin * block, source + index * block, block);
      }
    }
  };
  ParallelFor(args.pool, s.batches * s.outer * s.picks, 2 + block / 16, gather);
  return absl::OkStatus();
}

template <typename Index>
auto ChooseGather(int64_t block_bytes) {
  if (block_bytes == 1) return GatherBlocks<Index, 1>;
  return block_bytes == 4 ? GatherBlocks<Index, 4> : GatherBlocks<Index, 0>;
}

class GatherOp : public OpWith<Gather> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override {
    return {.name = "Gather", .required_inputs = 2, .copied_inputs = {0}};
  }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    const Fact& x = inputs[0];
    const Fact& indices = inputs[1];
    TENON_RETURN_IF_ERROR(ExpectInteger(indices, "the indices"));
    TENON_ASSIGN_OR_RETURN(const int axis, ResolveAxis(attributes().axis, x.rank()));
    const int64_t paired = PairedAxes(indices.rank());
    bool fits = paired >= 0 && paired <= std::min(axis, indices.rank());
    for (int i = 0; i < paired && fits; ++i) fits = MayEqual(x.shape[i], indices.shape[i]);
    if (!fits) {
      return Invalid(ToString(x.shape), " and ", ToString(indices.shape), " do not share ",
                     attributes().batch_dims, " batch axes before axis ", axis);
    }
    Dims& shape = outputs[0].shape;
    shape.assign(x.shape.begin(), x.shape.begin() + axis);
    shape.insert(shape.end(), indices.shape.begin() + paired, indices.shape.end());
    shape.insert(shape.end(), x.shape.begin() + axis + 1, x.shape.end());
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const GatherSizes s = Sizes(inputs[0].info(), inputs[1].shape());
    const std::vector<int64_t> indices = ToIntegers(inputs[1]);
    std::byte* next = outputs[0].mutable_bytes().data();
    for (int64_t row = 0; row < s.batches * s.outer; ++row) {
      for (int64_t pick = 0; pick < s.picks; ++pick, next += s.block_bytes) {
        const int64_t index = indices[row / s.outer * s.picks + pick];
        TENON_RETURN_IF_ERROR(s.Check(index));
        const int64_t block = row * s.size + (index + s.size) % s.size;
        std::memcpy(next, inputs[0].bytes().data() + block * s.block_bytes, s.block_bytes);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> /*outputs*/) const override {
    const DataType type = inputs[1].type;
    if (type != DataType::kInt32 && type != DataType::kInt64) return Kernel{};
    const GatherSizes s = Sizes(inputs[0].info(), inputs[1].sizes());
    const auto gather = type == DataType::kInt32 ? ChooseGather<int32_t>(s.block_bytes)
                                                 : ChooseGather<int64_t>(s.block_bytes);
    Kernel kernel = {"gather", [s, gather](const KernelArgs& args) { return gather(s, args); }};
    if (s.batches * s.outer * s.picks == 1 && inputs[1].constant) {
      const int64_t index = inputs[1].Integers()->front();
      TENON_RETURN_IF_ERROR(s.Check(index));
      kernel.view_offsets = {static_cast<size_t>((index + s.size) % s.size * s.block_bytes)};
    }
    return kernel;
  }

  bool KeepsRowsApart(Facts inputs, int input, int axis) const override {
    return input == 1 || axis != PositiveAxis(attributes().axis, inputs[0].rank());
  }

 private:
  int64_t PairedAxes(int index_rank) const {
    const int64_t count = attributes().batch_dims;
    return count < 0 ? count + index_rank : count;
  }

  GatherSizes Sizes(const TensorInfo& x, std::span<const int64_t> indices) const {
    const std::span<const int64_t> shape = x.shape;
    const int axis = PositiveAxis(attributes().axis, static_cast<int>(shape.size()));
    const int64_t paired = PairedAxes(static_cast<int>(indices.size()));
    return {
        .batches = NumElements(shape.first(paired)),
        .outer = NumElements(shape.subspan(paired, axis - paired)),
        .size = shape[axis],
        .block_bytes = static_cast<int64_t>(NumElements(shape.subspan(axis + 1)) * SizeOf(x.type)),
        .picks = NumElements(indices.subspan(paired)),
        .negative_from_end = attributes().negative_from_end};
  }
};

}  // namespace

OpPtr MakeOp(Gather attributes) { return std::make_shared<GatherOp>(attributes); }

}  // namespace tenon
