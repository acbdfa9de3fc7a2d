#include "writer.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "formats/cpp_signature.h"
#include "formats/cpp_text.h"

namespace clew::opgen {
namespace {

using formats::cpp_comment;
using formats::cpp_identifier;
using formats::cpp_string;
using formats::CppSignature;
using ops::AttributeSchema;
using Form = CppSignature::Input::Form;

template <class Range, class Spell>
std::string joined(const Range& items, const Spell& spell, std::string_view separator = ", ") {
  std::vector<std::string> parts;
  for (const auto& item : items) parts.push_back(spell(item));
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \r\n") + 1);
}

std::string field_declaration(const AttributeSchema& attribute) {
  static constexpr const char* types[] = {"int64_t",
                                          "float",
                                          "std::string",
                                          "TensorAttribute",
                                          "Type",
                                          "std::vector<int64_t>",
                                          "std::vector<float>",
                                          "std::vector<std::string>",
                                          "std::vector<Array>"};
  const std::string type = types[static_cast<size_t>(attribute.kind)], name = cpp_identifier(attribute.name);
  if (attribute.is_required) return fmt::format("Required<{}> {};", type, name);
  if (attribute.default_value)
    return fmt::format("{} {} = {};", type, name, formats::cpp_value(*attribute.default_value));
  // The other kinds can be empty by themselves.
  const bool needs_optional = attribute.kind <= AttributeSchema::Kind::string;
  return fmt::format("{} {} = {{}};", needs_optional ? "std::optional<" + type + ">" : type, name);
}

/// Writes one operator.
class OperatorWriter {
 public:
  OperatorWriter(const ops::Schema& schema, int opset, Generated& out)
      : schema_(schema),
        signature_(formats::cpp_signature(schema)),
        name_(cpp_identifier(schema.name)),
        opset_(opset),
        out_(out) {}

  void write() {
    if (!signature_.fields.empty()) write_attributes();
    if (returns_struct()) write_result_struct();
    write_doc();
    const bool has_list = !signature_.inputs.empty() && signature_.inputs.back().form == Form::list;
    write_function(has_list ? "const std::vector<{}>&" : "");
    // A braced list cannot be deduced as a vector.
    if (has_list) write_function("std::initializer_list<{}>");
    if (!has_list && !signature_.fields.empty()) {
      for (size_t count = required_inputs(); count < signature_.inputs.size(); ++count) write_shorthand(count);
    }
    out_.header += '\n';
  }

 private:
  bool returns_struct() const { return signature_.outputs.size() > 1 && !signature_.has_variadic_outputs; }
  bool needs_attributes() const { return std::ranges::any_of(signature_.fields, &AttributeSchema::is_required); }

  size_t required_inputs() const {
    size_t count = signature_.inputs.size();
    while (count > 0 && signature_.inputs[count - 1].is_optional) --count;
    return count;
  }

  size_t required_outputs() const {
    size_t count = schema_.outputs.size();
    while (count > 0 && schema_.outputs[count - 1].arity == ops::Parameter::Arity::optional) --count;
    return count;
  }

  void write_attributes() {
    out_.header += fmt::format("struct {}Attributes {{\n  clew::detail::ByNameOnly by_name_only = {{}};\n", name_);
    const std::string function = fmt::format("std::vector<Attribute> list({}Attributes&& attributes)", name_);
    out_.source += function + " {\n  clew::detail::AttributeList list;\n";
    for (const AttributeSchema* field : signature_.fields) {
      out_.header += cpp_comment(trimmed(field->doc), "  /// ") + "  " + field_declaration(*field) + '\n';
      const bool has_default = field->default_value && !field->is_required;
      out_.source +=
          fmt::format("  list.add({}, attributes.{}{});\n", cpp_string(field->name), cpp_identifier(field->name),
                      has_default ? ", " + formats::cpp_value(*field->default_value) : "");
    }
    out_.header += fmt::format("}};\nnamespace internal {{\nCLEW_API {};\n}}\n\n", function);
    out_.source += "  return list.take();\n}\n\n";
  }

  void write_result_struct() {
    const auto type_of = [](const CppSignature::Output& output) { return "TypeOf_" + output.name; };
    out_.header += fmt::format("template <class {}>\nstruct {}Outputs {{\n",
                               joined(signature_.outputs, type_of, ", class "), name_);
    for (size_t i = 0; i < signature_.outputs.size(); ++i) {
      out_.header += cpp_comment(trimmed(schema_.outputs[i].doc), "  /// ");
      out_.header += fmt::format("  {} {};\n", type_of(signature_.outputs[i]), signature_.outputs[i].name);
    }
    if (required_outputs() == 1) {
      const CppSignature::Output& first = signature_.outputs.front();
      out_.header += fmt::format("  operator {}() const {{ return {}; }}\n", type_of(first), first.name);
    }
    out_.header += "};\n\n";
  }

  void write_doc() {
    std::string doc(trimmed(schema_.doc));
    doc += fmt::format("\n\nSince opset {}.", schema_.version);
    for (size_t i = 0; i < schema_.inputs.size(); ++i) {
      doc += fmt::format("\n@param {} {}", signature_.inputs[i].name, trimmed(schema_.inputs[i].doc));
    }
    if (schema_.outputs.size() == 1) doc += fmt::format("\n@return {}", trimmed(schema_.outputs[0].doc));
    out_.header += cpp_comment(trimmed(doc), "/// ");
  }

  std::string result_type() const {
    if (signature_.has_variadic_outputs) return fmt::format("std::vector<{}>", signature_.outputs.back().type);
    const std::string types = joined(signature_.outputs, [](const auto& output) { return output.type; });
    return returns_struct() ? fmt::format("{}Outputs<{}>", name_, types) : types;
  }

  std::string parameter_type(const CppSignature::Input& input) const {
    const auto& parameters = signature_.template_parameters;
    const bool may_meet_attributes = input.is_optional && input.form == Form::converted && !signature_.fields.empty();
    const bool is_dependent =
        std::ranges::count(parameters, input.literal_element, &CppSignature::TemplateParameter::name) > 0;
    if (!may_meet_attributes || is_dependent || parameters.empty()) return input.type;
    return fmt::format("Dependent<{}, {}>", input.type, parameters.back().name);
  }

  /// Everything before the body, for a function that takes the first `count` inputs.
  std::string head(size_t count, std::string_view list_type) const {
    const bool is_full = count == signature_.inputs.size(), has_defaults = is_full && !needs_attributes();
    std::vector<std::string> parameters;
    if (signature_.has_variadic_outputs) parameters.emplace_back("size_t outputs");
    for (size_t i = 0; i < count; ++i) {
      const CppSignature::Input& input = signature_.inputs[i];
      const std::string type = input.form == Form::list ? fmt::format(fmt::runtime(list_type), input.type)
                                                        : "const " + parameter_type(input) + "&";
      parameters.push_back(type + ' ' + input.name + (has_defaults && i >= required_inputs() ? " = {}" : ""));
    }
    if (!signature_.fields.empty())
      parameters.push_back(name_ + "Attributes attributes" + (has_defaults ? " = {}" : ""));
    parameters.emplace_back("Location where = Location::current()");
    const std::string template_head = joined(signature_.template_parameters, [](const auto& parameter) {
      return fmt::format("OneOf<{}> {}{}", fmt::join(parameter.allowed, ", "), parameter.name,
                         parameter.fallback.empty() ? "" : " = " + parameter.fallback);
    });
    return fmt::format("{}{} {}({})", template_head.empty() ? "inline " : "template <" + template_head + ">\n",
                       result_type(), name_, fmt::join(parameters, ", "));
  }

  std::string input_list() const {
    std::vector<std::string> addresses;
    for (const CppSignature::Input& input : signature_.inputs) {
      if (input.form == Form::list) {
        return fmt::format("clew::detail::with_list({{{}}}, {})", fmt::join(addresses, ", "), input.name);
      }
      if (input.form == Form::converted) {
        addresses.push_back(input.name + ".get()");
      } else {
        addresses.push_back(input.is_optional ? "clew::detail::if_given(" + input.name + ")" : '&' + input.name);
      }
    }
    return fmt::format("{{{}}}", fmt::join(addresses, ", "));
  }

  std::string attribute_list() const {
    std::string list = signature_.fields.empty() ? "{}" : "internal::list(std::move(attributes))";
    for (const auto& parameter : signature_.template_parameters) {
      if (parameter.attribute.empty()) continue;
      const std::string element = parameter.fallback == "void"
                                      ? fmt::format("clew::detail::dtype_or<{}>({})", parameter.name, parameter.implied)
                                      : fmt::format("dtype_of<{}>", parameter.name);
      list = fmt::format("clew::detail::with_element({}, {}, {}, {})", list, cpp_string(parameter.attribute), element,
                         parameter.implied);
    }
    return list;
  }

  std::string output_list() const {
    if (signature_.has_variadic_outputs) return "std::vector<clew::detail::Output>(result.begin(), result.end())";
    return '{' +
           (returns_struct() ? joined(signature_.outputs, [](const auto& o) { return "result." + o.name; })
                             : "result") +
           '}';
  }

  void write_function(std::string_view list_type) {
    const bool is_variadic = signature_.has_variadic_outputs;
    out_.header += fmt::format(
        "{} {{\n  {} result{};\n  clew::detail::apply({{{}, {}, {}, {}}}, {}, {}, {}, where);\n  return result;\n}}\n",
        head(signature_.inputs.size(), list_type), result_type(), is_variadic ? "(outputs)" : "",
        cpp_string(schema_.domain), cpp_string(schema_.name), opset_,
        is_variadic ? "outputs" : std::to_string(required_outputs()), input_list(), attribute_list(), output_list());
  }

  /// Lets attributes follow at once when the last optional inputs are left out.
  void write_shorthand(size_t count) {
    std::vector<std::string> arguments;
    if (signature_.has_variadic_outputs) arguments.emplace_back("outputs");
    for (size_t i = 0; i < signature_.inputs.size(); ++i) {
      arguments.push_back(i < count ? signature_.inputs[i].name : signature_.inputs[i].type + "()");
    }
    const std::string types = joined(signature_.template_parameters, [](const auto& p) { return p.name; });
    out_.header += fmt::format("{} {{\n  return ({}{})({}, std::move(attributes), where);\n}}\n", head(count, ""),
                               name_, types.empty() ? "" : '<' + types + '>', fmt::join(arguments, ", "));
  }

  const ops::Schema& schema_;
  CppSignature signature_;
  std::string name_;
  int opset_;
  Generated& out_;
};

}  // namespace

Generated generate(const Request& request) {
  const std::string banner = "// Written by opgen from operator schemas. Edits will be lost.\n";
  Generated out;
  out.header = fmt::format("{}#pragma once\n\n#include \"clew/call.h\"\n\nnamespace clew::{} {{\n\n", banner,
                           request.name_space);
  out.source =
      fmt::format("{}#include \"{}\"\n\n#include \"clew/ops/attribute_list.h\"\n\nnamespace clew::{}::internal {{\n\n",
                  banner, request.header_name, request.name_space);
  if (!request.schema_json.empty()) {
    // An inline variable is set before any static that is defined after the header is included.
    out.header +=
        "namespace internal {\nCLEW_API bool declare_schemas();\ninline const bool are_declared = "
        "declare_schemas();\n}\n\n";
    out.source += fmt::format("bool declare_schemas() {{ return clew::detail::register_schemas({}); }}\n\n",
                              cpp_string(request.schema_json));
  }
  for (const ops::Schema* schema : request.schemas) {
    if (!formats::is_handwritten(*schema)) OperatorWriter(*schema, request.opset, out).write();
  }
  out.header += fmt::format("}}  // namespace clew::{}\n", request.name_space);
  out.source += fmt::format("}}  // namespace clew::{}::internal\n", request.name_space);
  return out;
}

}  // namespace clew::opgen
