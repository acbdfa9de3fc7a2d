#include "frontend/quant/edits.h"

#include <algorithm>

#include "frontend/shorthand.h"
#include "ir/splice.h"
#include "ir/walk.h"
#include "passes/edit.h"
#include "quant/layout.h"
#include "types/fail.h"

namespace clew::frontend {
namespace {

bool needs_companion(const ir::Model& model, const char* role, const std::string& name) {
  const auto entry = model.metadata.find(quant::metadata_key(role, name));
  return entry != model.metadata.end() && quant::has_companion(Type::parse(entry->second));
}

/// Empty if there is none.
std::string companion_of(const ir::Model& model, const std::string& name) {
  const auto& inputs = model.graph->inputs;
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (inputs[i - 1]->name == name && needs_companion(model, "input", name)) return inputs[i]->name;
  }
  for (size_t i = 1; i < model.output_names.size(); ++i) {
    if (model.output_names[i - 1] == name && needs_companion(model, "output", name)) return model.output_names[i];
  }
  return {};
}

}  // namespace

std::vector<std::string> with_companions(const ir::Model& model, const std::vector<std::string>& names) {
  std::vector<std::string> all;
  for (const std::string& name : names) {
    all.push_back(name);
    const std::string companion = companion_of(model, name);
    if (!companion.empty() && std::ranges::count(names, companion) == 0) all.push_back(companion);
  }
  return all;
}

void restore_companions(ir::Model& model) {
  std::vector<ir::Value*>& inputs = model.graph->inputs;
  for (auto input = inputs.begin(); input != inputs.end(); ++input) {
    const std::string name = (*input)->name + quant::companion_suffix;
    const bool has_it = input + 1 != inputs.end() && input[1]->name.starts_with(name);
    if (!has_it && needs_companion(model, "input", (*input)->name))
      input = inputs.insert(input + 1, model.graph->add_value(Type::tensor(DType::int64, {}), name));
  }
}

void rename_value(ir::Model& model, const std::string& from, const std::string& to) {
  const std::string companion = companion_of(model, from);
  // Only with a companion can the second of two steps fail.
  ir::Model copy = companion.empty() ? ir::Model() : ir::clone(model);
  ir::Model& edited = companion.empty() ? model : copy;
  passes::rename(edited, from, to);
  if (!companion.empty()) passes::rename(edited, companion, to + quant::companion_suffix);
  for (const char* role : {"input", "output"}) {
    if (auto entry = edited.metadata.extract(quant::metadata_key(role, from)))
      edited.metadata[quant::metadata_key(role, to)] = entry.mapped();
  }
  if (!companion.empty()) model = std::move(copy);
}

void pin_quantized_input(ir::Model& model, const Port& port, Type type) {
  if (!may_be_equal(type, port.type) || (quant::has_companion(type) && !quant::has_companion(port.type)))
    fail("the input '{}' is {}, so it cannot become {}", port.name, port.type.str(), type.str());
  passes::pin_input(model, port.name, quant::words_of(type));
  if (quant::has_companion(port.type) && !quant::has_companion(type)) {
    ir::Graph& graph = *model.graph;
    const auto companion = std::ranges::find(graph.inputs, port.name, &ir::Value::name) + 1;
    const int64_t size = type.has_rank() && !type.dims().empty() ? type.dims().back().size : 1;
    ir::replace_uses(graph, {{*companion, graph.add_constant(Array::from_integers(DType::int64, {}, {&size, 1}))}});
    graph.inputs.erase(companion);
  }
  model.metadata[quant::metadata_key("input", port.name)] = type.str();
}

}  // namespace clew::frontend
