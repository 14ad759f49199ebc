// An ONNX file as plain structs, so that nothing but its reader sees Protocol Buffers. A tensor or
// type that cannot be used is kept as its error, which counts only if the model needs it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/graph/fact.h"

namespace tenon::onnx {

class ExternalData;
struct GraphDef;
using Names = std::vector<std::string>;

// In a function's body, stands for an attribute of the call.
struct AttributeReference {
  std::string name;
};

using Attribute = std::variant<absl::Status, int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, Names, OwnedTensor,
                               std::shared_ptr<const GraphDef>, AttributeReference>;
using Attributes = std::map<std::string, Attribute>;

struct NodeDef {
  std::string name;
  std::string domain;  // Empty for ONNX's own.
  std::string op;
  std::string overload;
  // An empty name marks one that is left out.
  Names inputs;
  Names outputs;
  Attributes attributes;

  // "Conv", "com.microsoft.QGemm"
  std::string QualifiedOp() const { return domain.empty() ? op : absl::StrCat(domain, ".", op); }
};

// An input or output as the file declares it.
struct ValueDef {
  std::string name;
  absl::StatusOr<Fact> fact;
};

struct GraphDef {
  std::vector<ValueDef> inputs;
  std::vector<ValueDef> outputs;
  std::map<std::string, absl::StatusOr<OwnedTensor>> initializers;
  std::vector<NodeDef> nodes;  // In an order that they can run in.
  Names captures;              // What it reads, at any depth, and does not define.
};

// Versions by domain.
using Opsets = std::map<std::string, int64_t>;

struct FunctionDef {
  GraphDef body;
  Opsets opsets;
  Names attribute_names;
  Attributes attribute_defaults;
};

struct ModelDef {
  GraphDef graph;
  Opsets opsets;
  // By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, FunctionDef> functions;
  std::vector<std::string> external_files;
};

absl::StatusOr<ModelDef> ReadModel(Buffer file, ExternalData& external_data);

// Sorts the nodes and finds the captures, once the subgraphs have theirs. Refuses a cycle, and a
// name that is defined twice.
absl::Status OrderNodes(GraphDef& graph);

// The type with ONNX's number `code`. An error names it.
absl::StatusOr<DataType> ElementType(int64_t code);

// A name from the file, quoted and safe to print.
std::string Quoted(absl::string_view name);

}  // namespace tenon::onnx
