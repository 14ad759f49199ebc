// Where a model runs: in this process or on a server. `run` and `infer` differ in nothing else.
#pragma once

#include <memory>

#include "client/cpp/named_tensor.h"
#include "runtime/base/precision.h"
#include "runtime/base/run_options.h"
#include "runtime/tensor/binding.h"

namespace tenon::cli {

// Tensors go in and come out in the model's order.
class Target {
 public:
  virtual ~Target() = default;

  virtual std::span<const BindingInfo> inputs() const = 0;
  virtual std::span<const BindingInfo> outputs() const = 0;
  // The class names that came with the model, if any.
  virtual std::vector<std::string> Labels(size_t /*output*/) const { return {}; }

  virtual absl::StatusOr<NamedTensors> Run(const std::vector<OwnedTensor>& inputs) = 0;

  // For many runs: up to window() may be submitted before the oldest is collected.
  virtual size_t window() const { return 1; }
  virtual void Submit(const std::vector<OwnedTensor>& inputs) { submitted_ = inputs; }
  virtual absl::StatusOr<NamedTensors> Collect() { return Run(submitted_); }

  // Runs again, timing each operator. Only a model in this process can.
  virtual absl::StatusOr<std::vector<OperatorProfile>> Profile(const std::vector<OwnedTensor>&) {
    return absl::UnimplementedError("a server's operators cannot be timed from here");
  }

 protected:
  // `tensor` with the name and quantisation that `output` declares.
  static NamedTensor AsOutput(const BindingInfo& output, const OwnedTensor& tensor) {
    TensorInfo info = {tensor.shape(), tensor.type(), output.info.quantization};
    return {output.name, *OwnedTensor::Create(std::move(info), tensor.buffer())};
  }

 private:
  std::vector<OwnedTensor> submitted_;
};

// `threads` counts the caller's; 0 is one for each usable core.
absl::StatusOr<std::unique_ptr<Target>> OpenLocalModel(const std::string& path, int threads,
                                                       Precision precision);

}  // namespace tenon::cli
