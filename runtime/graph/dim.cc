#include "runtime/graph/dim.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tenon {

Dim Dim::Of(Symbol symbol) {
  Dim dim = 1;
  dim.symbols_[0] = symbol;
  return dim;
}

int Dim::Degree(Symbol symbol) const {
  return static_cast<int>(std::ranges::count(symbols_, symbol));
}

std::string Dim::ToString() const {
  if (!known_) return "?";
  std::string text = is_number() || factor_ != 1 ? absl::StrCat(factor_) : "";
  for (const Symbol symbol : symbols_) {
    if (symbol != 0) absl::StrAppend(&text, text.empty() ? "s" : "*s", symbol);
  }
  return text;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a == 0) return b;
  if (b == 0) return a;
  Dim sum = a;
  if (!a.known_ || !b.known_ || a.symbols_ != b.symbols_ ||
      __builtin_add_overflow(a.factor_, b.factor_, &sum.factor_)) {
    return {};
  }
  return sum.factor_ == 0 ? Dim(0) : sum;
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a == 0 || b == 0) return 0;
  Dim product = a;
  if (!a.known_ || !b.known_ || __builtin_mul_overflow(a.factor_, b.factor_, &product.factor_)) {
    return {};
  }
  for (const Symbol symbol : b.symbols_) {
    if (symbol == 0) break;
    if (product.symbols_.back() != 0) return {};
    product.symbols_.back() = symbol;
    std::ranges::sort(product.symbols_, std::greater());
  }
  return product;
}

Dim operator/(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_ || b == 0) return {};
  if (a.factor_ == std::numeric_limits<int64_t>::min() && b.factor_ == -1) return {};
  const bool exact = a.factor_ % b.factor_ == 0;
  Dim quotient = a;
  quotient.factor_ = a.factor_ / b.factor_;
  if (!exact) {
    if (!a.is_number() || !b.is_number()) return {};
    return quotient.factor_ - ((a.factor_ < 0) != (b.factor_ < 0) ? 1 : 0);
  }
  for (const Symbol symbol : b.symbols_) {
    if (symbol == 0) break;
    auto* const found = std::ranges::find(quotient.symbols_, symbol);
    if (found == quotient.symbols_.end()) return {};
    *found = 0;
    std::ranges::sort(quotient.symbols_, std::greater());
  }
  return quotient;
}

Dim Product(const Dims& dims, size_t begin, size_t end) {
  Dim product = 1;
  for (size_t i = begin; i < end; ++i) product = product * dims[i];
  return product;
}

std::optional<std::vector<int64_t>> AsNumbers(const Dims& dims) {
  std::vector<int64_t> numbers;
  for (const Dim& dim : dims) {
    if (!dim.is_number()) return std::nullopt;
    numbers.push_back(dim.number());
  }
  return numbers;
}

std::string ToString(const Dims& dims) {
  const auto append = [](std::string* text, const Dim& dim) { *text += dim.ToString(); };
  return absl::StrCat("[", absl::StrJoin(dims, ",", append), "]");
}

}  // namespace tenon
