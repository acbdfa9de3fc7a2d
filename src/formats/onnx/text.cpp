// libonnx has a printer, but it rounds reals to six digits and leaves out the elements of most types.
#include "formats/onnx/text.h"

#include <fmt/ranges.h>

#include <ranges>

#include "ops/libonnx/protos.h"
#include "types/fail.h"

namespace clew::formats {
namespace {

std::string literal(const std::string& text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '\0') fail("ONNX's text syntax cannot hold the string {:?}", text);
    if (c == '"' || c == '\\') result += '\\';
    result += c;
  }
  return result + '"';
}

std::string identifier(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  // The parser would take these for a type or a number.
  const bool is_word = dtype_named(name) || name == "seq" || name == "map" || name == "optional" ||
                       name == "sparse_tensor" || name == "inf" || name == "infinity" || name == "nan";
  const bool is_bare = !name.empty() && !std::isdigit(static_cast<unsigned char>(name[0])) && !is_word &&
                       std::ranges::all_of(name, is_plain);
  return is_bare ? name : literal(name);
}

template <class Items, class Spell>
std::string listed(const Items& items, const Spell& spell, std::string_view separator = ", ") {
  std::vector<std::string> texts;
  for (const auto& item : items) texts.push_back(spell(item));
  return fmt::to_string(fmt::join(texts, separator));
}

/// The shortest digits that read back as the same number, and never as an integer.
template <class Real>
std::string real(Real value) {
  const std::string text = fmt::to_string(value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string type_text(Type type) {
  switch (type.kind()) {
    case Type::Kind::sequence: return "seq(" + type_text(type.element()) + ')';
    case Type::Kind::optional: return "optional(" + type_text(type.element()) + ')';
    case Type::Kind::map: return fmt::format("map({}, {})", name_of(type.key()), type_text(type.element()));
    default: break;
  }
  // Here a scalar has no brackets, and empty ones mean any rank.
  if (type.has_rank() && type.dims().empty()) return std::string(name_of(type.dtype()));
  return fmt::format(
      "{}[{}]", name_of(type.dtype()),
      listed(
          type.dims(),
          [](const Dim& dim) {
            return dim.is_fixed() ? std::to_string(dim.size) : dim.name.empty() ? "?" : identifier(dim.name);
          },
          ","));
}

template <class T, class Spell>
std::string elements_as(const Array& array, const Spell& spell) {
  return listed(std::span(static_cast<const T*>(array.data()), array.bytes() / sizeof(T)), spell);
}

/// Narrow reals are written as their bits, and packed elements as their bytes.
std::string elements(const Array& array) {
  const auto integer = [](auto value) { return std::to_string(value); };
  const DType dtype = array.dtype();
  if (dtype == DType::string) return elements_as<std::string>(array, literal);
  if (dtype == DType::float32 || dtype == DType::complex64) return elements_as<float>(array, real<float>);
  if (dtype == DType::float64 || dtype == DType::complex128) return elements_as<double>(array, real<double>);
  if (dtype == DType::uint64) return elements_as<uint64_t>(array, integer);
  if (is_integer(dtype) && bits_of(dtype) >= 8) {
    return listed(std::views::iota(int64_t{0}, array.size()), [&](int64_t i) { return integer(array.integer_at(i)); });
  }
  return bits_of(dtype) == 16 ? elements_as<uint16_t>(array, integer) : elements_as<uint8_t>(array, integer);
}

std::string tensor_text(const onnx::TensorProto& tensor, const std::string& label = " ") {
  const Array array = ops::from_proto(tensor);
  return fmt::format("{}{}{{{}}}", type_text(array.type()), label, elements(array));
}

std::string declaration(const onnx::ValueInfoProto& info) {
  return (info.has_type() ? type_text(ops::from_proto(info.type())) + ' ' : "") + identifier(info.name());
}

std::string graph_text(const onnx::GraphProto& graph, const std::string& indent);

std::string attribute_text(const onnx::AttributeProto& attribute, const std::string& indent) {
  using Proto = onnx::AttributeProto;
  const std::string& name = attribute.name();
  switch (attribute.type()) {
    case Proto::INT: return fmt::format("{} = {}", name, attribute.i());
    case Proto::FLOAT: return fmt::format("{}: float = {}", name, real(attribute.f()));
    case Proto::STRING: return fmt::format("{} = {}", name, literal(attribute.s()));
    case Proto::TENSOR: return fmt::format("{} = {}", name, tensor_text(attribute.t()));
    case Proto::GRAPH: return fmt::format("{}: graph = {}", name, graph_text(attribute.g(), indent));
    case Proto::TYPE_PROTO: return fmt::format("{}: type_proto = {}", name, type_text(ops::from_proto(attribute.tp())));
    case Proto::INTS: return fmt::format("{}: ints = [{}]", name, fmt::join(attribute.ints(), ", "));
    case Proto::FLOATS: return fmt::format("{}: floats = [{}]", name, listed(attribute.floats(), real<float>));
    case Proto::STRINGS: return fmt::format("{}: strings = [{}]", name, listed(attribute.strings(), literal));
    default:
      return fmt::format("{}: tensors = [{}]", name,
                         listed(attribute.tensors(), [](const auto& tensor) { return tensor_text(tensor); }));
  }
}

std::string nodes_text(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, const std::string& outer) {
  const std::string indent = outer + "  ";
  std::string text = "{\n";
  for (const onnx::NodeProto& node : nodes) {
    text += indent;
    if (node.has_name()) text += '[' + identifier(node.name()) + "] ";
    text += fmt::format("{} = {}{}{}({})", listed(node.output(), identifier), node.domain(),
                        node.domain().empty() ? "" : ".", node.op_type(), listed(node.input(), identifier));
    const auto spell = [&](const auto& attribute) { return attribute_text(attribute, indent); };
    if (!node.attribute().empty()) text += " <" + listed(node.attribute(), spell) + '>';
    text += '\n';
  }
  return text + outer + '}';
}

std::string graph_text(const onnx::GraphProto& graph, const std::string& indent) {
  std::string text = fmt::format("{} ({}) => ({}) ", identifier(graph.name()), listed(graph.input(), declaration),
                                 listed(graph.output(), declaration));
  std::vector<std::string> values;
  for (const auto& tensor : graph.initializer())
    values.push_back(tensor_text(tensor, ' ' + identifier(tensor.name()) + " = "));
  for (const auto& info : graph.value_info()) {
    if (info.has_type()) values.push_back(declaration(info));
  }
  if (!values.empty()) text += fmt::format("<\n{0}  {1}\n{0}> ", indent, fmt::join(values, ",\n  " + indent));
  return text + nodes_text(graph.node(), indent);
}

std::string opsets_text(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& opsets) {
  return listed(opsets,
                [](const auto& opset) { return fmt::format("{}: {}", literal(opset.domain()), opset.version()); });
}

std::string doc_text(const auto& proto) {
  return proto.has_doc_string() ? ", doc_string: " + literal(proto.doc_string()) : "";
}

}  // namespace

std::string to_text(const onnx::ModelProto& model) {
  std::string text =
      fmt::format("<ir_version: {}, opset_import: [{}]", model.ir_version(), opsets_text(model.opset_import()));
  text += doc_text(model);
  if (!model.metadata_props().empty()) {
    const auto spell = [](const auto& entry) { return literal(entry.key()) + ": " + literal(entry.value()); };
    text += ", metadata_props: [" + listed(model.metadata_props(), spell) + ']';
  }
  text += ">\n" + graph_text(model.graph(), "") + '\n';
  for (const onnx::FunctionProto& function : model.functions()) {
    text += fmt::format("\n<domain: {}, opset_import: [{}]{}>\n{} ({}) => ({}) {}\n", literal(function.domain()),
                        opsets_text(function.opset_import()), doc_text(function), identifier(function.name()),
                        listed(function.input(), identifier), listed(function.output(), identifier),
                        nodes_text(function.node(), ""));
  }
  return text;
}

}  // namespace clew::formats
