// A dimension as far as it is known: a number, a number times some symbols (3 * batch * tokens), or
// unknown. Shape rules are written once over Dim. At load they see a symbol for each dynamic
// dimension; when a plan is made they see numbers, and arithmetic on numbers gives numbers.
// Whatever this form cannot hold (batch + 1, an overflow) is unknown, which is always safe.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenon {

// Stands for one size, 0 or more. Symbols count from 1.
using Symbol = uint32_t;

class Dim {
 public:
  // Unknown.
  Dim() = default;
  Dim(int64_t number) : factor_(number), known_(true) {}  // NOLINT(google-explicit-constructor)
  static Dim Of(Symbol symbol);

  bool is_known() const { return known_; }
  bool is_number() const { return known_ && symbols_[0] == 0; }
  bool is_nonnegative() const { return known_ && factor_ >= 0; }
  // Only if is_number().
  int64_t number() const { return factor_; }
  // How many times `symbol` is a factor.
  int Degree(Symbol symbol) const;
  std::string ToString() const;

  // Whether they are sure to be equal. Its negation does not prove them different: see MayEqual.
  friend bool operator==(const Dim& a, const Dim& b) {
    return a.known_ && b.known_ && a.factor_ == b.factor_ && a.symbols_ == b.symbols_;
  }
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  friend Dim operator*(const Dim& a, const Dim& b);
  // Rounds down. Unknown if `b` is 0, or if symbols are involved and it does not divide exactly.
  friend Dim operator/(const Dim& a, const Dim& b);

 private:
  int64_t factor_ = 0;
  std::array<Symbol, 4> symbols_ = {};  // Largest first, then zeros.
  bool known_ = false;
};

using Dims = std::vector<Dim>;

// False only for two different numbers. A rule refuses a shape by this, and is asked again with
// numbers when a plan is made.
inline bool MayEqual(const Dim& a, const Dim& b) {
  return !a.is_number() || !b.is_number() || a == b;
}

// The more informative of two dimensions that must be equal.
inline Dim Unify(const Dim& a, const Dim& b) { return b.is_number() || !a.is_known() ? b : a; }

// Of dims[begin, end).
Dim Product(const Dims& dims, size_t begin, size_t end);
inline Dim Product(const Dims& dims) { return Product(dims, 0, dims.size()); }

// Empty unless all are numbers.
std::optional<std::vector<int64_t>> AsNumbers(const Dims& dims);

// "[s1,224,?]"
std::string ToString(const Dims& dims);

}  // namespace tenon
