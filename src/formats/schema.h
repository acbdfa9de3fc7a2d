// What is known about operators: their signatures, the types of their results and their definitions as functions.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace clew::formats {

/// An operator's input or output.
struct Parameter {
  enum class Arity : uint8_t { single, optional, variadic };

  std::string name, doc;
  /// The name of a type variable, such as "T", which parameters may share; empty if the type is spelt out.
  std::string type_variable;
  /// Without shapes, in the schema's order.
  std::vector<Type> allowed;
  Arity arity = Arity::single;
  /// Of a variadic parameter: whether all its values have one type, and how few there may be.
  bool is_homogeneous = true;
  int min_count = 1;
  /// Of an output in a schema file: rules for its shape, of which the first that applies is used.
  std::vector<std::string> shape_rules;
};

struct AttributeSchema {
  /// The first nine are in the order of `AttributeValue`'s alternatives.
  enum class Kind : uint8_t { integer, real, string, tensor, type, integers, reals, strings, tensors, graph, other };

  std::string name, doc;
  Kind kind = Kind::other;
  bool is_required = false;
  std::optional<AttributeValue> default_value;
};

struct Schema {
  /// Empty for `ai.onnx`.
  std::string domain;
  std::string name, doc;
  /// The opset that introduced this version of the operator.
  int version = 1;
  bool is_deprecated = false;
  bool has_function_body = false;
  /// Whether equal inputs may give different results.
  bool is_random = false;
  std::vector<Parameter> inputs, outputs;
  /// Sorted by name.
  std::vector<AttributeSchema> attributes;

  const AttributeSchema* attribute(std::string_view name) const;
};

/// The operator as it is at `opset` of its domain, or for 0 its newest version that is not deprecated. Null if there is
/// none. Knows ONNX's operators, the `com.microsoft` ones that Clew declares, and those registered. Schemas never move.
const Schema* find_schema(std::string_view domain, std::string_view op, int opset = 0);
/// Also null for a node that stays at its version because it does not fit Clew's account of an operator of ONNX
/// Runtime. It may be right by a newer one, so it counts as an unknown operator.
const Schema* find_schema(const ir::Node& node);

/// What `find_schema` gives for each operator of a domain, sorted by name, without those that are deprecated at
/// `opset`. For 0, only Scatter and Upsample, which import replaces, are left out.
std::vector<const Schema*> schemas_of(std::string_view domain, int opset = 0);

/// The newest opset of a domain; 0 if the domain is unknown.
int newest_opset(std::string_view domain);

/// Reads a JSON schema file, whose form `docs/files.md` gives.
std::vector<Schema> parse_schemas(std::string_view json);
std::vector<Schema> read_schemas(const std::filesystem::path& path);
/// Makes operators known to `find_schema`, inference and export. A version that is known already stays as it is.
void register_schemas(std::vector<Schema> schemas);

/// Sets the types of the node's outputs from its inputs' types and constants. Throws `Error` with the operator, the
/// rule and the types received. The outputs of an unknown operator keep the types they have. Regions must be typed
/// already; a body is inferred again if its inputs turn out more general, as when a Loop's state grows. Choices get
/// their standard spelling, and a node of ONNX Runtime's with an attribute that Clew lacks is tied to its version.
void infer(ir::Node& node);

enum class ShapeErrors : uint8_t { report, tolerate };

/// Infers every node again, through regions and function calls. A value's old type fills in where nothing is found.
/// A node whose shapes clash may never run, so by default it only gets outputs of unknown shape.
void infer(ir::Model& model, ShapeErrors shape_errors = ShapeErrors::tolerate);
/// The same for a graph's nodes from `first_node` on, as after a splice. `model` has the functions that they call.
void infer(ir::Graph& graph, size_t first_node, const ir::Model& model, ShapeErrors shape_errors);

/// The node's ONNX function body for its attributes and input types, upgraded and inferred; null if it has none. The
/// graph has one input and output for each of the node's that is present. Its nodes may have function bodies in turn.
std::unique_ptr<ir::Graph> expand(const ir::Node& node);

/// Rewrites each node that has a `version` into nodes at their newest versions with the same meaning, and infers
/// types. Nodes of domains other than `ai.onnx` and `ai.onnx.ml` keep theirs unless they fit the newest schema.
void upgrade(ir::Model& model);
/// Whether a node of this version must be rewritten to mean the same at a later one.
bool needs_upgrade(const Schema& schema);

}  // namespace clew::formats
