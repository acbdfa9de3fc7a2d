#include "formats/source/quantized.h"

#include <algorithm>

#include "formats/cpp_text.h"
#include "formats/source/text.h"
#include "quant/layout.h"

namespace clew::formats::source {
namespace {

std::string spell_number(Type type) {
  const Type::Encoding& number = type.encoding();
  const char* prefix = number.is_signed ? "quant::" : "quant::U";
  if (number.kind == Type::Kind::quant_float) {
    return fmt::format("{}Float<{}, {}>", prefix, number.exponent_bits, number.bits - number.exponent_bits);
  }
  const std::string compute = cpp_type(number.compute);
  if (number.kind == Type::Kind::quant_int) return fmt::format("{}Int<{}, {}>", prefix, number.bits, compute);
  return fmt::format("{}Fixed<{}, quant::scale({:#}), {}>", prefix, number.bits, number.scale, compute);
}

std::string spell_alias(const std::string& alias, Type element, Identifiers& names) {
  const auto declare = [&](const std::string& text) { return fmt::format("using {} = Tensor<{}>;\n", alias, text); };
  const std::string word = cpp_type(quant::word_of(element));
  if (element.encoding().is_number()) return declare(spell_number(element));
  if (element.kind() == Type::Kind::quant_array) {
    return declare(
        fmt::format("quant::BitArray<{}, {}, {}>", spell_number(element.element()), element.encoding().count, word));
  }
  std::string members;
  for (const auto& [name, type, group] : element.members()) {
    // A member's name is part of the type, so one that C++ cannot spell leaves the type to run time.
    if (cpp_identifier(name) != name || name.ends_with("_t")) return fmt::format("using {} = QuantTensor;\n", alias);
    members += group == 0 ? fmt::format("  {} {};\n", spell_number(type), name)
                          : fmt::format("  quant::Shared<{}, {}> {};\n", spell_number(type), group, name);
  }
  const std::string record = names.claim(alias + "_members");
  return fmt::format("struct {} {{\n{}}};\n", record, members) +
         declare(fmt::format("quant::BitStruct<{}, {}>", record, word));
}

std::string spell_role(const ir::Model& model, const char* role, const std::vector<std::string>& ports) {
  Identifiers names;
  names.claim("quant");
  names.claim("QuantTensor");
  std::string text;
  for (const std::string& port : ports) {
    const auto entry = model.metadata.find(quant::metadata_key(role, port));
    if (entry != model.metadata.end())
      text += spell_alias(names.claim(port, role), Type::parse(entry->second).element(), names);
  }
  if (text.empty()) return "";
  return fmt::format(
      "/// The quantized {0}s of `trace_model`'s result, of which `forward` has the words.\n"
      "namespace {0}_types {{\n{1}}}  // namespace {0}_types\n\n",
      role, text);
}

}  // namespace

std::string quantized_aliases(const ir::Model& model) {
  std::vector<std::string> inputs(model.graph->inputs.size());
  std::ranges::transform(model.graph->inputs, inputs.begin(), &ir::Value::name);
  return spell_role(model, "input", inputs) + spell_role(model, "output", model.output_names);
}

}  // namespace clew::formats::source
