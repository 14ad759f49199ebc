#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"

namespace tenon {

// Gathers all that keeps a model from loading, so that its user learns of it in one error.
class Problems {
 public:
  void AddUnsupportedOperator(absl::string_view name) { ++operators_[std::string(name)]; }
  // What went wrong with one node, or with the model if `op` is empty. OK is ignored.
  void Add(absl::string_view op, absl::string_view node, const absl::Status& status);

  bool empty() const { return operators_.empty() && others_.empty(); }
  // UNIMPLEMENTED if anything is unsupported, else the first problem's code.
  absl::Status ToStatus() const;

 private:
  struct Occurrence {
    std::string first_node;
    int count = 0;
  };

  std::map<std::string, int> operators_;
  std::map<std::pair<std::string, std::string>, Occurrence> others_;  // By operator and message.
  absl::StatusCode code_ = absl::StatusCode::kOk;
};

}  // namespace tenon
