#include "runtime/import/onnx/model.h"

#include <array>
#include <queue>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"

namespace tenon::onnx {
namespace {

// The inputs of `node`, and what its subgraphs capture.
std::vector<absl::string_view> NamesReadBy(const NodeDef& node) {
  std::vector<absl::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const GraphDef>>(&attribute)) {
      names.insert(names.end(), (*graph)->captures.begin(), (*graph)->captures.end());
    }
  }
  std::erase(names, "");
  return names;
}

constexpr int kGivenToGraph = -1;
using Producers = absl::flat_hash_map<absl::string_view, int>;

absl::StatusOr<Producers> FindProducers(const GraphDef& graph) {
  Producers producers;
  const auto define = [&](absl::string_view name, int producer) {
    if (name.empty() || producers.emplace(name, producer).second) return absl::OkStatus();
    return Invalid("the value ", Quoted(name), " is defined twice");
  };
  for (const ValueDef& input : graph.inputs) {
    TENON_RETURN_IF_ERROR(define(input.name, kGivenToGraph));
  }
  for (const auto& [name, tensor] : graph.initializers) producers.emplace(name, kGivenToGraph);
  for (int i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) TENON_RETURN_IF_ERROR(define(name, i));
  }
  return producers;
}

}  // namespace

absl::Status OrderNodes(GraphDef& graph) {
  TENON_ASSIGN_OR_RETURN(const Producers producers, FindProducers(graph));
  std::set<absl::string_view> captures;
  std::vector<std::vector<int>> readers(graph.nodes.size());
  std::vector<int> waiting_for(graph.nodes.size());
  // The earliest goes first, so that a sorted graph keeps its order.
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < graph.nodes.size(); ++i) {
    for (const absl::string_view name : NamesReadBy(graph.nodes[i])) {
      if (const auto producer = producers.find(name); producer == producers.end()) {
        captures.insert(name);
      } else if (producer->second != kGivenToGraph) {
        readers[producer->second].push_back(i);
        ++waiting_for[i];
      }
    }
    if (waiting_for[i] == 0) ready.push(i);
  }
  for (const ValueDef& output : graph.outputs) {
    if (!producers.contains(output.name)) captures.insert(output.name);
  }
  graph.captures = Names(captures.begin(), captures.end());

  std::vector<NodeDef> sorted;
  sorted.reserve(graph.nodes.size());
  while (!ready.empty()) {
    const int next = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[next]));
    for (const int reader : readers[next]) {
      if (--waiting_for[reader] == 0) ready.push(reader);
    }
  }
  for (size_t i = 0; i < waiting_for.size(); ++i) {
    if (waiting_for[i] > 0) {
      return Invalid("the graph has a cycle, so ", Quoted(graph.nodes[i].name), " can never run");
    }
  }
  graph.nodes = std::move(sorted);
  return absl::OkStatus();
}

absl::StatusOr<DataType> ElementType(int64_t code) {
  // clang-format off
  static constexpr std::array kNames = {
      "undefined", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string",
      "bool", "float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16",
      "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4",
      "float4e2m1", "float8e8m0", "uint2", "int2", "float6e2m3", "float6e3m2"};
  // clang-format on
  if (code < 0 || code >= kNames.size()) return Unsupported("unsupported type number ", code);
  if (const std::optional<DataType> type = ParseDataType(kNames[code])) return *type;
  return Unsupported("unsupported type ", kNames[code]);
}

std::string Quoted(absl::string_view name) {
  return absl::StrCat("'", absl::Utf8SafeCHexEscape(name), "'");
}

}  // namespace tenon::onnx
