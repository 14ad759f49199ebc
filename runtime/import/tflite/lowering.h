// One operator of the file, as the function that lowers it sees it.
//
// Lowerings compute on real numbers. Reading a quantised tensor inserts Dequantize and writing one
// inserts Quantize; the passes later join them with the operator between into an integer one.
// As in GraphBuilder, the first error sticks and later calls do nothing.
#pragma once

#include <vector>

#include "runtime/import/tflite/scope.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/binary.h"

namespace tenon::tflite {

class Lowering;

struct OperatorRule {
  const char* name;
  void (*lower)(Lowering&);
  // The first `required_inputs` are checked to be present; all are, if `max_inputs` is kAnyCount.
  int required_inputs = 1;
  int max_inputs = required_inputs;
  int outputs = 1;  // Or kAnyCount, for one or more.
};

class Lowering {
 public:
  static absl::Status Apply(const OperatorRule& rule, Scope& scope, const schema::Operator& op);

  Scope& scope() const { return scope_; }
  GraphBuilder& builder() const { return scope_.builder(); }
  const schema::Operator& op() const { return op_; }

  // Every field has its default if the operator holds no table of this type.
  template <typename Options>
  const Options& options() const {
    const Options* stored = op_.options_as<Options>();
    return stored != nullptr ? *stored : *flatbuffers::GetRoot<Options>(EmptyTable());
  }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool has_input(int input) const { return input < input_count() && inputs_[input] != nullptr; }
  const TensorSpec& input(int input) const { return *inputs_[input]; }
  const TensorSpec& output(int output = 0) const { return *outputs_[output]; }

  // These give kNoValue for an absent input. Raw gives it as it is stored, codes included.
  ValueId Raw(int input);
  ValueId Real(int input);
  // For an operator that only moves elements about, and ends with WriteMoved.
  ValueId Movable(int input);
  // As int64, flattened into a vector.
  ValueId List(int input);
  // The contents of an input that has to be a constant.
  std::vector<int64_t> ConstantList(int input, absl::string_view what);
  int64_t ConstantAxis(int input);

  // Quantises a float value if the output holds codes.
  void Write(ValueId value, int output = 0);
  // Gives the output the very codes of `input`, whatever scale it declares for them.
  void WriteMoved(ValueId value, int input, int output = 0);

  // Between codes and real numbers, by the quantisation of `spec`.
  ValueId Dequantized(ValueId codes, const TensorSpec& spec);
  ValueId Quantized(ValueId real, const TensorSpec& spec);

  Clamp ClampOf(schema::Activation activation);
  // For an operator that cannot fuse a Clamp.
  ValueId Activated(ValueId value, schema::Activation activation);

  template <typename Attributes>
  ValueId Add(Attributes attributes, const ValueIds& inputs) {
    return builder().Add(std::move(attributes), inputs);
  }
  ValueId Combine(BinaryKind kind, ValueId a, ValueId b) { return Add(Binary{kind}, {a, b}); }
  ValueId Integers(const std::vector<int64_t>& values) { return builder().Integers(values); }
  ValueId Converted(ValueId value, DataType type);

  // Shape arithmetic, on int64 vectors. It folds away where the sizes are numbers.
  ValueId Entry(ValueId list, int64_t index);
  ValueId SizeAlong(ValueId value, int64_t axis);
  ValueId Joined(const ValueIds& lists);

  const Fact& fact(ValueId value) const { return builder().fact(value); }
  // Fails, and gives 0, if it is not known.
  int RankOf(ValueId value);

  bool ok() const { return builder().status().ok(); }
  void Fail(const absl::Status& status) { builder().Fail(status); }
  // Records the error if there is one, and returns ok().
  bool Check(const absl::Status& status);

 private:
  Lowering(Scope& scope, const schema::Operator& op) : scope_(scope), op_(op) {}
  static const void* EmptyTable();
  absl::Status ReadOperands(const OperatorRule& rule);
  ValueIds WithQuantization(ValueId value, const TensorSpec& spec);

  Scope& scope_;
  const schema::Operator& op_;
  std::vector<const TensorSpec*> inputs_;
  std::vector<const TensorSpec*> outputs_;
};

}  // namespace tenon::tflite
