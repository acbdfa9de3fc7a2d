#include "formats/source/calls.h"

#include <algorithm>
#include <map>

#include "formats/cpp_signature.h"
#include "formats/cpp_text.h"

namespace clew::formats::source {
namespace {

using Form = CppSignature::Input::Form;

bool has_static_types(const std::vector<ir::Value*>& values) {
  return std::ranges::all_of(values, [](const ir::Value* value) { return !value || cpp_type(value->type) != "Value"; });
}

std::optional<std::string> literal_of(const ir::Value& value) {
  return value.constant ? literal(value.constant) : std::nullopt;
}

class Speller {
 public:
  Speller(const ir::Node& node, std::span<const Expression> operands, Constants& constants)
      : node_(node), operands_(operands), constants_(constants) {}

  Call spell() {
    if (node_.is("Identity")) return {operands_[0]};
    const ops::Schema* schema =
        node_.version == 0 && !cpp_namespace(node_.domain).empty() ? ops::find_schema(node_) : nullptr;
    if (!schema || !has_static_types(node_.inputs) || !has_static_types(node_.outputs)) return by_name();
    if (const auto expression = with_cpp_operator()) return {*expression};
    if (node_.is("Optional") && !node_.input(0)) return {{cpp_type(node_.outputs[0]->type) + "(none)"}};
    if (node_.is("ConstantOfShape")) return constant_of_shape();
    if (node_.is("Split")) return split();
    return is_handwritten(*schema) || has_quantized_input(*schema) ? by_name() : generated(cpp_signature(*schema));
  }

 private:
  bool has_quantized_input(const ops::Schema& schema) const {
    for (size_t i = 0; i < schema.inputs.size(); ++i) {
      if (node_.input(i) && schema.inputs[i].is_quantized_as(node_.input(i)->type)) return true;
    }
    return false;
  }

  /// The operands have one type, so promotion changes nothing.
  std::optional<Expression> with_cpp_operator() const {
    static const std::map<std::string_view, std::string_view> symbols{
        {"Add", "+"},  {"Sub", "-"},     {"Mul", "*"},          {"Div", "/"},  {"Equal", "=="},
        {"Less", "<"}, {"Greater", ">"}, {"LessOrEqual", "<="}, {"And", "&&"}, {"GreaterOrEqual", ">="},
        {"Or", "||"},  {"Not", "!"},     {"Neg", "-"}};
    const auto symbol = symbols.find(node_.op);
    if (!node_.domain.empty() || symbol == symbols.end() || node_.inputs[0]->type.dtype() == DType::string) return {};
    if (operands_.size() == 1) return Expression{std::string(symbol->second) + operands_[0].operand(), true};
    const auto side = [&](size_t i) {
      const auto number = node_.inputs[1 - i]->constant ? std::nullopt : literal_of(*node_.inputs[i]);
      return number && node_.inputs[i]->constant.rank() == 0 ? *number : operands_[i].operand();
    };
    return Expression{fmt::format("{} {} {}", side(0), symbol->second, side(1)), true};
  }

  /// For a parameter that makes a tensor of `element` from a literal.
  std::string converted(size_t i, const std::string& element) const {
    const ir::Value* input = node_.input(i);
    if (!input) return "none";
    const auto text = cpp_type(input->type.dtype()) == element ? literal_of(*input) : std::nullopt;
    return text.value_or(operands_[i].text);
  }

  Call constant_of_shape() {
    const auto* value = node_.find<Array>("value");
    const std::string element = value ? ", " + constants_.tensor(value->reshaped({}), "fill") : "";
    return {{fmt::format("op::ConstantOfShape({}{})", converted(0, "int64_t"), element)}};
  }

  Call split() const {
    const ir::Value* sizes = node_.input(1);
    const std::string count = sizes && sizes->constant ? "" : fmt::format(", .num_outputs = {}", node_.outputs.size());
    return {{fmt::format("op::Split({}{}, {{.axis = {}{}}})", operands_[0].text,
                         sizes ? ", " + converted(1, "int64_t") : "", node_.get<int64_t>("axis"), count)},
            Call::Result::list};
  }

  /// The types that the caller must choose, as in `Cast<float>`.
  std::string template_arguments(const CppSignature& signature) const {
    std::vector<std::string> chosen;
    size_t needed = 0;
    for (const auto& parameter : signature.template_parameters) {
      if (parameter.chosen_output < 0) break;
      std::string type = parameter.fallback;
      if (const int64_t number = node_.get<int64_t>(parameter.attribute); number > 0) {
        type = cpp_type(static_cast<DType>(number));
      } else if (const ir::Value* output = node_.output(parameter.chosen_output); output && type != "void") {
        const Type tensor = output->type.is_tensor() ? output->type : output->type.element();
        type = parameter.is_whole ? cpp_type(output->type) : cpp_type(tensor.dtype());
      }
      chosen.push_back(type);
      if (type != parameter.fallback) needed = chosen.size();
    }
    return needed == 0 ? "" : '<' + commas(std::span(chosen).first(needed)) + '>';
  }

  /// What a literal becomes for this input: a fixed type, or that of the input from which it is deduced.
  std::string literal_element(const CppSignature& signature, const CppSignature::Input& input) const {
    const auto source =
        std::ranges::find(signature.inputs, "Tensor<" + input.literal_element + '>', &CppSignature::Input::type);
    const ir::Value* value =
        source == signature.inputs.end() ? nullptr : node_.input(source - signature.inputs.begin());
    return value ? cpp_type(value->type.dtype()) : input.literal_element;
  }

  std::vector<std::string> arguments(const CppSignature& signature) const {
    std::vector<std::string> list;
    if (signature.has_variadic_outputs) list.push_back(std::to_string(node_.outputs.size()));
    size_t count = node_.inputs.size();
    while (count > 0 && !node_.inputs[count - 1]) --count;
    for (size_t i = 0; i < std::min(count, signature.inputs.size()); ++i) {
      const CppSignature::Input& input = signature.inputs[i];
      if (input.form == Form::list) {
        list.push_back(operand_list(i, "{}"));
      } else if (input.form == Form::converted) {
        list.push_back(converted(i, literal_element(signature, input)));
      } else {
        list.push_back(node_.inputs[i] ? operands_[i].text : "{}");
      }
    }
    return list;
  }

  std::string operand_list(size_t first, const std::string& absent) const {
    std::vector<std::string> items;
    for (size_t i = first; i < operands_.size(); ++i) items.push_back(node_.inputs[i] ? operands_[i].text : absent);
    return braced(items);
  }

  Call generated(const CppSignature& signature) {
    std::vector<std::string> names;
    for (const ops::AttributeSchema* field : signature.fields) names.push_back(field->name);
    const auto is_spelt = [&](const Attribute& attribute) {
      return std::ranges::count(names, attribute.name) +
             std::ranges::count(signature.template_parameters, attribute.name,
                                &CppSignature::TemplateParameter::attribute);
    };
    if (!std::ranges::all_of(node_.attributes, is_spelt)) return by_name();

    std::vector<std::string> list = arguments(signature);
    if (const auto fields = spell_fields(node_, names, constants_); !fields.empty()) list.push_back(braced(fields));
    Call call{{fmt::format("{}::{}{}({})", cpp_namespace(node_.domain), cpp_identifier(node_.op),
                           template_arguments(signature), commas(list))}};
    if (signature.has_variadic_outputs) {
      call.result = signature.outputs.back().type == "Value" ? Call::Result::untyped : Call::Result::list;
    } else if (signature.outputs.size() > 1) {
      call.result = Call::Result::record;
      for (const auto& output : signature.outputs) call.members.push_back(output.name);
    }
    return call;
  }

  /// For what has no typed function: another domain, an older version, or values whose types are not known.
  Call by_name() {
    std::vector<std::string> attributes, types, options;
    for (const Attribute& attribute : node_.attributes) {
      attributes.push_back(
          fmt::format("{{{}, {}}}", cpp_string(attribute.name), constants_.attribute_value(attribute)));
    }
    for (const ir::Value* output : node_.outputs) {
      types.push_back(output && output->type ? constants_.attribute_value({"", output->type}) : "Type()");
    }
    if (!attributes.empty()) options.push_back(".attributes = " + braced(attributes));
    if (!node_.domain.empty()) options.push_back(".domain = " + cpp_string(node_.domain));
    if (node_.version != 0) options.push_back(fmt::format(".version = {}", node_.version));
    options.push_back(".outputs = " + braced(types));
    return {
        {fmt::format("call_operator({}, {}, {})", cpp_string(node_.op), operand_list(0, "Value()"), braced(options))},
        Call::Result::untyped};
  }

  const ir::Node& node_;
  std::span<const Expression> operands_;
  Constants& constants_;
};

}  // namespace

Call spell_call(const ir::Node& node, std::span<const Expression> operands, Constants& constants) {
  return Speller(node, operands, constants).spell();
}

std::vector<std::string> spell_fields(const ir::Node& node, std::span<const std::string> names, Constants& constants) {
  std::vector<std::string> fields;
  for (const std::string& name : names) {
    const auto attribute = std::ranges::find(node.attributes, name, &Attribute::name);
    if (attribute == node.attributes.end()) continue;
    fields.push_back(fmt::format(".{} = {}", cpp_identifier(name), constants.field(*attribute)));
  }
  return fields;
}

}  // namespace clew::formats::source
