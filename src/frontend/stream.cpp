#include "clew/stream.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/scope/scope_exit.hpp>
#include <cstring>

#include "engine/engine.h"
#include "frontend/calling.h"
#include "frontend/shorthand.h"
#include "os/shelter.h"
#include "quant/layout.h"
#include "types/lattice.h"

namespace clew {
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
        fail("the model has no {0} '{1}'; its {0}s are: {2}", what, each.*name,
             fmt::join(frontend::names_of(ports), ", "));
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
    if (!frontend::may_be_equal(from.type, to.type) || quant::has_companion(from.type) != quant::has_companion(to.type))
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

/// The graph's own inputs for these values of the state.
std::vector<Datum> stored_state(const std::vector<Port>& ports, const std::vector<Value>& values) {
  if (values.size() != ports.size()) {
    fail("the state has {} values ({}), but {} were given", ports.size(), fmt::join(frontend::names_of(ports), ", "),
         values.size());
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!values[i].has_value()) fail("the model's input '{}' was given no value", ports[i].name);
    frontend::check_argument(ports[i], values[i]);
  }
  std::vector<Datum> stored;
  for (const Value& value : frontend::to_words(ports, values)) {
    const Datum& datum = frontend::data_of(value);
    stored.push_back(datum.is_tensor() ? datum.array().snapshot() : datum);
  }
  return stored;
}

/// What the copies of a stream have in common.
struct Plan {
  frontend::Calling calling;
  size_t stored_inputs;
  std::vector<Port> state;
  std::vector<Datum> initial;
};

}  // namespace

class Stream::Runner {
 public:
  Runner(std::shared_ptr<const Plan> shared, std::unique_ptr<ir::Session> session)
      : plan(std::move(shared)),
        session(std::move(session)),
        spare_(plan->initial.size()),
        inputs_(plan->stored_inputs + spare_.size()),
        outputs_(plan->calling.stored_outputs + spare_.size()) {
    set_state(plan->initial);
  }

  void operator()(std::span<const Datum> inputs, std::span<Datum> outputs) {
    if (inputs.size() != plan->stored_inputs || outputs.size() != plan->calling.stored_outputs) {
      fail("the stream has {} inputs and {} outputs, but the call has {} and {}", plan->stored_inputs,
           plan->calling.stored_outputs, inputs.size(), outputs.size());
    }
    const auto exchange = [&] { std::ranges::swap_ranges(outputs, outputs_); };
    std::ranges::copy(inputs, inputs_.begin());
    exchange();
    const boost::scope::scope_exit give_back([&] {
      exchange();
      // Or the caller's next write to an input would copy it.
      std::fill_n(inputs_.begin(), inputs.size(), Datum());
    });
    session->run(inputs_, outputs_);
    // The call before last wrote the spare, and nothing reads it any more.
    for (size_t i = 0; i < spare_.size(); ++i) {
      Datum &next = outputs_[outputs.size() + i], &current = inputs_[inputs.size() + i];
      if (!next && !current) continue;
      current = next;
      std::swap(next, spare_[i]);
    }
  }

  std::vector<Datum> state() const {
    std::vector<Datum> values;
    for (const Datum& value : std::span(inputs_).last(spare_.size()))
      values.push_back(value ? value : session->kept(values.size()));
    return values;
  }
  void set_state(const std::vector<Datum>& values) { std::ranges::copy_backward(values, inputs_.end()); }

  const std::shared_ptr<const Plan> plan;
  const std::unique_ptr<ir::Session> session;

 private:
  std::vector<Datum> spare_;
  /// Those of the graph: the caller's during a call, then the state.
  std::vector<Datum> inputs_, outputs_;
};

Stream::Stream(const Model& model, const std::vector<Feedback>& feedback, const CompileOptions& options) {
  const Side inputs(model.inputs(), feedback, &Feedback::input, "input");
  const Side outputs(model.outputs(), feedback, &Feedback::output, "output");
  check_feedback(outputs.state, inputs.state);
  std::vector<Value> initial;
  for (const Port& port : inputs.state)
    initial.push_back(initial_value(feedback[initial.size()], port, *model.ir().graph));
  auto plan = std::make_shared<const Plan>(Plan{{inputs.open, outputs.open, outputs.open_count},
                                                inputs.open_count,
                                                inputs.state,
                                                stored_state(inputs.state, initial)});

  ir::Model arranged = os::sheltered([&] { return ir::clone(model.ir()); });
  inputs.arrange(arranged.graph->inputs);
  outputs.arrange(arranged.graph->outputs);
  outputs.arrange(arranged.output_names);
  for (ir::Value* input : std::span(arranged.graph->inputs).subspan(inputs.open_count)) input->default_value = {};
  runner_ = std::make_unique<Runner>(plan, engine::open_session(std::move(arranged), plan->initial.size(), options));
}

Stream::Stream(const Stream& other)
    : runner_(std::make_unique<Runner>(other.runner_->plan, other.runner_->session->another())) {
  runner_->set_state(other.runner_->state());
}

Stream::Stream(Stream&& other) noexcept = default;
Stream::~Stream() = default;

Stream& Stream::operator=(Stream other) noexcept {
  std::swap(runner_, other.runner_);
  return *this;
}

void Stream::run(std::span<const Datum> inputs, std::span<Datum> outputs) {
  for (const Datum& output : outputs) frontend::check_not_borrowed(output);
  (*runner_)(inputs, outputs);
}

void Stream::run_values(std::span<const Value* const> inputs, std::span<Value* const> outputs) {
  runner_->plan->calling.call_into(inputs, outputs, *runner_);
}

Values Stream::call(const std::vector<Value>& inputs) { return runner_->plan->calling.call(inputs, *runner_); }

Values Stream::call_named(const std::map<std::string, Value>& values) {
  return call(frontend::arrange(inputs(), values));
}

void Stream::reset() { runner_->set_state(runner_->plan->initial); }

Values Stream::state() const {
  const std::vector<Port>& ports = runner_->plan->state;
  const std::vector<Datum> stored = runner_->state();
  return Values(frontend::from_words(ports, {stored.begin(), stored.end()}), frontend::names_of(ports));
}

void Stream::set_state(const Values& state) {
  runner_->set_state(stored_state(runner_->plan->state, {state.begin(), state.end()}));
}

const std::vector<Port>& Stream::inputs() const { return runner_->plan->calling.inputs; }
const std::vector<Port>& Stream::outputs() const { return runner_->plan->calling.outputs; }

std::string Stream::explain() const { return runner_->session->explain(); }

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
