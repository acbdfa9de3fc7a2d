// What the files that deal with operators share.
#pragma once

#include <algorithm>
#include <ranges>
#include <string>
#include <string_view>

#include "ops/schema.h"

namespace clew::ops {

inline constexpr std::string_view ml_domain = "ai.onnx.ml";

/// Models may spell the default domain either way.
inline std::string canonical_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }
inline std::string_view domain_name(std::string_view domain) { return domain.empty() ? "ai.onnx" : domain; }

/// Of a list in a table, which has spaces between.
inline auto words_of(std::string_view list) {
  return list | std::views::split(' ') |
         std::views::transform([](auto word) { return std::string_view(word.begin(), word.end()); });
}
inline bool lists(std::string_view list, std::string_view word) { return std::ranges::count(words_of(list), word) > 0; }

/// Completes one of libonnx's schemas with what a schema file would say.
void add_standard_traits(Schema& schema);

/// From a schema's spelling, such as `seq(tensor(float))`. A bare element type also means a tensor.
Type parse_schema_type(std::string_view text);

/// The parameter that the i-th input or output falls under; null if there is none.
const Parameter* parameter_at(const std::vector<Parameter>& parameters, size_t i);

/// Why the node's inputs break the schema, and with `check_outputs` its outputs' types; empty if they do not.
std::string signature_fault(const ir::Node& node, const Schema& schema, bool check_outputs);

/// Why the node's attributes and regions break the schema; empty if they do not.
std::string attribute_fault(const ir::Node& node, const Schema& schema);

/// Whether the node has an attribute or region that may matter, and that the schema lacks.
bool has_undeclared_attribute(const ir::Node& node, const Schema& schema);

/// Whether the schema accounts for all of the node, and the node for all that the schema needs.
bool fits(const ir::Node& node, const Schema& schema);

/// Gives each attribute that is a choice its standard spelling. Returns why one is none of the operator's choices, or
/// nothing.
std::string settle_choices(ir::Node& node, const Schema& schema);

/// Why a node that fits its schema cannot be shown to libonnx's inference; empty if it can.
std::string precondition_fault(const ir::Node& node, const Schema& schema);

}  // namespace clew::ops
