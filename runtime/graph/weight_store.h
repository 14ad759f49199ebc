#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/base/precision.h"
#include "runtime/base/status.h"
#include "runtime/graph/fact.h"

namespace tenon {

// Where one network's operators put their packed weights as it loads. Operators that pack the same
// constants in the same way, as tied or unrolled layers do, get the same result.
class WeightStore {
 public:
  explicit WeightStore(MemoryBudget* budget = nullptr, Precision precision = Precision::kFloat32)
      : budget_(budget), precision_(IsAvailable(precision) ? precision : Precision::kFloat32) {}

  // What products may round their float32 operands to.
  Precision precision() const { return precision_; }

  // Uninitialised, and counted as the network's.
  absl::StatusOr<Buffer> Allocate(size_t bytes);
  size_t bytes() const { return bytes_; }

  // What `pack` makes of the constants `sources` (null for an absent one). `form` must spell out
  // all else that the result depends on, its type included.
  template <typename T>
  absl::StatusOr<std::shared_ptr<const T>> Share(const std::vector<const Fact*>& sources,
                                                 absl::string_view form,
                                                 absl::FunctionRef<absl::StatusOr<T>()> pack) {
    std::shared_ptr<const void>& entry = shared_[Key(sources, form)];
    if (!entry) {
      TENON_ASSIGN_OR_RETURN(T packed, pack());
      entry = std::make_shared<const T>(std::move(packed));
    }
    return std::static_pointer_cast<const T>(entry);
  }

 private:
  static std::string Key(const std::vector<const Fact*>& sources, absl::string_view form);

  MemoryBudget* budget_;
  Precision precision_;
  size_t bytes_ = 0;
  Buffer spare_;
  std::map<std::string, std::shared_ptr<const void>> shared_;
};

}  // namespace tenon
