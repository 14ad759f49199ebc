// The type rules and the reference arithmetic that Conv, ConvTranspose and MatMul share.
#pragma once

#include <vector>

#include "runtime/graph/op.h"
#include "runtime/kernels/dynamic_range.h"
#include "runtime/ops/product.h"

namespace tenon {

// The positions of a product's inputs.
inline constexpr int kProductInput = 0;
inline constexpr int kProductWeights = 1;
inline constexpr int kProductBias = 2;
inline constexpr int kProductInputZero = 3;
inline constexpr int kProductWeightZero = 4;
inline constexpr int kProductAddend = 6;  // ConvTranspose has a use for 5.

DataType ProductType(const Arithmetic& arithmetic, Facts inputs);

// Null unless the arithmetic has them.
const WeightScales* FindWeightScales(const Arithmetic& arithmetic);

// How many rows or channels one matrix has, and how many all of a batch of them have.
struct ProductExtent {
  Dim each;
  Dim all = each;
};

// Checks all but the shapes of x and the weights.
absl::Status CheckProduct(const Arithmetic& arithmetic, Clamp clamp, Facts inputs,
                          const ProductExtent& rows, const ProductExtent& channels);

// The same for a convolution of either direction, whose shapes it checks too, spatial sizes apart.
absl::Status CheckConvolution(const Arithmetic& arithmetic, Clamp clamp, int64_t groups,
                              Facts inputs);

// `output` is the product's own shape.
absl::Status CheckAddend(const Arithmetic& arithmetic, Facts inputs, const Dims& output);

// Whether the result for one row of x is the same whatever the other rows hold.
bool TreatsRowsAlike(const Arithmetic& arithmetic, Facts inputs);

// The entry for `index` of a list that repeats: one for all, or one for each.
template <typename List>
auto Cyclic(const List& list, int64_t index) {
  return list[static_cast<size_t>(index) % list.size()];
}

// Sums a product's outputs one at a time, in order: Begin, any number of Add, End.
class ReferenceProduct {
 public:
  // A row of x, which has a scale of its own, is `row_size` elements that lie `row_step` apart.
  ReferenceProduct(const Arithmetic& arithmetic, Clamp clamp, Inputs inputs, int64_t row_size,
                   int64_t row_step = 1);

  // Both count through the whole batch.
  void Begin(int64_t row, int64_t channel);
  // `count` terms, from these elements of x and of the weights on.
  void Add(int64_t x, int64_t w, int64_t count, int64_t x_step = 1, int64_t w_step = 1);
  void End();
  void Store(const Tensor& output) const;

 private:
  void QuantizeInput(const DynamicProduct& dynamic, int64_t row_size, int64_t row_step);
  double RealSum() const;

  const Arithmetic& arithmetic_;
  Clamp clamp_;
  bool sums_reals_;
  std::vector<double> real_x_, real_w_, bias_, addend_;
  std::vector<int64_t> x_, w_, x_zeros_ = {0}, w_zeros_ = {0}, integer_bias_;
  std::vector<double> x_scales_ = {1};

  int64_t row_ = 0;
  int64_t channel_ = 0;
  double real_sum_ = 0;
  uint64_t sum_ = 0;  // Wraps around.
  std::vector<double> real_results_;
  std::vector<int64_t> results_;
};

}  // namespace tenon
