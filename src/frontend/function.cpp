#include "clew/function.h"

#include "frontend/bodies.h"
#include "frontend/location.h"
#include "frontend/quant/carrier.h"
#include "ir/retype.h"
#include "ir/splice.h"
#include "ops/traits.h"
#include "types/lattice.h"

namespace clew::detail {
namespace {

constexpr const char* function_domain = "local";

/// A model that only calls `body`. Splicing it in stores the body unless an equal one is there already.
ir::Model call_of(const std::string& name, std::unique_ptr<ir::Graph> body, Location where) {
  ir::Model model;
  for (const ir::Value* input : body->inputs) model.graph->add_input(input->type);
  ir::Node* call = model.graph->add_node(name, model.graph->inputs, body->outputs.size(), {}, function_domain);
  call->location = frontend::location(where);
  model.graph->outputs = call->outputs;
  model.functions.push_back({function_domain, name, std::move(body)});
  return model;
}

std::vector<ir::Value*> add_call(frontend::Tracer& tracer, const std::string& name, std::unique_ptr<ir::Graph> body,
                                 const std::vector<ir::Value*>& inputs, Location where) {
  // A call would hide a check or a print from the passes.
  if (ops::has_effect(*body)) return ir::splice(*body, tracer.graph(), inputs);
  if (body->outputs.empty()) return {};
  // Other calls may share the body, with other sizes.
  ir::weaken_types(*body, without_shapes);
  return ir::splice(call_of(name, std::move(body), where), tracer.graph(), inputs, tracer.model().functions);
}

std::vector<Value> call_with_words(const std::string& name, const std::vector<Value>& arguments, const Body& body,
                                   Location where) {
  frontend::Tracer* tracer = frontend::current_tracer();
  std::vector<ir::Value*> inputs = tracer->use(arguments, where);
  std::unique_ptr<ir::Graph> graph;
  {
    frontend::Tracer::Body scope(*tracer, frontend::Tracer::Body::Kind::function, fmt::format("the function {}", name));
    std::vector<Value> parameters;
    parameters.reserve(inputs.size());
    for (const ir::Value* input : inputs) parameters.push_back(tracer->add_input(input->type));
    const std::vector<Value> results = body(parameters.data()).state;
    tracer->graph().outputs = tracer->use(results, where);
    inputs = frontend::concatenated(inputs, scope.captured());
    graph = scope.take();
  }
  std::vector<Type> types;
  for (const ir::Value* output : graph->outputs) types.push_back(output->type);
  const std::vector<ir::Value*> outputs = add_call(*tracer, name, std::move(graph), inputs, where);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i]->type = types[i];
  return tracer->wrap(outputs);
}

}  // namespace

std::vector<Value> run_function(const std::string& name, const std::vector<Value>& arguments, const Body& body,
                                Location where) {
  if (name.empty()) frontend::fail_at(where, "a function needs a name");
  if (!frontend::current_tracer()) return body(arguments.data()).state;
  frontend::Carrier carrier("a function", arguments, {}, where);
  return carrier.after_branches(call_with_words(name, carrier.state(), carrier.around_branch(body), where));
}

}  // namespace clew::detail
