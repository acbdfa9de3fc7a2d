#include "native/variant.h"

#include <algorithm>

#include "clew/stop.h"
#include "ir/signature.h"
#include "native/codegen/compiler.h"
#include "native/kernel/narrow.h"
#include "native/lower/boundary.h"
#include "native/pipeline.h"
#include "native/runtime/guard.h"
#include "native/runtime/parallel.h"
#include "os/entropy.h"
#include "types/fail.h"

namespace clew::native {

Variant::Port::Port(const Program& program, const Stage* stage) {
  if (!stage) return;
  is_left_out = false;
  type = stage->type;
  for (const Expr size : stage->shape) shape.push_back(size.integer().value_or(-1));
  const Buffer& buffer = *program.buffer_of(*stage);
  if (const auto* held = buffer.as<place::Held>()) handle = held->handle, opaque_type = held->type;
  if (const auto* state = buffer.as<place::State>()) resident = state->number;
}

bool Variant::Port::accepts(const Datum& datum) const {
  if (is_left_out || !datum) return is_left_out && !datum;
  if (type == DType::undefined) return ir::fits(datum, opaque_type);
  return datum.is_tensor() && accepts(datum.array().dtype(), datum.array().shape());
}

bool Variant::Port::accepts(DType dtype, Sizes sizes) const {
  const auto agree = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
  return dtype == type && std::ranges::equal(shape, sizes, agree);
}

Variant::Variant(const ir::Graph& graph, Scheduled& scheduled, const Host& host) : workers_(workers_for(host)) {
  Program& program = scheduled.program;
  const auto& [fallbacks, input_forms, output_forms, needs_call] = scheduled.lowered;
  is_random_ = scheduled.is_random;

  const auto describe = [&](int id) { return scheduled.describe_fallback(id); };
  const auto ports_of = [&](const std::vector<Stage*>& stages) {
    std::vector<Port> ports;
    for (const Stage* stage : stages) ports.emplace_back(program, stage);
    return ports;
  };
  for_each<External>(scheduled.loops.body, [&](const External& call) {
    const auto* s = &call;
    ExternalNode& node = externals_[s->id] = {fallbacks[s->id].node, ports_of(s->operands), ports_of(s->results),
                                              fallbacks[s->id].operands};
    try {
      node.runnable = host.fall_back(fallbacks[s->id].model);
    } catch (const Error& error) {
      fail("{}, and ONNX Runtime cannot run it either: {}", describe(s->id), error.what());
    }
  });
  report_ = Report(scheduled.loops, describe);
  ObjectCode object = compile_program(scheduled.loops);
  code_ = load_code(object.bytes);

  constants_ = std::move(object.constants);
  for (Array& constant : constants_) {
    if (uses_guard_pages()) constant = guarded_copy(constant);
    constant_addresses_.push_back(constant.data());
  }
  inputs_ = ports_of(program.inputs);
  outputs_ = ports_of(program.outputs);
  input_forms_ = input_forms;
  output_forms_ = output_forms;
  is_direct_ = inputs_.size() == input_forms.size() && outputs_.size() == output_forms.size() && !uses_guard_pages() &&
               std::ranges::all_of(outputs_, [](const Port& port) { return port.type == declared(port.type); });
  for (const StreamState& state : program.states) carries_.push_back(state.carry);
  const std::span carries = carries_;
  for (size_t i = 0; i < carries.size(); ++i)
    state_report_ +=
        fmt::format("State '{}' {}\n", std::span(graph.inputs).last(carries.size())[i]->name, carries[i].text());
  slots_ = scheduled.loops.slots;
  held_at_start_.resize(program.handles);
  for (const Buffer& buffer : program.buffers) {
    if (const auto* held = buffer.as<place::Held>(); held && held->initial)
      held_at_start_[held->handle] = held->initial;
  }
  failures_ = std::move(program.failures);
}

/// The host's side of the C interface, for one call. No exception may pass through generated code.
struct Variant::Call : clew_context {
  const Variant& variant;
  std::span<Datum> outputs;
  Workspace& workspace;
  std::exception_ptr error;
  GuardedMemory* guarded_memory = nullptr;

  Call(const Variant& variant, std::span<Datum> outputs, Workspace& workspace, std::atomic<uint64_t>& calls)
      : variant(variant), outputs(outputs), workspace(workspace) {
    stop = reinterpret_cast<const volatile int32_t*>(&StopScope::flag());
    call_number = entropy = 0;
    if (variant.is_random_) {
      call_number = calls++;
      entropy = os::fresh_seed();
    }
    constants = variant.constant_addresses_.data();
    slots = workspace.slots.data();
    workers = variant.workers_;
    parallel = run_in_parallel;
    grow = [](clew_context* c, clew_slot* slot, int64_t bytes, int32_t keeps) {
      return guarded(c, [&](Call& call) {
        call.guarded_memory ? call.guarded_memory->resize(*slot, bytes, keeps != 0)
                            : call.workspace.grow(*slot, bytes, keeps != 0);
        return 1;
      });
    };
    output = [](clew_context* c, int64_t index, const int64_t* shape) {
      return guarded(c, [&](Call& call) { return call.make_output(index, shape); });
    };
    external = [](clew_context* c, int64_t id, const clew_tensor* operands, clew_tensor* results) {
      return guarded(c, [&](Call& call) {
        return call.run_external(call.variant.externals_.at(static_cast<int>(id)), operands, results), 1;
      });
    };
  }

  template <class Action>
  static std::invoke_result_t<Action, Call&> guarded(clew_context* context, const Action& action) noexcept {
    Call& call = *static_cast<Call*>(context);
    try {
      return action(call);
    } catch (...) {
      call.error = std::current_exception();
      return {};
    }
  }

  void* make_output(int64_t index, const int64_t* sizes) {
    if (index < 0) return workspace.residents[Resident::state_of(index)].reserve(Resident::part_of(index), sizes);
    const Port& port = variant.outputs_[index];
    const Sizes shape(sizes, port.shape.size());
    const Array& old = outputs[index].array();
    if (!old || !old.is_exclusive() || old.dtype() != port.type || !std::ranges::equal(old.shape(), shape)) {
      outputs[index] = Array::allocate(port.type, shape);
    }
    Array& array = outputs[index].array();
    return guarded_memory ? const_cast<void*>((array = guarded_copy(array)).data()) : array.mutable_data();
  }

  void run_external(const ExternalNode& node, const clew_tensor* operands, clew_tensor* results) {
    std::vector<Datum> parts, given(node.forms.size()), made(node.results.size());
    for (const Port& port : node.operands) {
      const clew_tensor& tensor = *operands++;
      parts.push_back(port.handle >= 0 ? workspace.held[port.handle]
                                       : Array::borrow(port.type, {tensor.shape, port.shape.size()}, tensor.data));
    }
    put_together(parts, node.forms, given);
    try {
      node.runnable->run(given, made);
    } catch (const Error& cause) {
      fail("{}: {}", node.description, cause.what());
    }
    for (size_t i = 0; i < made.size(); ++i) {
      const Port& port = node.results[i];
      if (port.type != DType::undefined && !port.accepts(made[i])) {
        fail("{}: output {} is a {}, but the model says {}", node.description, i, made[i].type().str(),
             port.opaque_type.str());
      }
      // A result may be one of the operands, whose memory is about to be used again.
      const Datum& held = workspace.held[port.handle] = made[i].is_tensor() ? made[i].array().snapshot() : made[i];
      if (held.is_tensor()) results[i] = {const_cast<void*>(held.array().data()), held.array().shape().data()};
    }
  }
};

bool Variant::try_run(std::span<const Datum> inputs, std::span<Datum> outputs, Workspace& workspace,
                      std::atomic<uint64_t>& calls) const {
  if (workspace.slots.size() < slots_) workspace.slots.resize(slots_);
  Call call(*this, outputs, workspace, calls);
  if (is_direct_) return try_parts(inputs, call);

  std::vector<Datum> given, made(outputs_.size());
  if (!take_apart(inputs, input_forms_, given)) return false;
  GuardedMemory memory;
  std::vector<clew_slot> slots(uses_guard_pages() ? slots_ : 0);
  if (uses_guard_pages()) {
    call.guarded_memory = &memory;
    call.slots = slots.data();
    for (Datum& part : given) {
      if (part.is_tensor() && is_native(part.array().dtype())) part = guarded_copy(part.array());
    }
  }
  call.outputs = made;
  if (!try_parts(given, call)) return false;
  put_together(made, output_forms_, outputs);
  return true;
}

bool Variant::try_parts(std::span<const Datum> inputs, Call& call) const {
  Workspace& workspace = call.workspace;
  const std::span<Datum> outputs = call.outputs;
  if (workspace.inputs.size() < inputs.size()) workspace.inputs.resize(inputs.size());
  if (!held_at_start_.empty()) workspace.held = held_at_start_;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = inputs_[i];
    if (port.resident) {
      const Resident& resident = workspace.residents[*port.resident];
      if (!port.accepts(resident.type(), resident.shape())) return false;
      workspace.inputs[i] = resident.tensor();
      continue;
    }
    if (!port.accepts(inputs[i])) return false;
    if (port.handle >= 0) {
      workspace.held[port.handle] = inputs[i];
    } else if (!port.is_left_out) {
      workspace.inputs[i] = {const_cast<void*>(inputs[i].array().data()), inputs[i].array().shape().data()};
    }
  }

  const int32_t status = *call.stop == 0 ? code_.entry(&call, workspace.inputs.data()) : CLEW_STOPPED;
  if (status == CLEW_STOPPED) StopScope::check();
  if (status == CLEW_HOST_FAILED) std::rethrow_exception(call.error);
  if (status != CLEW_OK) {
    const Failure& failure = failures_[status - CLEW_FIRST_FAILURE];
    if (failure.is_miss) return false;
    if (failure.node.empty()) throw Error(failure.message);
    const std::vector<std::optional<int64_t>> details(std::begin(call.details), std::end(call.details));
    fail("{}: {}", failure.node, fill_in(failure.message, details));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs_[i].handle < 0) continue;
    const Datum& held = workspace.held[outputs_[i].handle];
    outputs[i] = held.is_tensor() ? held.array().snapshot() : held;
  }
  return true;
}

}  // namespace clew::native
