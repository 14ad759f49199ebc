#pragma once

#include <cstddef>
#include <utility>

#include "runtime/base/memory_budget.h"
#include "runtime/base/status.h"

namespace tenon {

// Bytes of a budget that are held for memory which is not a Buffer's, until this object goes.
class Reservation {
 public:
  Reservation() = default;
  // `budget` may be null.
  static absl::StatusOr<Reservation> Make(MemoryBudget* budget, size_t bytes) {
    if (budget != nullptr) TENON_RETURN_IF_ERROR(budget->Reserve(bytes));
    return Reservation(budget, bytes);
  }

  Reservation(Reservation&& other) noexcept { *this = std::move(other); }
  Reservation& operator=(Reservation&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Reservation() {
    if (budget_ != nullptr) budget_->Release(bytes_);
  }

 private:
  Reservation(MemoryBudget* budget, size_t bytes) : budget_(budget), bytes_(bytes) {}

  MemoryBudget* budget_ = nullptr;
  size_t bytes_ = 0;
};

}  // namespace tenon
