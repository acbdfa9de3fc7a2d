// What is known about operators: their signatures, attributes and traits.
#pragma once

#include <climits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clew/error.h"
#include "ir/graph.h"

namespace onnx {
class OpSchema;
}

namespace clew::ops {

/// An operator's input or output.
struct Parameter {
  enum class Arity : uint8_t { single, optional, variadic };

  std::string name, doc;
  /// The name of a type variable, such as "T", which parameters may share; empty if the type is spelt out.
  std::string type_variable;
  /// Without shapes, in the schema's order.
  std::vector<Type> allowed;
  /// Types that it may have instead, when it is stored quantized. They do not bind its type variable.
  std::vector<Type> quantized;
  Arity arity = Arity::single;
  /// Of a variadic parameter: whether all its values have one type, and how few there may be.
  bool is_homogeneous = true;
  int min_count = 1;
  /// Whether it is part of what one call hands to the next, as attention's keys and values are.
  bool is_cache = false;
  /// Of an output: rules for its shape, of which the first that applies is used.
  std::vector<std::string> shape_rules;

  bool is_quantized_as(Type type) const;
};

struct AttributeSchema {
  /// The first nine are in the order of `AttributeValue`'s alternatives.
  enum class Kind : uint8_t { integer, real, string, tensor, type, integers, reals, strings, tensors, graph, other };

  std::string name, doc;
  Kind kind = Kind::other;
  bool is_required = false;
  std::optional<AttributeValue> default_value;
};

/// What `traits.h` decides by.
struct Traits {
  /// Whether equal inputs may give different results.
  bool is_random = false;
  /// The position of an input without which they do not.
  std::optional<size_t> random_only_with;
  /// Whether it turns quantized weights into reals, which a model should not store.
  bool dequantizes = false;
};

struct Schema {
  /// Empty for `ai.onnx`.
  std::string domain;
  std::string name, doc;
  /// The opset that introduced this version of the operator.
  int version = 1;
  bool is_deprecated = false;
  bool has_function_body = false;
  Traits traits;
  std::vector<Parameter> inputs, outputs;
  /// Sorted by name.
  std::vector<AttributeSchema> attributes;
  /// libonnx's form of it; null if it came from a schema file.
  const onnx::OpSchema* original = nullptr;
  /// Whether it is Clew's account of an operator that ONNX Runtime defines.
  bool is_borrowed = false;
  /// The first opset at which the operator is no longer like this.
  int superseded_at = INT_MAX;

  const AttributeSchema* attribute(std::string_view name) const;
};

/// The operator as it is at `opset` of its domain, or for 0 its newest version that is not deprecated. Null if there is
/// none. Knows ONNX's operators, the `com.microsoft` ones that Clew declares, and those registered. Schemas never move.
const Schema* find_schema(std::string_view domain, std::string_view op, int opset = 0);
/// Also null for a node that stays at its version because it does not fit Clew's account of an operator of ONNX
/// Runtime. It may be right by a newer one, so it counts as an unknown operator.
const Schema* find_schema(const ir::Node& node);

/// The node's attribute, or else its schema's default; null if there is neither.
const AttributeValue* find_attribute(const ir::Node& node, std::string_view name);

/// The same as a `T`. Throws if it has another type, or if it is missing and there is no `otherwise`.
template <class T>
T attribute(const ir::Node& node, std::string_view name, const std::optional<T>& otherwise = {}) {
  if (const T* given = node.find<T>(name)) return *given;
  if (const T* usual = std::get_if<T>(find_attribute(node, name))) return *usual;
  if (!otherwise) throw Error("the attribute '" + std::string(name) + "' is missing");
  return *otherwise;
}

/// What `find_schema` gives for each operator of a domain, sorted by name, without those that are deprecated at
/// `opset`. For 0, only Scatter and Upsample, which import replaces, are left out.
std::vector<const Schema*> schemas_of(std::string_view domain, int opset = 0);

/// The newest opset of a domain; 0 if the domain is unknown.
int newest_opset(std::string_view domain);

/// Reads a JSON schema file, whose form `docs/files.md` gives.
std::vector<Schema> parse_schemas(std::string_view json);
/// Makes operators known to `find_schema`, inference and export. A version that is known already stays as it is.
void register_schemas(std::vector<Schema> schemas);

}  // namespace clew::ops
