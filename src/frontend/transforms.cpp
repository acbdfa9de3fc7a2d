// Derivatives and batches are recorded as nodes that hold their function. They are expanded when the trace ends.
#include "clew/transforms.h"

#include "frontend/bodies.h"
#include "frontend/functions.h"
#include "frontend/location.h"
#include "frontend/quant/carrier.h"
#include "frontend/quant/words.h"
#include "frontend/shorthand.h"
#include "ir/builder.h"
#include "ir/own_derivatives.h"
#include "ops/transformations.h"
#include "os/shelter.h"
#include "passes/edit.h"

namespace clew::detail {
namespace {

using frontend::concatenated;
using frontend::fail_at;
using frontend::Tracer;

struct Names {
  const char *op, *description;
};
constexpr std::array<Names, 4> kNames{{{"Jvp", "the function of the jvp"},
                                       {"Vjp", "the function of the gradient"},
                                       {"Jacobian", "the function of the Jacobian"},
                                       {"Vmap", "the function of the vmap"}}};

std::vector<Value> record_plain(Tracer& tracer, const Transform& transform, const Body& body, Location where) {
  const auto& [op, description] = kNames[static_cast<size_t>(transform.kind)];
  ir::Node node{.domain = std::string(ops::transformation_domain), .op = op};
  node.inputs = tracer.use(concatenated(transform.arguments, transform.seeds), where);
  if (transform.mode != Mode::automatic) node.set("mode", transform.mode == Mode::forward ? "forward" : "reverse");
  const std::vector<Type> types =
      frontend::located(where, [&] { return ops::transformed_arguments(op, frontend::types_of(transform.arguments)); });
  const auto finish = [&](const std::vector<Value>& /*inputs*/, const Trip& trip) {
    if (trip.state.empty() && trip.slices.empty()) fail_at(where, "the function must return at least one tensor");
    return concatenated(trip.state, trip.slices);
  };
  node.regions.emplace_back("body", frontend::record_body(tracer, description, types, body, finish, where));
  node.outputs = ir::Builder(tracer.graph()).undefined(frontend::located(where, [&] {
                                                         return ops::transformed_results(node);
                                                       }).size());
  return tracer.wrap(tracer.add_node(std::move(node), where).outputs);
}

std::vector<Value> record_transform(Transform transform, const LeafFunction& function, Location where) {
  Tracer& tracer = *frontend::current_tracer();
  const size_t count = transform.arguments.size();
  const Body body = [&](const Value* inputs) {
    return Trip{{}, {}, function(concatenated({inputs, inputs + count}, transform.others).data())};
  };
  if (transform.kind != Transformation::vmap) {
    if (std::ranges::any_of(transform.arguments, frontend::is_quantized))
      fail_at(where, "a quantized tensor has no derivative: unpack it first");
    return record_plain(tracer, transform, body, where);
  }
  // To its tensors, a vmap is a Scan without state.
  frontend::Carrier carrier("vmap", {}, transform.arguments, where);
  transform.arguments = carrier.scanned();
  return carrier.after_trips(record_plain(tracer, transform, carrier.around_trip(body, 0), where));
}

void require_derivatives(std::span<const Value> given, std::span<const Value> of, Location where) {
  if (given.size() != of.size()) fail_at(where, "the rule must give {} tensors, but gives {}", of.size(), given.size());
  for (size_t i = 0; i < of.size(); ++i) {
    if (!frontend::may_be_equal(given[i].type(), of[i].type()))
      fail_at(where, "the rule gives {} as the derivative for {}", given[i].type().str(), of[i].type().str());
  }
}

}  // namespace

std::vector<Value> run_transform(const Transform& transform, const LeafFunction& body, Location where) {
  if (transform.arguments.empty()) fail_at(where, "the argument must hold at least one tensor");
  const auto traced = [&](const Value* inputs) {
    Transform inside = transform;
    for (std::vector<Value>* list : {&inside.arguments, &inside.seeds, &inside.others}) {
      for (Value& value : *list) value = *inputs++;
    }
    return NamedLeaves{record_transform(std::move(inside), body, where), {}};
  };
  return record_and_run(concatenated(concatenated(transform.arguments, transform.seeds), transform.others), traced);
}

std::vector<Value> run_with_rule(Mode mode, const std::vector<Value>& arguments, const LeafFunction& body,
                                 const LeafFunction& rule, Location where) {
  if (!is_tracing()) return body(arguments.data());
  const bool is_forward = mode == Mode::forward;
  size_t count = 0;
  const auto both = [&](const Value* inputs) {
    const std::vector<Value> x(inputs, inputs + arguments.size());
    std::vector<Value> y = body(inputs);
    for (Value& result : y) result = frontend::Shorthand{where}("Identity", {result});
    count = y.size();
    const std::vector<Value> derivatives = frontend::call_as_function(
        ir::rule_domain, "rule", concatenated(concatenated(x, y), is_forward ? x : y), rule, where);
    require_derivatives(derivatives, is_forward ? y : x, where);
    return concatenated(y, derivatives);
  };
  std::vector<Value> results = frontend::call_as_function(
      is_forward ? ir::forward_rule_domain : ir::reverse_rule_domain, "custom", arguments, both, where);
  results.resize(count);
  return results;
}

Value stop_gradient(const Value& x, Location where) {
  if (!is_tracing() || !x.is_traced() || frontend::is_quantized(x)) return x;
  const auto same = [&](const Value* inputs) { return std::vector{frontend::Shorthand{where}("Identity", {*inputs})}; };
  return frontend::call_as_function(ir::stopped_domain, "stop_gradient", {x}, same, where)[0];
}

Value converted_like(const Value& x, const Value& model, Location where) {
  const DType type = model.type().dtype();
  return x.type().dtype() == type ? x : frontend::Shorthand{where}.cast(x, type);
}

Values call_with_weights(const Model& model, const Values& weights, const std::vector<Value>& inputs, Location where) {
  if (weights.names().size() != weights.size()) fail_at(where, "each weight needs its name, as weights() gives them");
  const Model open = frontend::located(where, [&] {
    return os::sheltered([&] { return Model(passes::with_weights_as_inputs(model.ir(), weights.names())); });
  });
  const std::vector<Value> arguments = concatenated({weights.begin(), weights.end()}, inputs);
  // The model is new each time, so only its graph can find earlier code.
  return execute([&](const std::vector<Value>& all) { return open.call(all); }, arguments);
}

}  // namespace clew::detail
