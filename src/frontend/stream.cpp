#include "clew/stream.h"

#include <algorithm>
#include <boost/scope/scope_exit.hpp>

#include "engine/engine.h"
#include "frontend/feedback.h"
#include "os/shelter.h"

namespace clew {

class Stream::Runner {
 public:
  Runner(std::shared_ptr<const frontend::StatefulPorts> shared, std::unique_ptr<ir::Session> session)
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
  void set_state(const std::vector<Datum>& values) {
    if (!session->keep(values)) std::ranges::copy_backward(values, inputs_.end());
  }

  /// What the copies of a stream have in common.
  const std::shared_ptr<const frontend::StatefulPorts> plan;
  const std::unique_ptr<ir::Session> session;

 private:
  std::vector<Datum> spare_;
  /// Those of the graph: the caller's during a call, then the state.
  std::vector<Datum> inputs_, outputs_;
};

Stream::Stream(const Model& model, const std::vector<Feedback>& feedback, const CompileOptions& options) {
  auto [arranged, ports] = frontend::set_state_apart(model, feedback);
  auto session = engine::open_session(std::move(arranged), ports.initial.size(), options);
  runner_ = std::make_unique<Runner>(std::make_shared<frontend::StatefulPorts>(std::move(ports)), std::move(session));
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

void Stream::prepare(const std::map<std::string, int64_t>& largest, const std::map<std::string, Value>& samples) {
  const ir::Preparation preparation{largest, frontend::data_of(samples), runner_->plan->initial};
  auto prepared =
      std::make_unique<Runner>(runner_->plan, os::sheltered([&] { return runner_->session->prepare(preparation); }));
  prepared->set_state(runner_->state());
  runner_ = std::move(prepared);
}

size_t Stream::process_spans(std::span<const detail::HostSpan> spans) { return runner_->session->process(spans); }

Sizes Stream::output_shape(size_t output) const { return runner_->session->output_shape(output); }

void Stream::reset() { runner_->set_state(runner_->plan->initial); }

Values Stream::state() const {
  const std::vector<Port>& ports = runner_->plan->state;
  const std::vector<Datum> stored = runner_->state();
  return Values(frontend::from_words(ports, {stored.begin(), stored.end()}), frontend::names_of(ports));
}

void Stream::set_state(const Values& state) {
  runner_->set_state(frontend::stored_state(runner_->plan->state, {state.begin(), state.end()}));
}

const std::vector<Port>& Stream::inputs() const { return runner_->plan->calling.inputs; }
const std::vector<Port>& Stream::outputs() const { return runner_->plan->calling.outputs; }

std::string Stream::explain() const { return runner_->session->explain(); }

}  // namespace clew
