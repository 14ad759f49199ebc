#pragma once

#include <optional>
#include <string>

#include "runtime/import/tflite/model_file.h"
#include "runtime/tensor/tensor.h"

namespace tenon::tflite {

// What a file declares of one tensor.
struct TensorSpec {
  std::string name;
  // The shape is the signature's, where there is one. Only integers keep their quantisation.
  TensorInfo info;
  bool is_variable = false;
  // 4-bit codes are widened to int8.
  std::optional<OwnedTensor> constant;

  // Whether it holds codes that stand for real numbers. Wider integers are biases and plain
  // numbers, for which operators ignore a scale.
  bool is_quantized() const { return info.quantization && SizeOf(info.type) <= 2; }
  bool is_per_axis() const { return info.quantization && info.quantization->scales.size() > 1; }
};

absl::StatusOr<TensorSpec> ReadTensorSpec(ModelFile& file, const schema::Tensor& tensor);

}  // namespace tenon::tflite
