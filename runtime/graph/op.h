// An operator of the format-neutral graph. Its header declares a struct of attributes and a MakeOp
// for it; its source holds the shape rule, the reference evaluation and the choice of kernel.
//
// The methods are called in the three phases of a network's life:
//   Load  Infer with symbols, Evaluate on constants, and last of all Pack.
//   Plan  Infer with numbers, then Prepare.
//   Run   the prepared kernel; Evaluate where there is none.
// An Op never changes, and its methods may be called from many threads at once.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/graph/fact.h"

namespace tenon {

class Op;
class Run;
class ThreadPool;
class WeightStore;
using OpPtr = std::shared_ptr<const Op>;

// A node's inputs, of which the optional ones may be absent.
template <typename T>
class Operands {
 public:
  Operands(const std::vector<const T*>& items)  // NOLINT(google-explicit-constructor)
      : items_(items) {}

  int size() const { return static_cast<int>(items_.size()); }
  bool has(int index) const { return index < size() && items_[index] != nullptr; }
  const T& operator[](int index) const { return *items_[index]; }
  const T* find(int index) const { return has(index) ? items_[index] : nullptr; }

 private:
  std::span<const T* const> items_;
};
using Facts = Operands<Fact>;
using Inputs = Operands<ConstTensor>;
using Outputs = std::span<const Tensor>;

// The memory of one call of a kernel. Every pointer is aligned for its elements, and no more.
// A kernel may read kTailPadding bytes past an input's end, if they do not reach its result; it
// writes all of each output and nothing past it. No output overlaps an input.
struct KernelArgs {
  const void* const* inputs = nullptr;  // Null for one that is absent or packed.
  void* const* outputs = nullptr;
  std::byte* scratch = nullptr;  // Kernel::scratch_bytes: aligned, padded, uninitialised.
  ThreadPool* pool = nullptr;    // For ParallelFor.

  template <typename T>
  const T* in(int index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <typename T>
  T* out(int index) const {
    return static_cast<T*>(outputs[index]);
  }
};

// A call prepared for fixed shapes. Running it allocates nothing and changes nothing of its own.
// It may point at its Op, which outlives it, but not at the facts that it was prepared from.
struct Kernel {
  std::string name;
  std::function<absl::Status(const KernelArgs&)> run;  // Empty: use the reference evaluation.
  size_t scratch_bytes = 0;
  // Where each output merely repeats a range of input 0's bytes, their offsets. A plan then points
  // at those bytes and does not call `run`.
  std::vector<size_t> view_offsets;
};

// What the run offers an operator whose output shapes depend on the data.
class RunServices {
 public:
  virtual ~RunServices() = default;
  // Uninitialised, and within the run's limits.
  virtual absl::StatusOr<OwnedTensor> Allocate(const TensorInfo& info) = 0;
  // The run itself, for control flow. Null while constants are folded.
  virtual Run* run() { return nullptr; }
};

enum class OpKind : uint8_t {
  kGeneral,
  // Each output element depends only on the same element of the inputs, broadcast as in NumPy.
  kElementwise,
  // The output is input 0's bytes in another shape, so it needs no evaluation.
  kView,
  // Output shapes are not known until it has run: it has EvaluateDynamic in place of Evaluate.
  kDataDependent,
};

inline constexpr int kAnyCount = 1 << 20;

struct OpTraits {
  std::string name;
  OpKind kind = OpKind::kGeneral;
  // The first `required_inputs` are checked to be present; all are, if `max_inputs` is kAnyCount.
  int required_inputs = 1;
  int max_inputs = required_inputs;
  int max_outputs = 1;
  // Inputs whose values decide an output's shape. Prepare gets them as constants.
  std::vector<int> shape_inputs;
  // Inputs whose elements the outputs merely copy, so that what they mean plays no part.
  std::vector<int> copied_inputs;
  // Otherwise, while an input's rank is unknown, so are the outputs' and Infer is not called.
  bool accepts_unknown_rank = false;
  // Whether it stays in the graph even with constant inputs, for a pass to see.
  bool defers_folding = false;
};

struct PackedOp {
  OpPtr op;                          // Null if there was nothing to pack.
  std::vector<int> absorbed_inputs;  // Constants that it no longer reads. Their shapes remain.
};

class Op {
 public:
  virtual ~Op() = default;

  virtual OpTraits traits() const = 0;

  virtual DataType OutputType(int /*output*/, Facts inputs) const { return inputs[0].type; }

  // The shape rule. It refuses every type, shape and attribute that the methods below could not
  // take, for they check only values. It sets each output's shape (or clears has_rank), and may set
  // its elements. With numbers for all shapes and constant shape inputs, the result is numbers.
  virtual absl::Status Infer(Facts inputs, std::span<Fact> outputs) const = 0;

  // Plain code for every type: the constant folder, and the oracle for each kernel. Like a kernel,
  // it is not called when all the outputs are empty.
  virtual absl::Status Evaluate(Inputs inputs, Outputs outputs) const;
  virtual absl::Status EvaluateDynamic(Inputs inputs, std::span<OwnedTensor> outputs,
                                       RunServices& services) const;

  // An operator like this one that holds its constant inputs in the form that its kernels want.
  // If it absorbs any, its Prepare must give a kernel for every shape.
  virtual absl::StatusOr<PackedOp> Pack(Facts /*inputs*/, WeightStore& /*store*/) const {
    return PackedOp{};
  }

  // The fastest kernel for these concrete facts at ActiveIsa().
  virtual absl::StatusOr<Kernel> Prepare(Facts /*inputs*/,
                                         std::span<const Fact> /*outputs*/) const {
    return Kernel{};
  }

  // Roughly what Prepare's tables take, if they grow with the shapes. It is asked first.
  virtual double TableBytes(Facts /*inputs*/, std::span<const Fact> /*outputs*/) const { return 0; }

  // Whether each index along `axis` of `input` is treated alike and apart from the others, so that
  // it can hold the rows of different requests. Views and elementwise operators are not asked.
  virtual bool KeepsRowsApart(Facts /*inputs*/, int /*input*/, int /*axis*/) const { return false; }

  // For concrete facts.
  virtual int64_t MultiplyAdds(Facts /*inputs*/, std::span<const Fact> /*outputs*/) const {
    return 0;
  }

  // The attributes, if this operator was made from an A. Else null.
  template <typename A>
  const A* As() const;
};

template <typename A>
class OpWith : public Op {
 public:
  explicit OpWith(A attributes) : attributes_(std::move(attributes)) {}
  const A& attributes() const { return attributes_; }

 private:
  A attributes_;
};

template <typename A>
const A* Op::As() const {
  const auto* typed = dynamic_cast<const OpWith<A>*>(this);
  return typed == nullptr ? nullptr : &typed->attributes();
}

}  // namespace tenon
