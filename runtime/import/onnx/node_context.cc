#include "runtime/import/onnx/node_context.h"

#include <algorithm>

#include "runtime/import/onnx/scope.h"

namespace tenon::onnx {

NodeContext::NodeContext(Scope& scope, const NodeDef& node, InputList inputs, int64_t opset,
                         const Attributes& call)
    : Formulas(scope.builder()),
      scope_(scope),
      node_(node),
      inputs_(std::move(inputs)),
      opset_(opset),
      call_(call) {}

ValueId NodeContext::Input(int index) {
  if (!HasInput(index)) Refuse(Invalid("input ", index, " is missing"));
  return OptionalInput(index);
}

ValueId NodeContext::OptionalInput(int index) {
  inputs_read_ = std::max(inputs_read_, index + 1);
  return HasInput(index) ? *inputs_[index] : kNoValue;
}

ValueId NodeContext::NonEmptyInput(int index) {
  const ValueId value = OptionalInput(index);
  return Product(fact(value).shape) == 0 ? kNoValue : value;
}

ValueIds NodeContext::InputsFrom(int first) {
  ValueIds values;
  for (int i = first; i < inputs_.size(); ++i) values.push_back(OptionalInput(i));
  return values;
}

ValueId NodeContext::OptionalList(int index, const std::string& name) {
  const auto list = Optional<std::vector<int64_t>>(name);
  if (!list) return OptionalInput(index);
  return list->empty() ? kNoValue : List(*list);
}

const Attribute* NodeContext::Find(const std::string& name) {
  attributes_read_.insert(name);
  const auto own = node_.attributes.find(name);
  if (own == node_.attributes.end()) return nullptr;
  const auto* reference = std::get_if<AttributeReference>(&own->second);
  if (reference == nullptr) return &own->second;
  const auto passed = call_.find(reference->name);
  return passed == call_.end() ? nullptr : &passed->second;
}

int64_t NodeContext::Int(const std::string& name, int64_t fallback) {
  return Optional<int64_t>(name).value_or(fallback);
}

float NodeContext::Float(const std::string& name, float fallback) {
  return Optional<float>(name).value_or(fallback);
}

std::vector<int64_t> NodeContext::Ints(const std::string& name) {
  return Optional<std::vector<int64_t>>(name).value_or(std::vector<int64_t>{});
}

DataType NodeContext::Type(const std::string& name, DataType fallback) {
  const int64_t code = Int(name, 0);
  if (code == 0) return fallback;
  const absl::StatusOr<DataType> named = ElementType(code);
  if (!named.ok()) Refuse(named.status());
  return named.value_or(fallback);
}

void NodeContext::Accept(std::initializer_list<const char*> names) {
  attributes_read_.insert(names.begin(), names.end());
}

void NodeContext::Refuse(const absl::Status& status) {
  scope_.problems().Add(node_.QualifiedOp(), node_.name, status);
  builder().Fail(status);
  refused_ = true;
}

void NodeContext::RefuseUnread() {
  for (const auto& [name, attribute] : node_.attributes) {
    if (!attributes_read_.contains(name)) {
      Refuse(Unsupported("unsupported attribute ", Quoted(name)));
    }
  }
  for (size_t i = inputs_read_; i < inputs_.size() && builder().status().ok(); ++i) {
    if (inputs_[i]) Refuse(Unsupported("unsupported input ", i));
  }
}

void NodeContext::RefuseAttribute(const std::string& name, const Attribute& attribute) {
  const auto* error = std::get_if<absl::Status>(&attribute);
  Refuse(Within(error != nullptr ? *error : Invalid("its value is of the wrong kind"), "attribute ",
                Quoted(name)));
}

}  // namespace tenon::onnx
