#include "clew/executable.h"

#include "engine/engine.h"
#include "frontend/calling.h"
#include "os/shelter.h"

namespace clew {

struct Executable::State {
  std::shared_ptr<const ir::Runnable> runnable;
  frontend::Calling calling;

  void operator()(std::span<const Datum> inputs, std::span<Datum> outputs) const { runnable->run(inputs, outputs); }
};

struct Executable::Prepared {
  std::unique_ptr<ir::Session> session;
};

Executable::Executable(const Model& model, const CompileOptions& options)
    : state_(std::make_shared<const State>(State{engine::compile(model.ir(), options),
                                                 {model.inputs(), model.outputs(), model.ir().output_names.size()}})) {}

Executable::Executable(const Executable& other)
    : state_(other.state_),
      prepared_(other.prepared_ ? std::make_unique<Prepared>(other.prepared_->session->another()) : nullptr) {}

Executable::Executable(Executable&& other) noexcept = default;
Executable::~Executable() = default;

Executable& Executable::operator=(Executable other) noexcept {
  std::swap(state_, other.state_), std::swap(prepared_, other.prepared_);
  return *this;
}

void Executable::prepare(const std::map<std::string, int64_t>& largest, const std::map<std::string, Value>& samples) {
  const ir::Preparation preparation{largest, frontend::data_of(samples)};
  prepared_ = std::make_unique<Prepared>(os::sheltered([&] { return state_->runnable->prepare(preparation); }));
}

size_t Executable::process_spans(std::span<const detail::HostSpan> spans) {
  if (!prepared_) ir::Session::refuse_unprepared();
  return prepared_->session->process(spans);
}

Sizes Executable::output_shape(size_t output) const {
  if (!prepared_) ir::Session::refuse_unprepared();
  return prepared_->session->output_shape(output);
}

const std::vector<Port>& Executable::inputs() const { return state_->calling.inputs; }
const std::vector<Port>& Executable::outputs() const { return state_->calling.outputs; }

void Executable::run(std::span<const Datum> inputs, std::span<Datum> outputs) const {
  for (const Datum& output : outputs) frontend::check_not_borrowed(output);
  (*state_)(inputs, outputs);
}

void Executable::run_values(std::span<const Value* const> inputs, std::span<Value* const> outputs) const {
  state_->calling.call_into(inputs, outputs, *state_);
}

Values Executable::call(const std::vector<Value>& arguments) const { return state_->calling.call(arguments, *state_); }

Values Executable::call_named(const std::map<std::string, Value>& arguments) const {
  return call(frontend::arrange(inputs(), arguments));
}

std::string Executable::explain() const {
  return prepared_ ? prepared_->session->explain() : state_->runnable->explain();
}

int Executable::fallback_nodes() const { return state_->runnable->fallback_nodes(); }

}  // namespace clew
