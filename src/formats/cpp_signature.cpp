#include "formats/cpp_signature.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "formats/cpp_text.h"
#include "ir/names.h"

namespace clew::formats {
namespace {

using ops::AttributeSchema;
using ops::Parameter;
using ops::Schema;
using Arity = Parameter::Arity;
using Form = CppSignature::Input::Form;

/// What some schemas say only in prose, by operator and type variable.
struct ProseRule {
  std::string_view op, variable, text;
};

/// Result types that follow from an input's.
constexpr ProseRule derived_types[] = {
    {"Optional", "O", "clew::Optional<V>"},
    {"OptionalGetElement", "V", "typename clew::detail::Unwrap<O>::Type"},
    {"DictVectorizer", "T2", "Tensor<typename T1::Mapped>"},
};

/// Defaults of chosen types: an element type, or the type variable of an input.
constexpr ProseRule default_types[] = {
    {"Bernoulli", "T2", "T1"},         {"DequantizeLinear", "T3", "T2"},  {"EyeLike", "T2", "T1"},
    {"RandomNormalLike", "T2", "T1"},  {"RandomUniformLike", "T2", "T1"}, {"QuantizeLinear", "T3", "uint8"},
    {"QuantizeLinear", "T2", "uint8"}, {"SequenceEmpty", "S", "float"},   {"CastMap", "T2", "float"},

};

/// The attributes that name a result's element type.
constexpr std::string_view type_attributes[] = {"to", "dtype", "output_datatype", "output_dtype", "stash_type"};

std::string_view find_rule(std::span<const ProseRule> rules, const Schema& schema, std::string_view variable) {
  if (!schema.domain.empty() && schema.domain != "ai.onnx.ml") return {};
  const auto rule =
      std::ranges::find_if(rules, [&](const ProseRule& r) { return r.op == schema.name && r.variable == variable; });
  return rule == rules.end() ? std::string_view() : rule->text;
}

bool holds_tensors(const Parameter& parameter) { return std::ranges::all_of(parameter.allowed, &Type::is_tensor); }

bool holds_sequences(const Parameter& parameter) {
  return std::ranges::all_of(
      parameter.allowed, [](Type type) { return type.kind() == Type::Kind::sequence && type.element().is_tensor(); });
}

bool allows(const Parameter& parameter, Type type) { return std::ranges::count(parameter.allowed, type) > 0; }

std::vector<std::string> allowed_names(const Parameter& parameter) {
  const bool is_sequence = holds_sequences(parameter), is_whole = !is_sequence && !holds_tensors(parameter);
  std::vector<std::string> names;
  names.reserve(parameter.allowed.size());
  for (const Type& type : parameter.allowed) {
    names.push_back(is_whole ? cpp_type(type) : cpp_type((is_sequence ? type.element() : type).dtype()));
  }
  return names;
}

/// The element type that a host literal takes where several are allowed.
DType usual_element(const Parameter& parameter) {
  for (const DType dtype : {DType::float32, DType::int64}) {
    if (allows(parameter, Type::tensor(dtype))) return dtype;
  }
  return parameter.allowed.front().dtype();
}

class Builder {
 public:
  explicit Builder(const Schema& schema) : schema_(schema) {
    for (const char* taken : {"attributes", "where", "result", "outputs"}) names_.claim(taken);
  }

  CppSignature build() && {
    for (const Parameter& input : schema_.inputs) {
      signature_.inputs.push_back({.name = names_.claim(cpp_identifier(input.name))});
    }
    for (size_t i = 0; i < schema_.inputs.size(); ++i) describe_input(i);
    ir::Names members;
    for (size_t i = 0; i < schema_.outputs.size(); ++i) {
      const Parameter& output = schema_.outputs[i];
      signature_.outputs.push_back({members.claim(cpp_identifier(output.name)), output_type(i)});
      signature_.has_variadic_outputs |= output.arity == Arity::variadic;
    }
    std::ranges::stable_partition(signature_.template_parameters, [](const auto& p) { return p.chosen_output >= 0; });
    for (const AttributeSchema& attribute : schema_.attributes) {
      const auto sets_it = [&](const auto& parameter) { return parameter.attribute == attribute.name; };
      if (attribute.kind < AttributeSchema::Kind::graph &&
          std::ranges::none_of(signature_.template_parameters, sets_it)) {
        signature_.fields.push_back(&attribute);
      }
    }
    return std::move(signature_);
  }

 private:
  /// A sequence and the tensors that go in or out of it share one element type.
  std::string variable_of(const Parameter& parameter) const {
    return holds_sequences(parameter) && uses(schema_.inputs, "T") + uses(schema_.outputs, "T") > 0
               ? "T"
               : parameter.type_variable;
  }

  static long uses(const std::vector<Parameter>& parameters, const std::string& variable) {
    return std::ranges::count(parameters, variable, &Parameter::type_variable);
  }

  static std::string wrap(const Parameter& parameter, const std::string& argument) {
    if (holds_tensors(parameter)) return fmt::format("Tensor<{}>", argument);
    return holds_sequences(parameter) ? fmt::format("Sequence<Tensor<{}>>", argument) : argument;
  }

  CppSignature::TemplateParameter& declare(const Parameter& parameter) {
    const std::string name = names_.claim(cpp_identifier(variable_of(parameter)));
    arguments_[variable_of(parameter)] = name;
    return signature_.template_parameters.emplace_back(
        CppSignature::TemplateParameter{.name = name,
                                        .allowed = allowed_names(parameter),
                                        .is_whole = !holds_tensors(parameter) && !holds_sequences(parameter)});
  }

  /// Whether no other type depends on this input's, so that it needs no template parameter.
  bool stands_alone(size_t position) const {
    const Parameter& input = schema_.inputs[position];
    const std::string& variable = input.type_variable;
    const auto is_default = [&](const Parameter& output) {
      return find_rule(default_types, schema_, output.type_variable) == variable;
    };
    return uses(schema_.inputs, variable) == 1 && uses(schema_.outputs, variable) == 0 &&
           std::ranges::none_of(schema_.outputs, is_default) && (position > 0 || usual_element(input) == DType::int64);
  }

  void describe_input(size_t position) {
    const Parameter& parameter = schema_.inputs[position];
    CppSignature::Input& input = signature_.inputs[position];
    input.is_optional = parameter.arity == Arity::optional;
    const auto known = arguments_.find(variable_of(parameter));
    const bool is_declared = known != arguments_.end(), is_fixed = parameter.allowed.size() == 1;
    if (parameter.arity != Arity::variadic && holds_tensors(parameter) &&
        (is_declared || is_fixed || (stands_alone(position) && !holds_sequence_items(parameter)))) {
      input.form = Form::converted;
      input.literal_element = is_declared ? known->second : literal_element(parameter);
      std::vector<std::string> elements = is_declared ? std::vector<std::string>() : allowed_names(parameter);
      std::erase(elements, input.literal_element);
      elements.insert(elements.begin(), input.literal_element);
      input.type = fmt::format("{}<{}>", input.is_optional ? "OptionalIn" : "In", fmt::join(elements, ", "));
      return;
    }
    input.form = parameter.arity == Arity::variadic ? Form::list : Form::deduced;
    if (input.form == Form::list && !parameter.is_homogeneous) {
      input.type = "Value";
    } else if (is_fixed) {
      input.type = cpp_type(parameter.allowed.front());
    } else {
      input.type = wrap(parameter, is_declared ? known->second : declare_deduced(position));
    }
  }

  bool holds_sequence_items(const Parameter& parameter) const {
    return parameter.type_variable == "T" && std::ranges::any_of(schema_.outputs, holds_sequences);
  }

  /// A literal exponent, say, takes the type of the base, so that it never passes through a narrower one.
  std::string literal_element(const Parameter& parameter) const {
    const Parameter& first = schema_.inputs.front();
    const auto known = arguments_.find(variable_of(first));
    const bool covers_first = std::ranges::all_of(first.allowed, [&](Type type) { return allows(parameter, type); });
    return covers_first && known != arguments_.end() ? known->second : cpp_type(usual_element(parameter));
  }

  std::string declare_deduced(size_t position) {
    const Parameter& input = schema_.inputs[position];
    CppSignature::TemplateParameter& declared = declare(input);
    const bool is_optional = input.arity == Arity::optional;
    // A default lets the argument be a braced list, or be left out.
    if (position > 0 || is_optional)
      declared.fallback = declared.is_whole ? "Tensor<float>" : cpp_type(usual_element(input));
    const auto output = std::ranges::find(schema_.outputs, input.type_variable, &Parameter::type_variable);
    if (is_optional && output != schema_.outputs.end()) {
      choose(declared, static_cast<size_t>(output - schema_.outputs.begin()));
      declared.implied = fmt::format("{}.has_value() ? dtype_of<{}> : {}", signature_.inputs[position].name,
                                     declared.name, declared.implied);
    }
    return declared.name;
  }

  std::string output_type(size_t position) {
    const Parameter& output = schema_.outputs[position];
    if (output.arity == Arity::variadic && (!output.is_homogeneous || schema_.outputs.size() > 1)) return "Value";
    if (output.allowed.size() == 1) return cpp_type(output.allowed.front());
    if (const auto rule = find_rule(derived_types, schema_, output.type_variable); !rule.empty())
      return std::string(rule);
    if (!arguments_.contains(variable_of(output))) choose(declare(output), position);
    return wrap(output, arguments_.at(variable_of(output)));
  }

  void choose(CppSignature::TemplateParameter& parameter, size_t output) {
    parameter.chosen_output = static_cast<int>(output);
    parameter.implied = "DType::undefined";
    const std::string& variable = schema_.outputs[output].type_variable;
    const std::string rule(find_rule(default_types, schema_, variable));
    std::optional<DType> fallback = dtype_named(rule);
    for (const std::string_view name : type_attributes) {
      const AttributeSchema* attribute = schema_.attribute(name);
      if (!attribute || attribute->kind != AttributeSchema::Kind::integer || parameter.is_whole) continue;
      parameter.attribute = name;
      const int64_t number = attribute->default_value ? std::get<int64_t>(*attribute->default_value) : 0;
      if (number > 0) fallback = static_cast<DType>(number);
    }
    if (fallback) {
      parameter.fallback = cpp_type(*fallback);
      parameter.implied = fmt::format("dtype_of<{}>", parameter.fallback);
    } else if (const auto followed = arguments_.find(rule); followed != arguments_.end()) {
      parameter.fallback = "void";
      parameter.allowed.emplace_back("void");
      parameter.implied = fmt::format("dtype_of<{}>", followed->second);
      arguments_[variable] = fmt::format("clew::detail::ChosenOr<{}, {}>", parameter.name, followed->second);
    }
  }

  const Schema& schema_;
  CppSignature signature_;
  ir::Names names_;
  /// What each type variable is in C++.
  std::map<std::string, std::string> arguments_;
};

}  // namespace

bool is_handwritten(const Schema& schema) {
  if (std::ranges::count(schema.attributes, AttributeSchema::Kind::graph, &AttributeSchema::kind) > 0) return true;
  return schema.domain.empty() &&
         (schema.name == "Constant" || schema.name == "ConstantOfShape" || schema.attribute("num_outputs"));
}

CppSignature cpp_signature(const Schema& schema) { return Builder(schema).build(); }

std::string cpp_namespace(std::string_view domain) {
  if (domain.empty()) return "op";
  if (domain == "ai.onnx.ml") return "op::ml";
  return domain == "com.microsoft" ? "op::ms" : "";
}

}  // namespace clew::formats
