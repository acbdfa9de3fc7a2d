#include "frontend/quant/boundary.h"

#include <algorithm>

#include "frontend/ports.h"
#include "frontend/quant/words.h"
#include "frontend/shorthand.h"
#include "ir/names.h"
#include "quant/layout.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::frontend {
namespace {

constexpr const char *version_key = "clew.quant.version", *version = "1";

/// The quantized type of a value or an `Input`; else none.
Type quantized_type(const Value& value) {
  const Symbol* symbol = Access::symbol(value);
  return symbol && quant::is_quantized_tensor(symbol->type) ? symbol->type : Type();
}

Type declared_type(const std::string& text, const Port& words, const Port* next) {
  const Type type = Type::parse(text);
  if (!quant::is_quantized_tensor(type)) fail("{} is not a quantized tensor", type.str());
  if (!may_be_equal(quant::words_of(type), words.type)) fail("{} is not stored as {}", type.str(), words.type.str());
  if (quant::has_companion(type) && !(next && may_be_equal(next->type, Type::tensor(DType::int64, {})))) {
    fail("{} must be followed by its last size", type.str());
  }
  // The graph may have had sizes pinned since.
  if (!words.type.has_rank() || !type.has_rank()) return type;
  const Type pinned = quant::with_element(words.type, type.element());
  return quant::shares_words(type) ? quant::with_last_size(pinned, type.dims().back()) : pinned;
}

}  // namespace

std::vector<Port> with_quantized_types(const ir::Model& model, const char* role, std::vector<Port> ports) {
  const auto stamp = model.metadata.find(version_key);
  if (stamp == model.metadata.end()) return ports;
  if (stamp->second != version)
    fail("the model's quantized types are of version {}, and Clew reads {}", stamp->second, version);
  std::vector<Port> typed;
  for (size_t i = 0; i < ports.size(); ++i) {
    Port& port = typed.emplace_back(ports[i]);
    const auto entry = model.metadata.find(quant::metadata_key(role, port.name));
    if (entry == model.metadata.end()) continue;
    try {
      port.type = declared_type(entry->second, port, i + 1 < ports.size() ? &ports[i + 1] : nullptr);
    } catch (const Error& error) {
      fail("the metadata of the {} '{}' is wrong: {}", role, port.name, error.what());
    }
    if (quant::has_companion(port.type)) ++i;
  }
  return typed;
}

bool has_quantized(const std::vector<Port>& ports) {
  return std::ranges::any_of(ports, quant::is_quantized_tensor, &Port::type);
}

std::vector<Value> to_words(const std::vector<Port>& ports, std::vector<Value> values) {
  if (!has_quantized(ports) && std::ranges::none_of(values, is_quantized)) return values;
  std::vector<Value> words;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Value& value = values[i];
    const bool is_stored = quant::is_quantized_tensor(ports[i].type);
    if (is_stored || is_quantized(value)) check_argument(ports[i], value);
    if (!is_stored || !value.has_value()) {
      words.resize(words.size() + (quant::has_companion(ports[i].type) ? 2 : 1), value);
    } else if (quant::has_companion(ports[i].type)) {
      words.insert(words.end(), {words_of(value, {}), last_size_of(value, {})});
    } else if (quant::has_companion(value.type())) {
      const Value wanted = integer(ports[i].type.dims().back().size);
      words.push_back(call_quant("Expect", {words_of(value, {}), last_size_of(value, {}), wanted}, {}, {}));
    } else {
      words.push_back(words_of(value, {}));
    }
  }
  return words;
}

std::vector<Value> from_words(const std::vector<Port>& ports, std::vector<Value> words) {
  if (!has_quantized(ports)) return words;
  std::vector<Value> values;
  auto next = words.begin();
  for (const Port& port : ports) {
    Value& value = values.emplace_back(*next++);
    if (!quant::is_quantized_tensor(port.type)) continue;
    const Value size = quant::has_companion(port.type)  ? *next++
                       : quant::shares_words(port.type) ? integer(port.type.dims().back().size)
                                                        : Value();
    value = from_parts(port.type.element(), value, size);
  }
  return values;
}

Boundary::Boundary(const detail::NamedLeaves& examples) {
  for (size_t i = 0; i < examples.values.size(); ++i) {
    const Value& example = examples.values[i];
    const Type type = inputs_.emplace_back(Port{.type = quantized_type(example)}).type;
    examples_.paths.push_back(examples.paths[i]);
    if (!type) {
      examples_.values.push_back(example);
    } else if (is_quantized(example) && !example.is_traced()) {
      examples_.values.push_back(words_of(example, {}));
    } else {
      examples_.values.push_back(detail::placeholder(std::string(example.name()), quant::words_of(type), nullptr));
    }
    if (!quant::has_companion(type)) continue;
    examples_.paths.push_back(examples.paths[i] + quant::companion_suffix);
    examples_.values.push_back(detail::placeholder("", Type::tensor(DType::int64, {}), nullptr));
  }
}

detail::TracedBody Boundary::around(const detail::TracedBody& body) {
  return [this, &body](const Value* words) {
    detail::NamedLeaves results = body(from_words(inputs_, {words, words + examples_.values.size()}).data());
    std::vector<std::string> paths;
    for (const Value& result : results.values) {
      const Type type = outputs_.emplace_back(Port{.type = quantized_type(result)}).type;
      if (results.paths.empty()) continue;
      paths.push_back(results.paths[outputs_.size() - 1]);
      if (quant::has_companion(type)) paths.push_back(paths.back() + quant::companion_suffix);
    }
    return detail::NamedLeaves{to_words(outputs_, std::move(results.values)), std::move(paths)};
  };
}

ir::Model Boundary::annotate(ir::Model model) const {
  if (!has_quantized(inputs_) && !has_quantized(outputs_)) return model;
  model.metadata[version_key] = version;
  std::vector<std::string*> names;
  for (ir::Value* input : model.graph->inputs) names.push_back(&input->name);
  for (std::string& name : model.output_names) names.push_back(&name);
  ir::Names taken;
  for (const std::string* name : names) taken.claim(*name);
  auto next = names.begin();
  for (const auto& [role, ports] : {std::pair("input", &inputs_), std::pair("output", &outputs_)}) {
    for (const Port& port : *ports) {
      const std::string& name = **next++;
      if (port.type) model.metadata[quant::metadata_key(role, name)] = port.type.str();
      if (!quant::has_companion(port.type)) continue;
      std::string& companion = **next++;
      if (companion != name + quant::companion_suffix) companion = taken.claim(name + quant::companion_suffix);
    }
  }
  return model;
}

}  // namespace clew::frontend
