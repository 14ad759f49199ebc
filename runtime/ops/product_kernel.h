// Packs and runs Conv, ConvTranspose and MatMul on filters, in any arithmetic.
#pragma once

#include <memory>
#include <vector>

#include "runtime/kernels/filter.h"
#include "runtime/ops/product_rules.h"

namespace tenon {

// What the weights' shape and the attributes say.
struct ProductWeights {
  FilterShape shape;
  FilterHints hints;
  bool is_transposed_convolution = false;
  bool depth_last = true;  // Else a matrix's rows run over the channels.
  int64_t matrices = 1;
};

// What the input's shape adds: the filter is called for each index of `batch`.
struct ProductCalls {
  Placement placement;
  TensorShape batch;
  TensorShape input_strides;  // In units of what one call reads.
  TensorShape weight_strides;
  bool is_matrix = false;  // Its rows may have scales of their own, as images do otherwise.
  bool transposes_input = false;
};

// A filter, and the constant weights that it has packed.
struct PackedProduct {
  FilterPtr filter;
  Buffer bytes;
};
using PackedProductPtr = std::shared_ptr<const PackedProduct>;

// Whether there are filters for the inputs' types and all that they pack is constant.
bool CanPackProduct(const Arithmetic& arithmetic, Facts inputs);
absl::StatusOr<PackedProductPtr> PackProduct(const Arithmetic& arithmetic, Clamp clamp,
                                             ProductWeights weights, Facts inputs,
                                             WeightStore& store);

// With no `packed`, the kernel packs the weights in each run.
absl::StatusOr<Kernel> PrepareProduct(const Arithmetic& arithmetic, Clamp clamp,
                                      const ProductWeights& weights, const ProductCalls& calls,
                                      Facts inputs, const PackedProductPtr& packed);

// The methods that the three operators share. `Derived` is made from attributes and packed
// weights, and has DescribeWeights(inputs) and DescribeCalls(inputs, output).
template <typename Derived, typename A>
class ProductOp : public OpWith<A> {
 public:
  explicit ProductOp(A attributes, PackedProductPtr packed = nullptr)
      : OpWith<A>(std::move(attributes)), packed_(std::move(packed)) {}

  DataType OutputType(int /*output*/, Facts inputs) const override {
    return ProductType(this->attributes().arithmetic, inputs);
  }

  absl::StatusOr<PackedOp> Pack(Facts inputs, WeightStore& store) const override {
    const A& product = this->attributes();
    if (packed_ || !CanPackProduct(product.arithmetic, inputs)) return PackedOp{};
    // Where the input's rank is unknown, the shape rule has not yet checked anything.
    TENON_RETURN_IF_ERROR(CheckWeightsAlone(inputs));
    TENON_ASSIGN_OR_RETURN(PackedProductPtr packed,
                           PackProduct(product.arithmetic, product.clamp,
                                       derived().DescribeWeights(inputs), inputs, store));
    PackedOp result = {std::make_shared<Derived>(product, std::move(packed))};
    for (const int index : {kProductWeights, kProductBias, kProductWeightZero}) {
      if (inputs.has(index)) result.absorbed_inputs.push_back(index);
    }
    return result;
  }

  absl::StatusOr<Kernel> Prepare(Facts inputs, std::span<const Fact> outputs) const override {
    return PrepareProduct(this->attributes().arithmetic, this->attributes().clamp,
                          derived().DescribeWeights(inputs),
                          derived().DescribeCalls(inputs, outputs[0].sizes()), inputs, packed_);
  }

 private:
  const Derived& derived() const { return static_cast<const Derived&>(*this); }

  // The shape rule, with nothing known of the sizes of an operand whose rank is not.
  absl::Status CheckWeightsAlone(Facts inputs) const {
    std::vector<Fact> stand_ins(inputs.size());
    std::vector<const Fact*> facts(inputs.size());
    for (int i = 0; i < inputs.size(); ++i) {
      facts[i] = inputs.find(i);
      if (facts[i] == nullptr || facts[i]->has_rank) continue;
      stand_ins[i] = {facts[i]->type, Dims(inputs[kProductWeights].rank())};
      facts[i] = &stand_ins[i];
    }
    Fact output;
    return this->Infer(facts, {&output, 1});
  }

  PackedProductPtr packed_;
};

}  // namespace tenon
