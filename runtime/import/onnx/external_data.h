#pragma once

#include <map>
#include <string>

#include "runtime/base/buffer.h"
#include "runtime/base/status.h"

namespace tenon::onnx {

// Reads the weights that a model keeps in files beside it. With all symbolic links resolved, such a
// file must lie inside the model's folder or, if the model is itself a link, inside the folder of
// its target: that is how a Hugging Face cache and a Kubernetes volume are laid out.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // `location` is relative to the model's folder. Equal ranges share one buffer.
  absl::StatusOr<Buffer> Read(const std::string& location, uint64_t offset, uint64_t size);

 private:
  struct DataFile {
    std::map<std::pair<uint64_t, uint64_t>, Buffer> ranges;  // By offset and size.
    uint64_t bytes_read = 0;
  };

  absl::StatusOr<std::string> Resolve(const std::string& location) const;

  std::string model_path_;
  std::map<std::string, DataFile> files_;  // By resolved path.
};

}  // namespace tenon::onnx
