#include "clew/trace.h"

#include <cctype>

#include "engine/engine.h"
#include "frontend/location.h"
#include "frontend/quant/boundary.h"
#include "frontend/tracer.h"
#include "ir/names.h"
#include "ir/signature.h"

namespace clew::detail {
namespace {

using frontend::Access;
using frontend::Tracer;

Type with_dims(Type type, const std::vector<Dim>& dims) {
  if (type.kind() == Type::Kind::sequence) return Type::sequence(with_dims(type.element(), dims));
  if (type.kind() == Type::Kind::optional) return Type::optional(with_dims(type.element(), dims));
  return type.is_tensor() ? Type::tensor(type.element(), dims) : type;
}

/// A member's path as it is, and a mere position after `role`.
std::string name_from_path(const std::string& path, const std::string& role) {
  if (path.empty()) return role;
  return std::isdigit(static_cast<unsigned char>(path[0])) != 0 ? role + '_' + path : path;
}

/// Names that the user chose are kept as they are, so they are claimed first.
std::vector<std::string> name_inputs(const NamedLeaves& examples, ir::Names& names) {
  std::vector<std::string> chosen;
  for (const Value& example : examples.values) {
    const std::string& name = chosen.emplace_back(example.name());
    if (!name.empty() && names.claim(name) != name) fail("two inputs are named '{}'", name);
  }
  for (size_t i = 0; i < chosen.size(); ++i) {
    // A path starts with the argument's position.
    const size_t dot = examples.paths[i].find('.');
    const std::string path = dot == std::string::npos ? "" : examples.paths[i].substr(dot + 1);
    if (chosen[i].empty()) chosen[i] = names.claim(name_from_path(path, "input"));
  }
  return chosen;
}

std::vector<std::string> name_outputs(const NamedLeaves& outputs, ir::Names& names) {
  std::vector<std::string> chosen;
  for (size_t i = 0; i < outputs.values.size(); ++i) {
    std::string name(outputs.values[i].name());
    if (name.empty()) name = name_from_path(outputs.paths.empty() ? "" : outputs.paths[i], "output");
    // State that goes in as "h" comes out as "h_out".
    chosen.push_back(names.claim(name) == name ? name : names.claim(name + "_out"));
  }
  return chosen;
}

ir::Model record_graph(const NamedLeaves& examples, const TracedBody& body) {
  Tracer tracer;
  ir::Names names;
  std::vector<Value> inputs;
  for (std::string& name : name_inputs(examples, names)) {
    const Value& example = examples.values[inputs.size()];
    if (!example.has_value()) fail("the example for the input '{}' has no value: make it an Input or a tensor", name);
    inputs.push_back(tracer.add_input(example.type(), std::move(name)));
    if (example.is_traced()) tracer.graph().inputs.back()->default_value = Access::symbol(example)->default_value;
  }
  const NamedLeaves outputs = body(inputs.data());
  if (outputs.values.empty()) fail("a traced function must return at least one tensor");
  tracer.model().output_names = name_outputs(outputs, names);
  for (size_t i = 0; i < outputs.values.size(); ++i) {
    if (!outputs.values[i].has_value()) fail("the output '{}' has no value", tracer.model().output_names[i]);
  }
  tracer.graph().outputs = tracer.use(outputs.values, {});
  return tracer.finish();
}

}  // namespace

Value placeholder(std::string name, Type type, const std::vector<Dim>* dims, const Value* fallback) {
  frontend::Symbol symbol{.name = std::move(name), .type = dims ? with_dims(type, *dims) : type};
  if (fallback) {
    const Datum& datum = fallback->datum({});
    if (!datum.is_tensor()) fail("the default of the input '{}' must be a tensor", symbol.name);
    ir::check_input(symbol.name, symbol.type, datum);
    symbol.default_value = datum.array().snapshot();
  }
  return Access::make(std::move(symbol));
}

Model record(const NamedLeaves& examples, const TracedBody& body) {
  frontend::Boundary boundary(examples);
  ir::Model model = record_graph(boundary.examples(), boundary.around(body));
  engine::expand_transformations(*model.graph, model);
  return Model(boundary.annotate(std::move(model)));
}

std::vector<Value> record_and_run(const std::vector<Value>& arguments, const TracedBody& body) {
  if (is_tracing()) return body(arguments.data()).values;
  std::vector<Datum> inputs;
  frontend::Boundary boundary({arguments, std::vector<std::string>(arguments.size())});
  NamedLeaves examples = boundary.examples();
  for (Value& example : examples.values) example = Value(inputs.emplace_back(example.datum({})));
  ir::Model model = record_graph(examples, boundary.around(body));
  std::vector<Datum> outputs(model.output_names.size());
  const auto code = engine::compile_cached(std::move(model), *frontend::eager_options(), inputs);
  code->run(inputs, outputs);
  return boundary.results({outputs.begin(), outputs.end()});
}

}  // namespace clew::detail
