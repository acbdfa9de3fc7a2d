#include "clew/executable.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "engine/engine.h"
#include "frontend/ports.h"
#include "frontend/quant/boundary.h"
#include "frontend/symbol.h"
#include "types/fail.h"

namespace clew {
namespace {

using frontend::Access;
using Data = boost::container::small_vector<Datum, 8>;

const Datum& data_of(const Value& value) {
  static const Datum left_out;
  if (const Datum& datum = Access::datum(value)) return datum;
  if (value.is_traced()) fail("compiled code cannot take a traced value: inside a trace, call the Model itself");
  return value.has_value() ? value.datum({}) : left_out;
}

}  // namespace

struct Executable::State {
  std::shared_ptr<const ir::Runnable> runnable;
  std::vector<Port> inputs, outputs;
  /// The graph's own, among which are the last sizes of quantized outputs.
  size_t stored_outputs;
  bool has_quantized = frontend::has_quantized(inputs) || frontend::has_quantized(outputs);
};

Executable::Executable(const Model& model, const CompileOptions& options)
    : state_(std::make_shared<const State>(State{engine::compile(model.ir(), options), model.inputs(), model.outputs(),
                                                 model.ir().output_names.size()})) {}

const std::vector<Port>& Executable::inputs() const { return state_->inputs; }
const std::vector<Port>& Executable::outputs() const { return state_->outputs; }

void Executable::run(std::span<const Datum> inputs, std::span<Datum> outputs) const {
  state_->runnable->run(inputs, outputs);
}

void Executable::run_values(std::span<const Value* const> inputs, std::span<Value* const> outputs) const {
  if (state_->has_quantized) {
    std::vector<Value> given;
    for (const Value* input : inputs) given.push_back(*input);
    const Values results = call(given);
    for (size_t i = 0; i < outputs.size(); ++i) *outputs[i] = results[i];
    return;
  }
  Data arguments(state_->inputs.size()), results(outputs.size());
  if (inputs.size() == state_->inputs.size()) {
    for (size_t i = 0; i < inputs.size(); ++i) arguments[i] = data_of(*inputs[i]);
  } else {
    auto next = inputs.begin();
    for (const size_t i : frontend::positions_for(state_->inputs, inputs.size(), "input"))
      arguments[i] = data_of(**next++);
  }
  const auto exchange = [&] {
    for (size_t i = 0; i < outputs.size(); ++i) std::swap(Access::datum(*outputs[i]), results[i]);
  };
  exchange();
  try {
    state_->runnable->run({arguments.data(), arguments.size()}, {results.data(), results.size()});
  } catch (...) {
    exchange();
    throw;
  }
  for (size_t i = 0; i < outputs.size(); ++i) Access::set(*outputs[i], std::move(results[i]));
}

Values Executable::call(const std::vector<Value>& arguments) const {
  std::vector<Datum> inputs, outputs(state_->stored_outputs);
  for (const Value& value : frontend::to_words(state_->inputs, frontend::arrange(state_->inputs, arguments)))
    inputs.push_back(data_of(value));
  run(inputs, outputs);
  return Values(frontend::from_words(state_->outputs, {outputs.begin(), outputs.end()}),
                frontend::names_of(state_->outputs));
}

Values Executable::call_named(const std::map<std::string, Value>& arguments) const {
  return call(frontend::arrange(state_->inputs, arguments));
}

std::string Executable::explain() const { return state_->runnable->explain(); }

int Executable::fallback_nodes() const { return state_->runnable->fallback_nodes(); }

}  // namespace clew
