#include "native/compiled_model.h"

#include <fmt/format.h>

#include "native/codegen/compiler.h"
#include "native/kernel/report.h"
#include "native/pipeline.h"
#include "types/printable.h"

namespace clew::native {
namespace {

std::vector<CompiledModel::Port> ports_of(const Program& program, const std::vector<Stage*>& stages) {
  std::vector<CompiledModel::Port> ports;
  for (const Stage* stage : stages) {
    CompiledModel::Port& port = ports.emplace_back();
    if (!stage) continue;
    port = {.is_left_out = false, .type = stage->type};
    for (const Expr size : stage->shape) port.shape.push_back(size.integer().value_or(-1));
    const Buffer& buffer = *program.buffer_of(*stage);
    if (const auto* held = buffer.as<place::Held>()) port.handle = held->handle, port.held_type = held->type;
    if (const auto* state = buffer.as<place::State>()) port.state = static_cast<int64_t>(state->number);
  }
  return ports;
}

std::string in_words(const Carry& carry) {
  switch (carry.kind) {
    case Carry::appended: return fmt::format("grows in place along axis {}", carry.outermost);
    case Carry::ring:
    case Carry::backward_ring: return fmt::format("is a ring along axis {}", carry.outermost);
    case Carry::updated: return "is updated in place";
    case Carry::replaced: return "is written whole, at the end of a call";
    default: return "is written whole, to two buffers in turn";
  }
}

}  // namespace

void share_constants(CompiledModel& model, const CompiledModel& other) {
  for (Array& constant : model.constants) {
    if (const auto same = std::ranges::find(other.constants, constant); same != other.constants.end()) constant = *same;
  }
}

std::vector<Failure> failures_in(LoopProgram& loops) {
  std::vector<Failure> failures(loops.source.failures.size());
  const auto keep = [&](const Check& check) { failures[check.failure] = loops.source.failures[check.failure]; };
  for_each<Check>(loops.body, keep);
  for_each<Kernel>(loops.body, [&](const Kernel& kernel) { for_each<Check>(kernel.routine->procedure, keep); });
  return failures;
}

Wording wording_of(const Failure& failure) {
  if (failure.node.empty()) return {printable(failure.message), ""};
  return {printable(failure.node) + ": ", printable(failure.message)};
}

CompiledModel compile_loops(LoopProgram& loops, const std::string& hidden_name) {
  ObjectCode code = compile_program(loops, hidden_name);
  return {std::move(code.bytes), std::move(code.constants), failures_in(loops), loops.slots, std::move(code.gpu_code)};
}

CompiledModel compile_model(Scheduled& scheduled, const ir::Graph& graph, const std::string& hidden_name) {
  const Program& program = scheduled.program;
  CompiledModel model = compile_loops(scheduled.loops, hidden_name);
  model.is_random = scheduled.is_random;
  model.inputs = ports_of(program, program.inputs);
  model.outputs = ports_of(program, program.outputs);
  model.input_forms = scheduled.lowered.inputs;
  model.output_forms = scheduled.lowered.outputs;

  for_each<External>(scheduled.loops.body, [&](const External& call) {
    const Fallback& fallback = scheduled.lowered.fallbacks[call.id];
    model.externals.push_back({call.id, fallback.node, fallback.reason,
                               std::make_shared<ir::Model>(ir::clone(fallback.model)), fallback.operands,
                               ports_of(program, call.operands), ports_of(program, call.results), fallback.is_postponed,
                               fallback.is_print});
  });
  model.held.resize(program.handles);
  for (const Buffer& buffer : program.buffers) {
    if (const auto* held = buffer.as<place::Held>(); held && held->initial) model.held[held->handle] = held->initial;
  }

  model.kernels_report = Report(scheduled.loops, [&](int id) { return scheduled.describe_fallback(id); }).text();
  for (const ir::Value* input : std::span(graph.inputs).last(program.states.size())) {
    const Carry& carry = model.carries.emplace_back(program.states[model.carries.size()].carry);
    model.state_report += fmt::format("State '{}' {}\n", input->name, in_words(carry));
  }
  return model;
}

}  // namespace clew::native
