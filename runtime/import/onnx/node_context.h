// What a lowering sees of one node. It notes which inputs and attributes are read, and the rest are
// refused: nothing in a file is ignored.
//
// Errors stick, as in GraphBuilder, and a lowering also runs after an earlier node has failed, to
// find all that is wrong with the model. So it reads every attribute before any early return.
#pragma once

#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "runtime/import/onnx/formulas.h"
#include "runtime/import/onnx/model.h"

namespace tenon::onnx {

class Scope;

class NodeContext : public Formulas {
 public:
  // Empty for an input that is left out, and kNoValue for one whose own node has failed.
  using InputList = std::vector<std::optional<ValueId>>;

  // `call` holds the attributes of the function call that the node is part of.
  NodeContext(Scope& scope, const NodeDef& node, InputList inputs, int64_t opset,
              const Attributes& call);

  Scope& scope() { return scope_; }
  int64_t opset() const { return opset_; }

  bool HasInput(int index) const { return index < inputs_.size() && inputs_[index].has_value(); }
  ValueId Input(int index);
  // kNoValue if it is left out.
  ValueId OptionalInput(int index);
  // Also kNoValue for a tensor with no elements, which is how some files leave one out.
  ValueId NonEmptyInput(int index);
  ValueIds InputsFrom(int first);
  // A list that older opsets give as the attribute `name`, and newer ones as that input.
  ValueId OptionalList(int index, const std::string& name);

  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool WantsOutput(int index) const {
    return index < output_count() && !node_.outputs[index].empty();
  }

  // Null if the node has no such attribute.
  const Attribute* Find(const std::string& name);
  // T is one of Attribute's alternatives.
  template <typename T>
  std::optional<T> Optional(const std::string& name) {
    const Attribute* attribute = Find(name);
    if (attribute == nullptr) return std::nullopt;
    if (const T* value = std::get_if<T>(attribute)) return *value;
    RefuseAttribute(name, *attribute);
    return std::nullopt;
  }
  template <typename T>
  T Required(const std::string& name) {
    if (Find(name) == nullptr) Refuse(Invalid("attribute ", Quoted(name), " is missing"));
    return Optional<T>(name).value_or(T{});
  }
  int64_t Int(const std::string& name, int64_t fallback);
  bool Flag(const std::string& name, bool fallback = false) { return Int(name, fallback) != 0; }
  float Float(const std::string& name, float fallback);
  // Empty if absent.
  std::vector<int64_t> Ints(const std::string& name);
  // An element type, where 0 counts as absent.
  DataType Type(const std::string& name, DataType fallback);
  // The meaning of a string attribute. Without a fallback, the first choice is the default.
  template <typename T>
  using Choices = std::initializer_list<std::pair<const char*, T>>;
  template <typename T>
  T Choice(const std::string& name, Choices<T> choices) {
    return Choice<T>(name, choices.begin()->first, choices);
  }
  template <typename T>
  T Choice(const std::string& name, const char* fallback, Choices<T> choices) {
    const std::string word = Optional<std::string>(name).value_or(fallback);
    for (const auto& [known, meaning] : choices) {
      if (word == known) return meaning;
    }
    Refuse(Unsupported("unsupported ", name, " ", Quoted(word)));
    return choices.begin()->second;
  }
  // Attributes that have no bearing on the result.
  void Accept(std::initializer_list<const char*> names);

  // Records a fault that the node would have with any inputs.
  void Refuse(const absl::Status& status);
  // Refuses each input and attribute that has not been read.
  void RefuseUnread();
  bool refused() const { return refused_; }

 private:
  void RefuseAttribute(const std::string& name, const Attribute& attribute);

  Scope& scope_;
  const NodeDef& node_;
  const InputList inputs_;
  const int64_t opset_;
  const Attributes& call_;
  int inputs_read_ = 0;
  std::set<std::string> attributes_read_;
  bool refused_ = false;
};

}  // namespace tenon::onnx
