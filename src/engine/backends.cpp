#include "engine/backends.h"

#include "engine/disk_cache.h"
#include "engine/labels.h"
#include "engine/ort_backend.h"
#include "ir/walk.h"
#include "native/backend.h"
#include "ort/ort.h"
#include "os/shelter.h"
#include "passes/block_weights.h"
#include "passes/dead_code.h"
#include "passes/inline_functions.h"
#include "passes/nan_checks.h"
#include "passes/read_first.h"
#include "passes/share.h"
#include "types/fail.h"

namespace clew::engine {
namespace {

/// For a back end that keeps no state itself.
class PlainSession final : public ir::Session {
 public:
  explicit PlainSession(std::shared_ptr<const ir::Runnable> code) : code_(std::move(code)) {}

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) override { code_->run(inputs, outputs); }
  Datum kept(size_t /*state*/) const override { return {}; }
  std::unique_ptr<ir::Session> another() const override { return std::make_unique<PlainSession>(code_); }
  std::string explain() const override { return code_->explain(); }
  std::unique_ptr<ir::Session> prepare(const ir::Preparation& preparation) const override {
    return code_->prepare(preparation);
  }

 private:
  std::shared_ptr<const ir::Runnable> code_;
};

bool is_for_ort(const CompileOptions& options) {
  if (options.threads < 0) fail("the number of threads cannot be {}", options.threads);
  if (options.backend == Backend::ort && options.device != Device::cpu)
    fail("only the native back end takes a device; give ONNX Runtime a provider instead");
  return options.backend == Backend::ort;
}

/// Carries out the options that change the model. Gives the rest, under which parts of it may be compiled again.
CompileOptions apply_to(ir::Model& model, CompileOptions options) {
  if (std::exchange(options.stop_at_nan, false)) passes::add_nan_checks(model);
  return options;
}

/// The passes that the native back end relies on.
void prepare(ir::Model& model) {
  passes::inline_functions(model);
  passes::share_repeated_work(model);
  passes::remove_dead_code(model);
  passes::read_before_updating(model);
  passes::adopt_block_weights(model, [](const ir::Node& node, std::span<const Datum> inputs, std::span<Datum> outputs) {
    run_operator({node.domain, node.op, node.attributes, inputs}, outputs, CompileOptions());
  });
}

/// Also copies the weights that are borrowed.
native::Host host_for(ir::Model& model, const CompileOptions& options) {
  const auto take_snapshot = [](Array& array) {
    if (array) array = array.snapshot();
  };
  for (ir::Graph* root : ir::roots(model))
    ir::for_each_use(*root, [&](ir::Value* value) { take_snapshot(value->constant); });
  for (ir::Value* input : model.graph->inputs) take_snapshot(input->default_value);

  native::Host host{.prepare = prepare,
                    .threads = options.threads,
                    .profile = options.profile,
                    .winograd = options.winograd,
                    .precision = options.precision,
                    .device = options.device};
  if (options.fallback) {
    CompileOptions exact = options;
    exact.ort.optimize = false, exact.device = Device::cpu;
    host.fall_back = [exact](const ir::Model& single) { return compile_for_ort(single, exact); };
    host.ask_for_types = [exact](ir::Model& single) { ort::find_output_types(single, exact); };
    host.compile_postponed = [options](const ir::Model& readers) { return compile(readers, options); };
  }
  return host;
}

}  // namespace

native::Host prepare_for_native(ir::Model& model, const CompileOptions& options) {
  native::Host host = host_for(model, options);
  std::exchange(host.prepare, nullptr)(model);
  return host;
}

std::shared_ptr<const ir::Runnable> compile_owned(ir::Model model, const CompileOptions& options, Sharing sharing) {
  return os::sheltered([&] {
    const CompileOptions rest = apply_to(model, options);
    if (is_for_ort(rest)) return compile_for_ort(model, rest);
    Labels labels(model);
    native::Host host = host_for(model, rest);
    host.shares_memory = sharing.memory;
    if (sharing.disk) host.key = key_of(model, rest);
    return with_labels(native::compile(std::move(model), std::move(host)), std::move(labels));
  });
}

std::unique_ptr<ir::Session> open_session(ir::Model model, size_t states, const CompileOptions& options) {
  return os::sheltered([&]() -> std::unique_ptr<ir::Session> {
    const CompileOptions rest = apply_to(model, options);
    if (is_for_ort(rest)) return std::make_unique<PlainSession>(compile_for_ort(model, rest));
    Labels labels(model, states);
    native::Host host = host_for(model, rest);
    host.states = states;
    host.key = key_of(model, rest);
    return with_labels(native::open_session(std::move(model), std::move(host)), std::move(labels));
  });
}

std::shared_ptr<const ir::Runnable> compile(const ir::Model& model, const CompileOptions& options) {
  return os::sheltered([&] { return compile_owned(ir::clone(model), options, {}); });
}

}  // namespace clew::engine
