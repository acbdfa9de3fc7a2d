#include "native/variant.h"

#include <boost/scope/scope_exit.hpp>

#include <algorithm>
#include <ranges>

#include "clew/stop.h"
#include "ir/signature.h"
#include "native/kernel/narrow.h"
#include "native/lower/boundary.h"
#include "native/pipeline.h"
#include "native/runtime/guard.h"
#include "native/runtime/pool.h"
#include "ops/effects.h"
#include "os/entropy.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using Port = CompiledModel::Port;

bool fits(const Port& port, const Datum& datum) {
  if (port.is_left_out || !datum) return port.is_left_out && !datum;
  if (port.type == DType::undefined) return ir::fits(datum, port.held_type);
  const clew_port wanted = port.for_runtime();
  const Array& array = datum.array();
  return array && clew_fits(&wanted, static_cast<int>(array.dtype()), std::ssize(array.shape()), array.shape().data());
}

clew_tensor tensor_of(const Array& array) { return {const_cast<void*>(array.data()), array.shape().data()}; }

bool fits(const Port& port, const DeviceArray& array, Device device) {
  const clew_port wanted = port.for_runtime();
  return array.device == device && !port.is_left_out && port.handle < 0 &&
         clew_fits(&wanted, static_cast<int>(array.dtype), std::ssize(array.shape), array.shape.data());
}

bool is_packed_later(const Port& port) { return port.type != declared(port.type); }

/// The model is a `Print` alone, which has its constants in it.
void print(const ir::Model& model, std::span<const Datum> given) {
  const ir::Node& node = *model.graph->nodes[0];
  std::vector<Datum> values;
  for (auto next = given.begin(); const ir::Value* input : node.inputs)
    values.push_back(input->constant ? Datum(input->constant) : *next++);
  ops::perform(ops::effect_of(node), values);
}

}  // namespace

Variant::Variant(CompiledModel compiled, const Host& host, std::optional<Report> profile)
    : code_(std::move(compiled)),
      is_direct_(model().inputs.size() == model().input_forms.size() &&
                 model().outputs.size() == model().output_forms.size() && !uses_guard_pages() &&
                 std::ranges::none_of(model().outputs, is_packed_later)),
      device_(host.device),
      threads_(static_cast<int32_t>(workers_for(host))),
      profile_(std::move(profile)) {
  for (const CompiledModel::External& external : model().externals) {
    if (external.is_postponed || external.is_print) {
      fallbacks_[external.id] = {&external, external.is_print ? nullptr : host.compile_postponed(*external.model)};
      continue;
    }
    try {
      fallbacks_[external.id] = {&external, host.fall_back(*external.model)};
    } catch (const Error& error) {
      fail("{}: {}, and ONNX Runtime cannot run it either: {}", external.node, external.reason, error.what());
    }
  }
}

std::string Variant::report() const {
  std::string text = (profile_ ? profile_->text() : model().kernels_report) + model().state_report;
  for (const auto& [external, runnable] : std::views::values(fallbacks_)) {
    if (external->is_postponed) text += fmt::format("\nFor {}:\n{}", external->node, runnable->explain());
  }
  return text;
}

int Variant::fallback_nodes() const {
  int count = 0;
  for (const auto& [external, runnable] : std::views::values(fallbacks_)) {
    if (!external->is_print) count += external->is_postponed ? runnable->fallback_nodes() : 1;
  }
  return count;
}

/// What the runtime calls back. No exception may pass through generated code.
struct Variant::Call {
  const Variant& variant;
  Workspace& workspace;
  std::span<Datum> outputs;
  ir::Lender* lender;
  std::exception_ptr error;
  GuardedMemory* guarded_memory = nullptr;
  std::span<const Datum> inputs;

  /// A member as a function of C, whose first argument is the workspace or the context that it starts with.
  template <auto member, class Result, class First, class... Rest>
  static Result callback(First* first, Rest... rest) noexcept {
    Call& call = *static_cast<Call*>(reinterpret_cast<clew_workspace*>(first)->setup.user);
    try {
      return (call.*member)(rest...);
    } catch (...) {
      call.error = std::current_exception();
      return {};
    }
  }

  static void run_on_lender(void* call, void (*task)(void*, int64_t), void* job, int64_t parts) {
    static_cast<Call*>(call)->lender->run_parts(task, job, parts);
  }

  void* place_output(int64_t index, const int64_t* sizes) {
    const Port& port = variant.model().outputs[index];
    const Sizes shape(sizes, port.shape.size());
    if (void* lent = lender && variant.is_direct_ ? lender->place_output(index, port.type, shape) : nullptr)
      return lent;
    if (variant.device_ != Device::cpu && outputs[index].device_array())
      return place_on_device(outputs[index], variant.device_, port.type, shape, inputs);
    make_room(outputs[index], port.type, shape);
    if (guarded_memory) outputs[index] = guarded_copy(outputs[index].array());
    return tensor_of(outputs[index].array()).data;
  }

  int32_t grow_guarded(clew_slot* slot, int64_t bytes, int32_t keeps_contents) const {
    return guarded_memory->resize(*slot, bytes, keeps_contents != 0), 1;
  }

  int32_t run_external(int64_t id, const clew_tensor* operands, clew_tensor* results) {
    const auto& [external, runnable] = variant.fallbacks_.at(id);
    std::vector<Datum> parts, given(external->forms.size()), made(external->results.size());
    for (const Port& port : external->operands) {
      const clew_tensor& tensor = *operands++;
      parts.push_back(port.handle >= 0 ? workspace.held[port.handle]
                                       : Array::borrow(port.type, {tensor.shape, port.shape.size()}, tensor.data));
    }
    put_together(parts, external->forms, given);
    if (external->is_print) return print(*external->model, given), 1;
    try {
      runnable->run(given, made);
    } catch (const Error& cause) {
      if (external->is_postponed) throw;
      fail("{}: {}", external->node, cause.what());
    }
    for (size_t i = 0; i < made.size(); ++i) {
      const Port& port = external->results[i];
      if (port.type != DType::undefined && !fits(port, made[i])) {
        fail("{}: output {} is a {}, but the model says {}", external->node, i, made[i].type().str(),
             port.held_type.str());
      }
      // A result may be one of the operands, whose memory is about to be used again.
      const Datum& held = workspace.held[port.handle] = made[i].is_tensor() ? made[i].array().snapshot() : made[i];
      if (held.is_tensor()) results[i] = tensor_of(held.array());
    }
    return 1;
  }
};

bool Variant::try_run(std::span<const Datum> inputs, std::span<Datum> outputs, Workspace& workspace,
                      std::atomic<uint64_t>& calls, ir::Lender* lender) const {
  code_.prepare(workspace);
  Call call{*this, workspace, outputs, lender};
  workspace.setup.user = &call;
  workspace.setup.threads = lender ? lender->threads : threads_;
  workspace.setup.parallel_for = lender ? Call::run_on_lender : run_on_pool;
  workspace.setup.stop = reinterpret_cast<const volatile int32_t*>(&StopScope::flag());
  workspace.place_output = Call::callback<&Call::place_output>;
  workspace.context.external = Call::callback<&Call::run_external>;
  if (model().is_random) workspace.context.call_number = calls++, workspace.setup.seed = os::fresh_seed();
  if (device_ != Device::cpu) return try_on_device(inputs, call);
  return is_direct_ ? try_ports(inputs, call) : try_in_parts(inputs, call);
}

bool Variant::try_on_device(std::span<const Datum> inputs, Call& call) const {
  const std::span<Datum> outputs = call.outputs;
  std::vector<char> is_on_device;
  for (const std::span<const Datum> ports : {inputs, std::span<const Datum>(outputs)}) {
    for (const Datum& port : ports) is_on_device.push_back(port.device_array() ? 1 : 0);
  }
  if (is_direct_ && model().held.empty()) {
    call.inputs = inputs;
    clew_set_ports_on_device(&call.workspace, is_on_device.data());
    const boost::scope::scope_exit forget([&] { clew_set_ports_on_device(&call.workspace, nullptr); });
    return try_ports(inputs, call);
  }
  // The host has to see the values anyway.
  std::vector<Datum> made(outputs.size());
  call.outputs = made;
  if (!try_in_parts(on_the_host(inputs, device_), call)) return false;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].device_array() && made[i].is_tensor() && made[i].array().dtype() != DType::string) {
      const Array& array = made[i].array();
      place_on_device(outputs[i], device_, array.dtype(), array.shape(), inputs);
      upload(array, *outputs[i].device_array());
    } else {
      outputs[i] = std::move(made[i]);
    }
  }
  return true;
}

bool Variant::try_in_parts(std::span<const Datum> inputs, Call& call) const {
  const std::span<Datum> outputs = call.outputs;
  std::vector<Datum> given, made(model().outputs.size());
  if (!take_apart(inputs, model().input_forms, given)) return false;
  GuardedMemory memory;
  if (uses_guard_pages()) {
    call.guarded_memory = &memory;
    call.workspace.context.grow = Call::callback<&Call::grow_guarded>;
    for (Datum& part : given) {
      if (part.is_tensor() && is_native(part.array().dtype())) part = guarded_copy(part.array());
    }
  }
  call.outputs = made;
  if (!try_ports(given, call)) return false;
  put_together(made, model().output_forms, outputs);
  return true;
}

bool Variant::try_ports(std::span<const Datum> inputs, Call& call) const {
  Workspace& workspace = call.workspace;
  if (workspace.inputs.size() < inputs.size()) workspace.inputs.resize(inputs.size());
  if (!model().held.empty()) workspace.held.assign(model().held.begin(), model().held.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = model().inputs[i];
    if (port.state >= 0) continue;
    if (!fits(port, inputs[i])) {
      const DeviceArray* array = inputs[i].device_array();
      if (!array || device_ == Device::cpu || !fits(port, *array, device_)) return false;
      workspace.inputs[i] = {array->data, array->shape.data()};
    } else if (port.handle >= 0) {
      workspace.held[port.handle] = inputs[i];
    } else if (!port.is_left_out) {
      workspace.inputs[i] = tensor_of(inputs[i].array());
    }
  }

  if (const clew_status status = code_.run(workspace, workspace.inputs.data()); status != CLEW_SUCCESS) {
    if (status == CLEW_ERROR_NOT_COMPILED) return false;
    if (call.error) std::rethrow_exception(call.error);
    if (status == CLEW_ERROR_STOPPED) StopScope::check();
    throw Error(workspace.message);
  }
  for (size_t i = 0; i < call.outputs.size() && !model().held.empty(); ++i) {
    if (model().outputs[i].handle < 0) continue;
    const Datum& held = workspace.held[model().outputs[i].handle];
    call.outputs[i] = held.is_tensor() ? held.array().snapshot() : held;
  }
  return true;
}

}  // namespace clew::native
