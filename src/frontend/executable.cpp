#include "clew/executable.h"

#include "engine/engine.h"
#include "frontend/calling.h"

namespace clew {

struct Executable::State {
  std::shared_ptr<const ir::Runnable> runnable;
  frontend::Calling calling;

  void operator()(std::span<const Datum> inputs, std::span<Datum> outputs) const { runnable->run(inputs, outputs); }
};

Executable::Executable(const Model& model, const CompileOptions& options)
    : state_(std::make_shared<const State>(State{engine::compile(model.ir(), options),
                                                 {model.inputs(), model.outputs(), model.ir().output_names.size()}})) {}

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

std::string Executable::explain() const { return state_->runnable->explain(); }

int Executable::fallback_nodes() const { return state_->runnable->fallback_nodes(); }

}  // namespace clew
