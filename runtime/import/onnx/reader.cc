// From a file's bytes to a ModelDef.
#include <algorithm>
#include <climits>

#include "absl/strings/numbers.h"
#include "runtime/import/onnx/external_data.h"
#include "runtime/import/onnx/model.h"
#include "runtime/import/onnx/schema.pb.h"
#include "runtime/import/onnx/split_message.h"
#include "runtime/tensor/elements.h"

namespace tenon::onnx {
namespace {

std::string PlainDomain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

template <typename T>
std::vector<T> ListOf(const auto& field) {
  return {field.begin(), field.end()};
}

Opsets ReadOpsets(const google::protobuf::RepeatedPtrField<schema::Opset>& protos) {
  Opsets opsets;
  for (const schema::Opset& proto : protos) opsets[PlainDomain(proto.domain())] = proto.version();
  return opsets;
}

absl::StatusOr<Fact> ReadType(const schema::Type& type) {
  if (type.has_sequence()) return Unsupported("unsupported type sequence");
  if (type.has_map()) return Unsupported("unsupported type map");
  if (type.has_opaque()) return Unsupported("unsupported type opaque");
  if (type.has_sparse()) return Unsupported("unsupported type sparse tensor");
  if (type.has_maybe()) return Unsupported("unsupported type optional");
  if (type.dense().element() == 0) return Invalid("its type is not declared");
  TENON_ASSIGN_OR_RETURN(const DataType element, ElementType(type.dense().element()));
  Fact fact = {.type = element, .has_rank = type.dense().has_shape()};
  // Exporters write a dynamic dimension as a name, as nothing, as -1 or as 0.
  for (const schema::Type::Dimension& dim : type.dense().shape().dims()) {
    fact.shape.push_back(dim.size() > 0 ? Dim(dim.size()) : Dim());
  }
  return fact;
}

template <typename T>
absl::StatusOr<OwnedTensor> CopyField(const TensorInfo& info,
                                      const google::protobuf::RepeatedField<T>& field) {
  return OwnedTensor::CopyOf(info, std::as_bytes(std::span(field.data(), field.size())));
}

template <typename T>
absl::StatusOr<OwnedTensor> NarrowField(const TensorInfo& info,
                                        const google::protobuf::RepeatedField<T>& field) {
  TENON_RETURN_IF_ERROR(CheckByteSize(info, field.size() * SizeOf(info.type)));
  const DataType bits = IsFloat(info.type) ? DataType::kUint16 : info.type;
  TENON_ASSIGN_OR_RETURN(const OwnedTensor tensor, OwnedTensor::Allocate({info.shape, bits}));
  StoreIntegers(ListOf<int64_t>(field), tensor);
  return OwnedTensor::Create(info, tensor.buffer());
}

absl::StatusOr<OwnedTensor> ReadInlineTensor(const TensorInfo& info, const schema::Tensor& proto) {
  if (!proto.raw().empty()) return OwnedTensor::CopyOf(info, std::as_bytes(std::span(proto.raw())));
  switch (info.type) {
    case DataType::kFloat32:
      return CopyField(info, proto.floats());
    case DataType::kFloat64:
      return CopyField(info, proto.doubles());
    case DataType::kInt64:
      return CopyField(info, proto.int64s());
    case DataType::kUint32:
    case DataType::kUint64:
      return NarrowField(info, proto.uint64s());
    default:
      return NarrowField(info, proto.int32s());
  }
}

// Empties each tensor of the messages as it goes, so that weights are not held twice.
class Reader {
 public:
  explicit Reader(ExternalData& external_data) : external_data_(external_data) {}

  absl::StatusOr<GraphDef> TakeGraph(schema::Graph& proto,
                                     const std::vector<absl::string_view>& more_initializers = {}) {
    GraphDef graph;
    for (const schema::Value& value : proto.inputs()) {
      graph.inputs.push_back({value.name(), ReadType(value.type())});
    }
    for (const schema::Value& value : proto.outputs()) {
      graph.outputs.push_back({value.name(), ReadType(value.type())});
    }
    const auto take = [&](schema::Tensor& tensor) {
      absl::StatusOr<OwnedTensor>& initializer = graph.initializers[tensor.name()];
      initializer = TakeTensor(tensor);
    };
    std::ranges::for_each(*proto.mutable_initializers(), take);
    for (const absl::string_view bytes : more_initializers) {
      schema::Tensor tensor;
      if (!tensor.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
        return Invalid("the model is damaged: an initializer cannot be read");
      }
      take(tensor);
    }
    for (const schema::SparseTensor& tensor : proto.sparse_initializers()) {
      graph.initializers[tensor.values().name()] = Unsupported("unsupported type sparse tensor");
    }
    TENON_RETURN_IF_ERROR(TakeNodes(*proto.mutable_nodes(), graph));
    return graph;
  }

  const ExternalData& external_data() const { return external_data_; }

  absl::StatusOr<FunctionDef> TakeFunction(schema::Function& proto) {
    FunctionDef function = {.opsets = ReadOpsets(proto.opsets()),
                            .attribute_names = ListOf<std::string>(proto.attribute_names())};
    for (const std::string& name : proto.inputs()) function.body.inputs.push_back({name, Fact{}});
    for (const std::string& name : proto.outputs()) function.body.outputs.push_back({name, Fact{}});
    for (schema::Attribute& attribute : *proto.mutable_attribute_defaults()) {
      function.attribute_names.push_back(attribute.name());
      function.attribute_defaults[attribute.name()] = TakeAttribute(attribute);
    }
    TENON_RETURN_IF_ERROR(TakeNodes(*proto.mutable_nodes(), function.body));
    return function;
  }

 private:
  absl::Status TakeNodes(google::protobuf::RepeatedPtrField<schema::Node>& protos,
                         GraphDef& graph) {
    for (schema::Node& proto : protos) {
      NodeDef node = {proto.name(),
                      PlainDomain(proto.domain()),
                      proto.op(),
                      proto.overload(),
                      ListOf<std::string>(proto.inputs()),
                      ListOf<std::string>(proto.outputs())};
      if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0];
      for (schema::Attribute& attribute : *proto.mutable_attributes()) {
        const auto [entry, is_new] =
            node.attributes.emplace(attribute.name(), TakeAttribute(attribute));
        if (!is_new) entry->second = Invalid("it is given twice");
      }
      graph.nodes.push_back(std::move(node));
    }
    return OrderNodes(graph);
  }

  Attribute TakeAttribute(schema::Attribute& proto) {
    enum Kind { kReal = 1, kInteger, kText, kTensor, kGraph, kReals, kIntegers, kTexts };
    if (!proto.reference().empty()) return AttributeReference{proto.reference()};
    switch (proto.kind()) {
      case kReal:
        return proto.real();
      case kInteger:
        return int64_t{proto.integer()};
      case kText:
        return proto.text();
      case kTensor: {
        absl::StatusOr<OwnedTensor> tensor = TakeTensor(*proto.mutable_tensor());
        if (!tensor.ok()) return tensor.status();
        return *std::move(tensor);
      }
      case kGraph: {
        absl::StatusOr<GraphDef> graph = TakeGraph(*proto.mutable_graph());
        if (!graph.ok()) return graph.status();
        return std::make_shared<const GraphDef>(*std::move(graph));
      }
      case kReals:
        return ListOf<float>(proto.reals());
      case kIntegers:
        return ListOf<int64_t>(proto.integers());
      case kTexts:
        return ListOf<std::string>(proto.texts());
      default:
        return Unsupported("unsupported kind of attribute, number ", proto.kind());
    }
  }

  absl::StatusOr<OwnedTensor> TakeTensor(schema::Tensor& source) {
    schema::Tensor proto;
    proto.Swap(&source);
    TENON_ASSIGN_OR_RETURN(const DataType type, ElementType(proto.type()));
    const TensorInfo info = {TensorShape(proto.dims().begin(), proto.dims().end()), type};
    return proto.is_external() ? ReadExternalTensor(info, proto) : ReadInlineTensor(info, proto);
  }

  absl::StatusOr<OwnedTensor> ReadExternalTensor(const TensorInfo& info,
                                                 const schema::Tensor& proto) {
    TENON_ASSIGN_OR_RETURN(uint64_t length, ByteSize(info.type, info.shape));
    uint64_t offset = 0;
    std::string location;
    for (const schema::Tensor::Setting& setting : proto.external_settings()) {
      if (setting.key() == "location") location = setting.value();
      if ((setting.key() == "offset" && !absl::SimpleAtoi(setting.value(), &offset)) ||
          (setting.key() == "length" && !absl::SimpleAtoi(setting.value(), &length))) {
        return Invalid("the ", setting.key(), " of external data is ", Quoted(setting.value()));
      }
    }
    TENON_RETURN_IF_ERROR(CheckByteSize(info, length));
    TENON_ASSIGN_OR_RETURN(Buffer bytes, Within(external_data_.Read(location, offset, length),
                                                "external data ", Quoted(location)));
    return OwnedTensor::Create(info, std::move(bytes));
  }

  ExternalData& external_data_;
};

absl::Status ExplainUnreadable(absl::string_view file) {
  if (file.size() > 8 && file.substr(4, 4) == "ORTM") {
    return Unsupported("this is ONNX Runtime's private .ort format; use the plain export");
  }
  if (file.size() > INT_MAX) return Invalid("an ONNX file over 2 GiB must use external data");
  // The parser's recursion limit is what bounds the nesting.
  return Invalid("not an ONNX model: it is of another format, is damaged or cut short, or nests ",
                 "subgraphs about 30 deep or more");
}

}  // namespace

absl::StatusOr<ModelDef> ReadModel(Buffer file, ExternalData& external_data) {
  schema::Model proto;
  const absl::string_view bytes(file.as<char>(), file.size());
  std::vector<absl::string_view> graph_parts;
  std::vector<absl::string_view> initializers;
  const auto merge_graph = [&](absl::string_view part) {
    return MergeAllBut(schema::Graph::kInitializersFieldNumber, part, *proto.mutable_graph(),
                       initializers);
  };
  if (bytes.size() > INT_MAX ||
      !MergeAllBut(schema::Model::kGraphFieldNumber, bytes, proto, graph_parts) ||
      graph_parts.empty() || !std::ranges::all_of(graph_parts, merge_graph)) {
    return ExplainUnreadable(bytes);
  }
  Reader reader(external_data);
  ModelDef model = {.opsets = ReadOpsets(proto.opsets())};
  TENON_ASSIGN_OR_RETURN(model.graph, reader.TakeGraph(*proto.mutable_graph(), initializers));
  file = {};  // No earlier: the initializers are views of it.
  // Older exporters list every weight as an input too.
  std::erase_if(model.graph.inputs, [&](const ValueDef& input) {
    return model.graph.initializers.contains(input.name);
  });
  for (schema::Function& function : *proto.mutable_functions()) {
    TENON_ASSIGN_OR_RETURN(
        (model.functions[{PlainDomain(function.domain()), function.name(), function.overload()}]),
        Within(reader.TakeFunction(function), "function ", Quoted(function.name())));
  }
  const std::set<std::string>& locations = reader.external_data().locations();
  model.external_files.assign(locations.begin(), locations.end());
  return model;
}

}  // namespace tenon::onnx
