#include "frontend/feedback.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "frontend/shorthand.h"
#include "os/shelter.h"
#include "quant/layout.h"
#include "types/lattice.h"

namespace clew::frontend {
namespace {

/// The inputs or the outputs of a model, with those that feed back set apart.
class Side {
 public:
  Side(std::vector<Port> ports, const std::vector<Feedback>& feedback, std::string Feedback::* name, const char* what) {
    // A quantized port may stand for two of the graph's.
    std::vector<size_t> starts{0};
    for (const Port& port : ports) starts.push_back(starts.back() + (quant::has_companion(port.type) ? 2 : 1));
    const auto take = [&](size_t i, std::vector<Port>& list) {
      list.push_back(ports[i]);
      for (size_t position = starts[i]; position < starts[i + 1]; ++position) order_.push_back(position);
    };
    for (size_t i = 0; i < ports.size(); ++i) {
      if (std::ranges::count(feedback, ports[i].name, name) == 0) take(i, open);
    }
    open_count = order_.size();
    for (const Feedback& each : feedback) {
      const auto port = std::ranges::find(ports, each.*name, &Port::name);
      if (port == ports.end()) {
        fail("the model has no {0} '{1}'; its {0}s are: {2}", what, each.*name, fmt::join(names_of(ports), ", "));
      }
      take(port - ports.begin(), state);
    }
  }

  /// Puts the state last in a list that has an entry for each of the graph's ports.
  template <class T>
  void arrange(std::vector<T>& list) const {
    const std::vector<T> given = std::exchange(list, {});
    for (const size_t position : order_) list.push_back(given[position]);
  }

  std::vector<Port> open, state;
  /// Of the graph's own ports.
  size_t open_count = 0;

 private:
  std::vector<size_t> order_;
};

void check_feedback(const std::vector<Port>& outputs, const std::vector<Port>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port &from = outputs[i], &to = inputs[i];
    if (std::ranges::count(inputs, to.name, &Port::name) > 1) fail("the input '{}' is fed twice", to.name);
    if (!may_be_equal(from.type, to.type) || quant::has_companion(from.type) != quant::has_companion(to.type))
      fail("the output '{}' is {}, so it cannot feed the input '{}', which is {}", from.name, from.type.str(), to.name,
           to.type.str());
  }
}

Value initial_value(const Feedback& feedback, const Port& port, const ir::Graph& graph) {
  if (feedback.initial.has_value()) return feedback.initial;
  if (port.has_default) return Value((*std::ranges::find(graph.inputs, port.name, &ir::Value::name))->default_value);
  const Type type = port.type;
  if (!type.is_tensor() || quant::is_quantized_tensor(type) || !type.has_rank() ||
      !std::ranges::all_of(type.dims(), &Dim::is_fixed)) {
    fail("the input '{}' is {}, so its feedback needs an initial value", port.name, type.str());
  }
  std::vector<int64_t> shape;
  for (const Dim& dim : type.dims()) shape.push_back(dim.size);
  Array zeros = Array::allocate(type.dtype(), shape);
  if (type.dtype() != DType::string) std::memset(zeros.mutable_data(), 0, zeros.bytes());
  return Value(std::move(zeros));
}

}  // namespace

std::vector<Feedback> spelt_out(const std::vector<Feedback>& feedback, const std::vector<Port>& outputs) {
  std::vector<Feedback> all;
  for (const Feedback& each : feedback) {
    const size_t star = each.output.find('*'), input_star = each.input.find('*'), before = all.size();
    const bool is_pattern = star != std::string::npos && input_star != std::string::npos &&
                            std::ranges::count(outputs, each.output, &Port::name) == 0;
    for (const Port& port : is_pattern ? std::span(outputs) : std::span<const Port>()) {
      const std::string &name = port.name, end = each.output.substr(star + 1);
      if (name.size() < star + end.size() || !name.starts_with(each.output.substr(0, star)) || !name.ends_with(end))
        continue;
      const std::string middle = name.substr(star, name.size() - star - end.size());
      all.push_back({name, std::string(each.input).replace(input_star, 1, middle), each.initial});
    }
    if (all.size() == before) all.push_back(each);
  }
  return all;
}

std::vector<Datum> stored_state(const std::vector<Port>& ports, const std::vector<Value>& values) {
  if (values.size() != ports.size()) {
    fail("the state has {} values ({}), but {} were given", ports.size(), fmt::join(names_of(ports), ", "),
         values.size());
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!values[i].has_value()) fail("the model's input '{}' was given no value", ports[i].name);
    check_argument(ports[i], values[i]);
  }
  std::vector<Datum> stored;
  for (const Value& value : to_words(ports, values)) {
    const Datum& datum = data_of(value);
    stored.push_back(datum.is_tensor() ? datum.array().snapshot() : datum);
  }
  return stored;
}

std::pair<ir::Model, StatefulPorts> set_state_apart(const Model& model, const std::vector<Feedback>& feedback) {
  const std::vector<Feedback> pairs = spelt_out(feedback, model.outputs());
  const Side inputs(model.inputs(), pairs, &Feedback::input, "input");
  const Side outputs(model.outputs(), pairs, &Feedback::output, "output");
  check_feedback(outputs.state, inputs.state);
  std::vector<Value> initial;
  for (const Port& port : inputs.state)
    initial.push_back(initial_value(pairs[initial.size()], port, *model.ir().graph));
  StatefulPorts ports{{inputs.open, outputs.open, outputs.open_count},
                      inputs.open_count,
                      inputs.state,
                      stored_state(inputs.state, initial)};

  ir::Model arranged = os::sheltered([&] { return ir::clone(model.ir()); });
  inputs.arrange(arranged.graph->inputs);
  outputs.arrange(arranged.graph->outputs);
  outputs.arrange(arranged.output_names);
  for (ir::Value* input : std::span(arranged.graph->inputs).subspan(inputs.open_count)) input->default_value = {};
  return {std::move(arranged), std::move(ports)};
}

}  // namespace clew::frontend

namespace clew {

std::vector<Feedback> detail::leading_feedback(const Model& model, size_t outputs, const std::vector<Value>& initial) {
  const std::vector<Port> from = model.outputs(), to = model.inputs();
  if (initial.size() != outputs || outputs > to.size())
    fail("the function returns a state of {} values, but the initial state has {}", outputs, initial.size());
  std::vector<Feedback> feedback;
  feedback.reserve(outputs);
  for (size_t i = 0; i < outputs; ++i) feedback.push_back({from[i].name, to[i].name, initial[i]});
  return feedback;
}

}  // namespace clew
