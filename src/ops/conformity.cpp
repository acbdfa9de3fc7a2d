// Whether a node is a valid use of a schema.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "ops/registry.h"
#include "ops/traits.h"
#include "types/lattice.h"

namespace clew::ops {
namespace {

using Arity = Parameter::Arity;

std::string short_name(Type type) { return type.is_tensor() ? type.element().str() : without_shapes(type).str(); }

bool allows(const Parameter& parameter, Type type) {
  const Type plain = without_shapes(type);
  return std::ranges::find(parameter.allowed, plain) != parameter.allowed.end() ||
         std::ranges::any_of(parameter.allowed, [&](Type allowed) { return agree_but_for_shapes(allowed, plain); });
}

std::string count_fault(const std::vector<ir::Value*>& values, const std::vector<Parameter>& parameters,
                        std::string_view role) {
  for (size_t i = parameters.size(); i < values.size(); ++i) {
    if (values[i] && !parameter_at(parameters, i)) return fmt::format("it has at most {} {}s", parameters.size(), role);
  }
  if (!parameters.empty() && parameters.back().arity == Arity::variadic &&
      values.size() + 1 < parameters.size() + parameters.back().min_count) {
    return fmt::format("'{}' needs at least {} {}(s)", parameters.back().name, parameters.back().min_count, role);
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].arity == Arity::single && i >= values.size()) {
      return fmt::format("the {} '{}' is required", role, parameters[i].name);
    }
  }
  return {};
}

/// The first parameter that uses each type variable, with its type.
using Bindings = std::vector<std::pair<const Parameter*, Type>>;

std::string type_fault(const Parameter& parameter, Type type, Bindings& bindings) {
  if (!type || parameter.is_quantized_as(type)) return {};
  if (!allows(parameter, type)) {
    return fmt::format("'{}' cannot be {}; it must be one of {}", parameter.name, short_name(type),
                       fmt::join(parameter.allowed | std::views::transform(short_name), ", "));
  }
  if (parameter.type_variable.empty() || !parameter.is_homogeneous) return {};
  for (const auto& [first, bound] : bindings) {
    if (first->type_variable != parameter.type_variable) continue;
    if (agree_but_for_shapes(bound, type)) return {};
    return fmt::format("{} must have the same type, but are {} and {}",
                       first == &parameter ? fmt::format("all of '{}'", first->name)
                                           : fmt::format("'{}' and '{}'", first->name, parameter.name),
                       short_name(bound), short_name(type));
  }
  bindings.emplace_back(&parameter, type);
  return {};
}

/// An attribute of an operator of ONNX Runtime that Clew's schema leaves out, and the value at which it changes
/// nothing.
struct Idle {
  std::string_view op, attribute;
  /// None if it acts only on inputs that the schema lacks too.
  std::optional<AttributeValue> value;
};

bool is_idle(const Attribute& attribute, const Schema& schema) {
  static const auto& rows = *new std::vector<Idle>{
      {"GroupQueryAttention", "k_norm_epsilon"},
      {"GroupQueryAttention", "q_norm_epsilon"},
      {"GroupQueryAttention", "qk_norm_epsilon"},
      {"MatMulNBits", "weight_prepacked", int64_t{0}},
  };
  return schema.is_borrowed && std::ranges::any_of(rows, [&](const Idle& row) {
           return row.op == schema.name && row.attribute == attribute.name &&
                  (!row.value || *row.value == attribute.value);
         });
}

}  // namespace

bool Parameter::is_quantized_as(Type type) const { return std::ranges::count(quantized, without_shapes(type)) > 0; }

const AttributeSchema* Schema::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &AttributeSchema::name);
  return found == attributes.end() ? nullptr : &*found;
}

const Parameter* parameter_at(const std::vector<Parameter>& parameters, size_t i) {
  if (i < parameters.size()) return &parameters[i];
  return !parameters.empty() && parameters.back().arity == Arity::variadic ? &parameters.back() : nullptr;
}

std::string signature_fault(const ir::Node& node, const Schema& schema, bool check_outputs) {
  std::string fault = count_fault(node.inputs, schema.inputs, "input");
  const bool is_only_for_effects = node.outputs.empty() && has_effect(node);
  if (fault.empty() && !is_only_for_effects) fault = count_fault(node.outputs, schema.outputs, "output");
  Bindings bindings;
  for (size_t i = 0; i < node.inputs.size() && fault.empty(); ++i) {
    const Parameter* parameter = parameter_at(schema.inputs, i);
    if (node.inputs[i]) {
      fault = type_fault(*parameter, node.inputs[i]->type, bindings);
    } else if (parameter && parameter->arity != Arity::optional) {
      fault = fmt::format("the input '{}' is required", parameter->name);
    }
  }
  for (size_t i = 0; check_outputs && i < node.outputs.size() && fault.empty(); ++i) {
    if (node.outputs[i]) fault = type_fault(*parameter_at(schema.outputs, i), node.outputs[i]->type, bindings);
  }
  return fault;
}

std::string attribute_fault(const ir::Node& node, const Schema& schema) {
  static constexpr std::array kinds{"an integer",
                                    "a real",
                                    "a string",
                                    "a tensor",
                                    "a type",
                                    "a list of integers",
                                    "a list of reals",
                                    "a list of strings",
                                    "a list of tensors",
                                    "a graph",
                                    "of a kind that Clew lacks"};
  const auto check = [&](const std::string& name, size_t kind) -> std::string {
    const AttributeSchema* declared = schema.attribute(name);
    // A schema file may be older than the runtime that implements its operators.
    if (!declared) return schema.original ? fmt::format("it has no attribute '{}'", name) : "";
    const auto wanted = static_cast<size_t>(declared->kind);
    return wanted == kind ? "" : fmt::format("the attribute '{}' must be {}, not {}", name, kinds[wanted], kinds[kind]);
  };
  for (const Attribute& attribute : node.attributes) {
    if (auto fault = check(attribute.name, attribute.value.index()); !fault.empty()) return fault;
  }
  for (const ir::Region& region : node.regions) {
    if (auto fault = check(region.name, static_cast<size_t>(AttributeSchema::Kind::graph)); !fault.empty())
      return fault;
  }
  for (const AttributeSchema& declared : schema.attributes) {
    if (declared.is_required && !node.attribute(declared.name) &&
        std::ranges::find(node.regions, declared.name, &ir::Region::name) == node.regions.end()) {
      return fmt::format("the attribute '{}' is required", declared.name);
    }
  }
  return {};
}

bool has_undeclared_attribute(const ir::Node& node, const Schema& schema) {
  const auto is_declared = [&](const auto& each) { return schema.attribute(each.name) != nullptr; };
  const auto is_harmless = [&](const Attribute& each) { return is_declared(each) || is_idle(each, schema); };
  return !std::ranges::all_of(node.attributes, is_harmless) || !std::ranges::all_of(node.regions, is_declared);
}

bool fits(const ir::Node& node, const Schema& schema) {
  return !has_undeclared_attribute(node, schema) && signature_fault(node, schema, false).empty() &&
         attribute_fault(node, schema).empty();
}

}  // namespace clew::ops
