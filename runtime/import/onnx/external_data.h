#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/base/buffer.h"
#include "runtime/base/reservation.h"
#include "runtime/base/status.h"

namespace tenon::onnx {

// Reads the weights that a model keeps in files beside it. With all symbolic links resolved, such a
// file must lie inside the model's folder or, if the model is itself a link, inside the folder of
// its target: that is how a Hugging Face cache and a Kubernetes volume are laid out.
class ExternalData {
 public:
  // What is read counts against `budget`, which may be null, for as long as this lives.
  ExternalData(std::string model_path, MemoryBudget* budget)
      : model_path_(std::move(model_path)), budget_(budget) {}

  // `location` is relative to the model's folder. Equal ranges share one buffer.
  absl::StatusOr<Buffer> Read(const std::string& location, uint64_t offset, uint64_t size);

  // Each that has been read.
  const std::set<std::string>& locations() const { return locations_; }

 private:
  struct DataFile {
    std::map<std::pair<uint64_t, uint64_t>, Buffer> ranges;  // By offset and size.
    uint64_t bytes_read = 0;
  };

  absl::StatusOr<std::string> Resolve(const std::string& location) const;

  std::string model_path_;
  MemoryBudget* budget_;
  std::vector<Reservation> reservations_;
  std::set<std::string> locations_;
  std::map<std::string, DataFile> files_;  // By resolved path.
};

}  // namespace tenon::onnx
