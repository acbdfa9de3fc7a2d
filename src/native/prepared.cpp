#include "native/prepared.h"

#include <fmt/ranges.h>

#include <cstring>
#include <deque>

#include "clew/stop.h"
#include "ir/signature.h"
#include "native/codegen/compiler.h"
#include "native/codegen/tables.h"
#include "native/library/contents.h"
#include "native/loaded_model.h"
#include "native/runtime/caller.h"
#include "native/runtime/pool.h"
#include "native/span_shapes.h"
#include "os/entropy.h"
#include "types/fail.h"
#include "types/printable.h"

namespace clew::native {
namespace {

/// The system may drop the pages of a file at any time, and a call would then wait for the disk.
void copy_mapped_weights(std::span<Contents::Variant> variants) {
  std::map<const void*, Array> copies;
  std::vector<Array> originals;
  for (Contents::Variant& variant : variants) {
    for (Array& weights : variant.model.constants) {
      if (!hold_in_memory(weights)) continue;
      Array& copy = copies[weights.identity()];
      if (!copy) copy = Array::copy_of(weights.dtype(), weights.shape(), weights.data());
      let_go(originals.emplace_back(std::exchange(weights, copy)));
    }
  }
}

/// What the copies of a prepared model share.
struct Code {
  Code(const ir::Model& given, const Host& host, const ir::Preparation& preparation)
      : source(ir::clone(given)), host(host), model(ir::clone(given)), all_inputs(model.graph->inputs) {
    Machine machine = host_machine();
    machine.has_threads = host.threads > 1;
    contents = compile_contents(model, host,
                                {.subject = "a prepared model",
                                 .processors = {{machine.cpu, machine}},
                                 .samples = settle_inputs(*model.graph, preparation.samples),
                                 .most = preparation.most,
                                 .initial = preparation.initial,
                                 .favours_single_steps = true});
    if (!contents.needs.unlimited.empty()) fail("the model cannot be prepared, as {}", contents.needs.unlimited);
    copy_mapped_weights(contents.codes[0].variants);
    tables.emplace(contents, true);
    for (size_t i = 0; Contents::Variant& variant : contents.codes[0].variants) {
      const clew_model& loaded = variants.emplace_back(std::move(variant.model)).for_runtime();
      clew_model& row = tables->variant(i++);
      row.entry = loaded.entry, row.constants = loaded.constants;
    }
  }

  /// Those that a call gives.
  std::span<ir::Value* const> inputs() const { return std::span(model.graph->inputs).first(contents.inputs.size()); }

  /// To be prepared anew from.
  const ir::Model source;
  const Host host;
  ir::Model model;
  /// With those that have become constants, and the state.
  const std::vector<ir::Value*> all_inputs;
  Contents contents;
  std::optional<Tables> tables;
  std::deque<LoadedModel> variants;
};

class PreparedSession final : public ir::Session {
 public:
  explicit PreparedSession(std::shared_ptr<const Code> code)
      : code_(std::move(code)), tables_(code_->tables->root()), shapes_(code_->inputs()) {
    const clew_setup setup{.parallel_for = run_on_pool, .threads = code_->host.threads, .seed = os::fresh_seed() | 1};
    caller_.reset(clew_open(&tables_, &setup));
    if (!caller_) throw std::bad_alloc();
    caller_->processor = tables_.processors;
    if (!clew_start(caller_.get(), true)) fail("the model cannot be prepared: {}", caller_->work.message);
    caller_->work.is_fixed = true;
    for (const Contents::Port& output : code_->contents.outputs) output_shapes_.emplace_back(output.type.dims().size());
    for (size_t i = 0; i < output_shapes_.size(); ++i) caller_->results[i].shape = output_shapes_[i].data();
  }

  size_t process(std::span<const detail::HostSpan> spans) override {
    if (std::ssize(spans) != tables_.input_count + tables_.output_count) {
      fail("`process` takes {} inputs and then {} outputs, but was given {} spans", tables_.input_count,
           tables_.output_count, spans.size());
    }
    shapes_.find(spans.first(tables_.input_count));
    for (int64_t i = 0; i < tables_.input_count; ++i)
      check(clew_take_input(caller_.get(), i, spans[i].data, shapes_[i]));
    for (int64_t i = 0; i < tables_.output_count; ++i) aim(i, spans[tables_.input_count + i]);
    caller_->work.setup.stop = nullptr;
    check(clew_call(caller_.get()));
    return tables_.output_count > 0 ? caller_->results[0].elements : 0;
  }

  Sizes output_shape(size_t output) const override {
    if (output >= output_shapes_.size()) fail("there is no output {}, as there are {}", output, output_shapes_.size());
    return output_shapes_[output];
  }

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) override {
    for (int64_t i = 0, next = 0; i + tables_.state_count < std::ssize(inputs); ++i) {
      const ir::Value& input = *code_->all_inputs[i];
      if (input.constant && inputs[i])
        fail("the input '{}' keeps its default, as `prepare` had no sample of it", input.name);
      if (input.constant) continue;
      ir::check_input(input.name, input.type, inputs[i]);
      check(clew_take_input(caller_.get(), next++, inputs[i].array().data(), inputs[i].array().shape().data()));
    }
    for (int64_t i = 0; i < tables_.output_count; ++i) caller_->results[i].buffer = nullptr;
    caller_->work.setup.stop = reinterpret_cast<const volatile int32_t*>(&StopScope::flag());
    check(clew_call(caller_.get()));
    for (int64_t i = 0; i < tables_.output_count; ++i) copy_out(i, outputs[i]);
  }

  bool keep(std::span<const Datum> state) override {
    for (size_t i = 0; i < state.size(); ++i) {
      const Contents::Port& port = code_->contents.states[i];
      if (!ir::fits(state[i], port.type))
        fail("{} must be {}, but is {}", port.name, port.type.str(), state[i].type().str());
      // State that has just grown past its limit has room, and it is the next call that fails.
      const Array& array = state[i].array();
      if (std::cmp_greater(array.bytes(), caller_->work.context.states[i].parts[CLEW_STATE_ELEMENTS].slot.bytes))
        check(clew_check_shape(caller_.get(), &tables_.states[i], array.shape().data()));
    }
    for (size_t i = 0; i < state.size(); ++i) set_state(caller_->work, i, state[i].array());
    return true;
  }

  Datum kept(size_t state) const override { return copy_of_state(caller_->work, state); }
  std::unique_ptr<ir::Session> another() const override { return std::make_unique<PreparedSession>(code_); }
  std::unique_ptr<ir::Session> prepare(const ir::Preparation& preparation) const override {
    return open_prepared(code_->source, code_->host, preparation);
  }

  std::string explain() const override {
    std::string text =
        fmt::format("Prepared, in {} bytes. A call tries each variant in turn.\n", clew_bytes_to_start(&tables_));
    for (const LoadedModel& variant : code_->variants)
      text += "\n" + variant.compiled().kernels_report + variant.compiled().state_report;
    return printable(text);
  }

 private:
  struct Close {
    void operator()(clew_caller* caller) const { clew_close(caller); }
  };

  void check(bool has_succeeded) const {
    if (has_succeeded) return;
    if (caller_->work.status == CLEW_ERROR_STOPPED) StopScope::check();
    throw Error(caller_->work.message);
  }

  void aim(int64_t output, const detail::HostSpan& span) {
    const clew_parameter& port = tables_.outputs[output];
    if (static_cast<int>(span.dtype) != port.port->type || !span.is_writable) {
      fail("{} is {}, but was given {} of {}", port.name, port.type, span.is_writable ? "a span" : "read-only elements",
           name_of(span.dtype));
    }
    // An empty span may point nowhere, which would mean that there is no buffer.
    caller_->results[output].buffer = span.count > 0 ? const_cast<void*>(span.data) : this;
    caller_->results[output].buffer_bytes = span.count * port.bits / 8;
  }

  void copy_out(int64_t output, Datum& into) const {
    make_room(into, code_->contents.outputs[output].type.dtype(), output_shapes_[output]);
    std::memcpy(into.array().mutable_data(), caller_->results[output].data, into.array().bytes());
  }

  std::shared_ptr<const Code> code_;
  const clew_tables& tables_;
  SpanShapes shapes_;
  std::vector<std::vector<int64_t>> output_shapes_;
  std::unique_ptr<clew_caller, Close> caller_;
};

}  // namespace

std::unique_ptr<ir::Session> open_prepared(const ir::Model& model, const Host& host,
                                           const ir::Preparation& preparation) {
  return std::make_unique<PreparedSession>(std::make_shared<const Code>(model, host, preparation));
}

}  // namespace clew::native
