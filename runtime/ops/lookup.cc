#include "runtime/ops/lookup.h"

#include <cstring>

#include "runtime/ops/rules.h"
#include "runtime/ops/vector_kernel.h"
#include "runtime/tensor/elements.h"

namespace tenon {
namespace {

class LookupOp final : public OpWith<Lookup> {
 public:
  using OpWith::OpWith;

  OpTraits traits() const override { return {.name = "Lookup", .kind = OpKind::kElementwise}; }

  DataType OutputType(int /*output*/, Facts /*inputs*/) const override { return table().type(); }

  absl::Status Infer(Facts inputs, std::span<Fact> outputs) const override {
    TENON_RETURN_IF_ERROR(ExpectInteger(inputs[0], "the input"));
    const size_t size = SizeOf(inputs[0].type);
    if (size > 2 || table().num_elements() != 1 << (8 * size)) {
      return Invalid("a table of ", table().num_elements(), " results does not fit an input of ",
                     DataTypeName(inputs[0].type));
    }
    outputs[0].shape = inputs[0].shape;
    return absl::OkStatus();
  }

  absl::Status Evaluate(Inputs inputs, Outputs outputs) const override {
    const size_t size = SizeOf(table().type());
    std::byte* result = outputs[0].mutable_bytes().data();
    for (const int64_t code : ToIntegers(inputs[0])) {
      std::memcpy(result, &table().bytes()[(code & (table().num_elements() - 1)) * size], size);
      result += size;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    return TableKernel(inputs, outputs[0], table());
  }

 private:
  const OwnedTensor& table() const { return attributes().table; }
};

}  // namespace

OpPtr MakeOp(Lookup attributes) { return std::make_shared<LookupOp>(std::move(attributes)); }

}  // namespace tenon
