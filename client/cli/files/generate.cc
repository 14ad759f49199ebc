#include "client/cli/files/generate.h"

#include <algorithm>
#include <random>

#include "client/cli/files/quantize.h"
#include "runtime/base/resources.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

TensorShape CloseShape(TensorShape shape, int64_t open_size) {
  // A lone open axis in the middle is a recurrent state's batch.
  const bool only_batch = std::ranges::count(shape, kDynamic) == 1 && shape.back() != kDynamic;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kDynamic) shape[axis] = axis == 0 || only_batch ? 1 : open_size;
  }
  return shape;
}

// Uses the engine's own bits, which the standard fixes, so that a seed means the same anywhere.
void FillRandomly(const Tensor& tensor, std::mt19937_64& random) {
  const bool whole_range = tensor.info().quantization || SizeOf(tensor.type()) == 1;
  VisitType(tensor.type(), [&]<typename T>(T) {
    for (T& value : tensor.mutable_values<T>()) {
      if constexpr (std::is_same_v<T, Bool>) {
        value = Bool(random() % 2 == 1);
      } else if constexpr (std::is_integral_v<T>) {
        value = static_cast<T>(whole_range ? random() : random() % 2);
      } else {
        value = static_cast<T>(static_cast<double>(random() >> 40) * 0x1p-24);
      }
    }
  });
}

}  // namespace

std::string Recipe::ToString() const {
  return fill == Fill::kZeros ? "zeros" : absl::StrCat("random values (seed ", seed, ")");
}

std::vector<Recipe> RecipesFor(std::span<const TensorInfo> declared, Fill fill, uint64_t seed) {
  const auto can_grow = [](const TensorInfo& info) {
    return CloseShape(info.shape, 1) != CloseShape(info.shape, 2);
  };
  std::vector<Recipe> recipes = {{fill, seed}};
  if (std::ranges::any_of(declared, can_grow)) {
    // Convolutions need room for their windows, and strides like powers of two.
    for (const int64_t size : {32, 224, 256, 512}) recipes.push_back({fill, seed, size});
  }
  if (fill == Fill::kRandom) recipes.push_back({Fill::kZeros});
  return recipes;
}

absl::StatusOr<std::vector<OwnedTensor>> Generate(std::span<const TensorInfo> declared,
                                                  const Recipe& recipe) {
  std::mt19937_64 random(recipe.seed);
  std::vector<OwnedTensor> tensors;
  for (TensorInfo info : declared) {
    info.shape = CloseShape(info.shape, recipe.open_size);
    if (ByteSize(info.type, info.shape).value_or(0) > UsableMemoryBytes() / 2) {
      return Exhausted(info.ToString(), " would take more than half of the memory there is");
    }
    TENON_ASSIGN_OR_RETURN(OwnedTensor tensor, OwnedTensor::Allocate(info));
    std::ranges::fill(tensor.mutable_bytes(), std::byte{0});
    if (recipe.fill == Fill::kRandom) {
      FillRandomly(tensor, random);
    } else if (int64_t clamped = 0; info.quantization) {
      TENON_ASSIGN_OR_RETURN(tensor, Quantize(tensor, info, clamped));
    }
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

}  // namespace tenon::cli
