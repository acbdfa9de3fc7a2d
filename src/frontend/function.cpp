#include "clew/function.h"

#include "engine/engine.h"
#include "frontend/bodies.h"
#include "frontend/functions.h"
#include "frontend/location.h"
#include "frontend/quant/carrier.h"
#include "ir/retype.h"
#include "ir/splice.h"
#include "ops/traits.h"
#include "types/lattice.h"

namespace clew::frontend {
namespace {

constexpr std::string_view function_domain = "local";

/// A model that only calls the function. Splicing it in stores that unless an equal one is there already.
ir::Model call_of(ir::Function function, Location where) {
  ir::Model model;
  for (const ir::Value* input : function.body->inputs) model.graph->add_input(input->type);
  ir::Node* call =
      model.graph->add_node(function.name, model.graph->inputs, function.body->outputs.size(), {}, function.domain);
  call->location = location(where);
  model.graph->outputs = call->outputs;
  model.functions.push_back(std::move(function));
  return model;
}

std::vector<ir::Value*> add_call(Tracer& tracer, ir::Function function, const std::vector<ir::Value*>& inputs,
                                 Location where) {
  ir::Graph& body = *function.body;
  // A call would hide a check or a print from the passes.
  if (function.domain == function_domain && ops::has_effect(body)) return ir::splice(body, tracer.graph(), inputs);
  if (body.outputs.empty()) return {};
  engine::expand_transformations(body, tracer.model());
  // Other calls may share the body, with other sizes.
  ir::weaken_types(body, without_shapes);
  return ir::splice(call_of(std::move(function), where), tracer.graph(), inputs, tracer.model().functions);
}

}  // namespace

std::vector<Value> call_as_function(std::string_view domain, const std::string& name,
                                    const std::vector<Value>& arguments,
                                    const std::function<std::vector<Value>(const Value*)>& body, Location where) {
  Tracer* tracer = current_tracer();
  std::vector<ir::Value*> inputs = tracer->use(arguments, where);
  std::unique_ptr<ir::Graph> graph;
  {
    Tracer::Body scope(*tracer, Tracer::Body::Kind::function, fmt::format("the function {}", name));
    std::vector<Value> parameters;
    parameters.reserve(inputs.size());
    for (const ir::Value* input : inputs) parameters.push_back(tracer->add_input(input->type));
    const std::vector<Value> results = body(parameters.data());
    tracer->graph().outputs = tracer->use(results, where);
    inputs = concatenated(inputs, scope.captured());
    graph = scope.take();
  }
  std::vector<Type> types;
  for (const ir::Value* output : graph->outputs) types.push_back(output->type);
  const std::vector<ir::Value*> outputs =
      add_call(*tracer, {std::string(domain), name, std::move(graph)}, inputs, where);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i]->type = types[i];
  return tracer->wrap(outputs);
}

}  // namespace clew::frontend

std::vector<clew::Value> clew::detail::run_function(const std::string& name, const std::vector<Value>& arguments,
                                                    const Body& body, Location where) {
  if (name.empty()) frontend::fail_at(where, "a function needs a name");
  if (!frontend::current_tracer()) return body(arguments.data()).state;
  frontend::Carrier carrier("a function", arguments, {}, where);
  const auto words = [branch = carrier.around_branch(body)](const Value* inputs) { return branch(inputs).state; };
  return carrier.after_branches(
      frontend::call_as_function(frontend::function_domain, name, carrier.state(), words, where));
}
