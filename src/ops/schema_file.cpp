// Schemas written as JSON.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "ops/json_numbers.h"
#include "ops/registry.h"
#include "ops/shape_rules.h"
#include "types/fail.h"

namespace clew::ops {
namespace {

using nlohmann::json;
using Kind = AttributeSchema::Kind;

/// A misspelt key would otherwise be a silent default.
void allow_keys(const json& object, std::initializer_list<std::string_view> keys) {
  for (const auto& [key, value] : object.get_ref<const json::object_t&>()) {
    if (std::ranges::find(keys, key) == keys.end()) fail("unknown key '{}'", key);
  }
}

Parameter parse_parameter(const json& entry, const json& variables) {
  allow_keys(entry, {"name", "doc", "type", "optional", "variadic", "mixed", "quantized", "cache", "shape"});
  Parameter parameter{.name = entry.at("name"), .doc = entry.value("doc", ""), .is_cache = entry.value("cache", false)};
  const std::string type = entry.at("type");
  if (variables.contains(type)) {
    parameter.type_variable = type;
    for (const json& allowed : variables[type])
      parameter.allowed.push_back(parse_schema_type(allowed.get<std::string>()));
  } else {
    parameter.allowed = {parse_schema_type(type)};
  }
  if (entry.value("optional", false)) parameter.arity = Parameter::Arity::optional;
  if (entry.value("variadic", false)) parameter.arity = Parameter::Arity::variadic;
  parameter.is_homogeneous = !entry.value("mixed", false);
  for (const json& stored : entry.value("quantized", json::array()))
    parameter.quantized.push_back(parse_schema_type(stored.get<std::string>()));
  if (entry.contains("shape")) {
    const json& rules = entry["shape"];
    (rules.is_array() ? rules : json::array({rules})).get_to(parameter.shape_rules);
  }
  return parameter;
}

AttributeValue parse_default(const json& value, Kind kind) {
  switch (kind) {
    case Kind::integer: return whole_number<int64_t>(value);
    case Kind::real: return value.get<float>();
    case Kind::string: return value.get<std::string>();
    case Kind::integers: return whole_numbers<int64_t>(value);
    case Kind::reals: return value.get<std::vector<float>>();
    case Kind::strings: return value.get<std::vector<std::string>>();
    default: fail("only numbers, strings and lists of them can have defaults");
  }
}

AttributeSchema parse_attribute(const json& entry) {
  static constexpr auto kinds = std::to_array<std::string_view>(
      {"int", "float", "string", "tensor", "type", "ints", "floats", "strings", "tensors"});
  allow_keys(entry, {"name", "doc", "type", "required", "default"});
  const std::string type = entry.at("type");
  const auto* found = std::ranges::find(kinds, type);
  if (found == kinds.end()) fail("unknown attribute type '{}'", type);
  AttributeSchema attribute{entry.at("name"), entry.value("doc", ""), static_cast<Kind>(found - kinds.begin()),
                            entry.value("required", false)};
  if (entry.contains("default")) attribute.default_value = parse_default(entry["default"], attribute.kind);
  return attribute;
}

Schema parse_operator(const json& entry, const json& file) {
  allow_keys(entry,
             {"name", "domain", "version", "doc", "random", "dequantizes", "types", "inputs", "outputs", "attributes"});
  Schema schema{
      .domain = canonical_domain(entry.contains("domain") ? entry["domain"] : file.at("domain")),
      .name = entry.at("name"),
      .doc = entry.value("doc", ""),
      .version = whole_number<int>(entry.value("version", file.value("version", json(1)))),
      .traits = {.is_random = entry.value("random", false), .dequantizes = entry.value("dequantizes", false)}};
  if (schema.version < 1) fail("versions start at 1");
  const json variables = entry.value("types", json::object());
  for (const json& input : entry.at("inputs")) schema.inputs.push_back(parse_parameter(input, variables));
  for (const json& output : entry.at("outputs")) schema.outputs.push_back(parse_parameter(output, variables));
  const auto declares_cache = [](const json& parameter) { return parameter.contains("cache"); };
  if (std::ranges::none_of(entry.at("inputs"), declares_cache) &&
      std::ranges::none_of(entry.at("outputs"), declares_cache)) {
    for (Parameter& input : schema.inputs) input.is_cache = input.name.starts_with("past");
    for (Parameter& output : schema.outputs) output.is_cache = output.name.starts_with("present");
  }
  for (const json& item : entry.value("attributes", json::array())) schema.attributes.push_back(parse_attribute(item));
  std::ranges::sort(schema.attributes, {}, &AttributeSchema::name);
  for (const Parameter& output : schema.outputs) {
    for (const std::string& rule : output.shape_rules) check_shape_rule(rule, schema);
  }
  return schema;
}

}  // namespace

Type parse_schema_type(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const size_t open = text.find('(');
  if (open == std::string_view::npos) {
    if (const auto dtype = dtype_named(text)) return Type::tensor(*dtype);
  } else if (text.ends_with(')')) {
    const std::string_view head = text.substr(0, open);
    const std::string_view inner = text.substr(open + 1, text.size() - open - 2);
    if (head == "tensor") return parse_schema_type(inner);
    if (head == "seq") return Type::sequence(parse_schema_type(inner));
    if (head == "optional") return Type::optional(parse_schema_type(inner));
    if (const size_t comma = inner.find(','); head == "map" && comma != std::string_view::npos) {
      return Type::map(parse_schema_type(inner.substr(0, comma)).dtype(), parse_schema_type(inner.substr(comma + 1)));
    }
  }
  fail("'{}' is neither a type nor a type variable", text);
}

std::vector<Schema> parse_schemas(std::string_view text) {
  std::vector<Schema> schemas;
  std::string place = "the schema file";
  try {
    const json file = json::parse(text);
    allow_keys(file, {"domain", "version", "operators"});
    for (const json& entry : file.at("operators")) {
      place = fmt::format("the schema of '{}'", entry.value("name", "?"));
      schemas.push_back(parse_operator(entry, file));
    }
  } catch (const json::exception& error) {
    fail("in {}: {}", place, error.what());
  } catch (const Error& error) {
    fail("in {}: {}", place, error.what());
  }
  return schemas;
}

}  // namespace clew::ops
