#include "native/backend.h"

#include <algorithm>
#include <atomic>
#include <boost/scope/scope_exit.hpp>

#include "ir/signature.h"
#include "native/codegen/compiler.h"
#include "native/pipeline.h"
#include "native/variant.h"
#include "native/variants.h"
#include "os/shelter.h"
#include "types/fail.h"
#include "types/printable.h"

namespace clew::native {
namespace {

/// Nobody can free the common pool, so it does not wait to give back more than this.
constexpr int64_t kMostCommonBytes = int64_t{256} << 20;

std::shared_ptr<WorkspacePool> pool_for(const Host& host) {
  static const auto common = std::make_shared<WorkspacePool>(kMostCommonBytes);
  return host.shares_memory ? common : std::make_shared<WorkspacePool>();
}

class NativeModel final : public ir::Runnable {
 public:
  NativeModel(ir::Model model, Host host) : model_(std::move(model)), host_(std::move(host)), pool_(pool_for(host_)) {
    if (const Variants::Shared variant = compile({}, {})) variants_.note_use(variant);
  }

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) const override {
    const ir::Graph& graph = *model_.graph;
    if (inputs.size() != graph.inputs.size() || outputs.size() != graph.outputs.size()) {
      fail("the model has {} inputs and {} outputs, but the call has {} and {}", graph.inputs.size(),
           graph.outputs.size(), inputs.size(), outputs.size());
    }
    const WorkspacePool::Lease workspace = pool_->take();
    dispatch([&](const Variants::Shared& variant) { return try_run(*variant, inputs, outputs, *workspace); },
             [&] { return std::vector(inputs.begin(), inputs.end()); });
  }

  bool try_run(const Variant& variant, std::span<const Datum> inputs, std::span<Datum> outputs,
               Workspace& workspace) const {
    return variant.try_run(inputs, outputs, workspace, calls_);
  }

  /// Offers `attempt` each variant until it takes one. If there is none, compiles for the inputs that `sample` gives.
  template <class Attempt, class Sample>
  void dispatch(const Attempt& attempt, const Sample& sample) const {
    const std::span<const Variants::Shared> lasting = variants_.lasting();
    if (std::ranges::any_of(lasting, attempt)) return;

    Variants::List tried(lasting.begin(), lasting.end());
    for (bool is_new = false; !is_new;) {
      Variants::Shared variant = variants_.other_than(tried);
      if (!variant) std::tie(variant, is_new) = find_or_compile(tried, sample());
      bool is_miss = false;
      const boost::scope::scope_exit record([&] {
        if (!is_miss) variants_.note_use(variant);
      });
      is_miss = !attempt(tried.emplace_back(variant));
      if (!is_miss) return;
    }
    throw InternalError("code that was compiled for a call does not accept it");
  }

  std::string explain() const override {
    std::string text;
    for (const Variants::Shared& variant : variants_.all())
      text += (text.empty() ? "" : "\nCompiled again for other inputs:\n") + variant->report();
    if (!text.empty()) return printable(text);
    return "The code depends on the inputs' ranks or values, so it is compiled on the first call. Until then, "
           "no node is known to be native.\n";
  }

  int fallback_nodes() const override {
    const Variants::List all = variants_.all();
    return all.empty() ? 0 : all.back()->fallback_nodes();
  }

 private:
  /// Gives a variant that has not been tried, and whether it was compiled for this call.
  std::pair<Variants::Shared, bool> find_or_compile(const Variants::List& tried, const std::vector<Datum>& call) const {
    for (size_t i = 0; i < call.size(); ++i) {
      const ir::Value& input = *model_.graph->inputs[i];
      if (call[i] || !input.default_value) ir::check_input(input.name, input.type, call[i]);
    }
    const std::scoped_lock lock(compiling_);
    // Another thread may have compiled just what this call needs.
    if (Variants::Shared other = variants_.other_than(tried)) return {std::move(other), false};
    const bool keeps_changing = variants_.lasting().size() == Variants::kMostLasting;
    Variants::Shared variant = compile(call, {.beyond_the_call = false, .builds_in_sizes = !keeps_changing});
    ensure(variant != nullptr, "a call settles what the code depends on");
    return {std::move(variant), true};
  }

  /// Null if that takes a call.
  Variants::Shared compile(std::span<const Datum> call, Guessing guessing) const {
    Variants::Shared variant = os::sheltered([&] {
      Scheduled scheduled(*model_.graph, call, guessing, host_, host_machine());
      return scheduled.lowered.needs_call ? nullptr : std::make_shared<const Variant>(*model_.graph, scheduled, host_);
    });
    if (variant) variants_.add(variant);
    return variant;
  }

  ir::Model model_;
  Host host_;
  std::shared_ptr<WorkspacePool> pool_;
  mutable os::Mutex compiling_;
  mutable Variants variants_;
  mutable std::atomic<uint64_t> calls_ = 0;
};

class NativeSession final : public ir::Session {
 public:
  NativeSession(std::shared_ptr<const NativeModel> model, size_t states) : model_(std::move(model)) {
    workspace_.residents = std::vector<Resident>(states);
  }

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) override {
    if (last_ && try_run(*last_, inputs, outputs)) return;
    const auto attempt = [&](const Variants::Shared& variant) {
      if (variant == last_ || !try_run(*variant, inputs, outputs)) return false;
      last_ = variant;
      return true;
    };
    model_->dispatch(attempt, [&] { return with_kept_state(inputs, nullptr); });
  }

  Datum kept(size_t state) const override { return workspace_.residents[state].contents(); }

  std::unique_ptr<ir::Session> another() const override { return std::make_unique<NativeSession>(model_, states()); }

  std::string explain() const override { return model_->explain(); }

 private:
  size_t states() const { return workspace_.residents.size(); }

  /// The inputs, with copies of the kept state that `variant` does not take where it lies.
  std::vector<Datum> with_kept_state(std::span<const Datum> inputs, const Variant* variant) const {
    std::vector<Datum> all(inputs.begin(), inputs.end());
    const std::span<Datum> state = std::span(all).last(states());
    for (size_t i = 0; i < state.size(); ++i) {
      if (!state[i] && (!variant || !variant->carries()[i].is_resident())) state[i] = kept(i);
    }
    return all;
  }

  /// Puts state where the code expects it. False if the code takes some that is kept here as a plain input.
  bool settle(std::span<const Datum> state, std::span<const Carry> carries) {
    bool is_settled = true;
    for (size_t i = 0; i < state.size(); ++i) {
      Resident& resident = workspace_.residents[i];
      if (!carries[i].is_resident()) {
        is_settled = is_settled && state[i];
      } else if (state[i]) {
        resident.assign(state[i].array(), carries[i].outermost);
      } else if (resident.outermost() != carries[i].outermost) {
        resident.assign(resident.contents(), carries[i].outermost);
      }
    }
    return is_settled;
  }

  bool try_run(const Variant& variant, std::span<const Datum> inputs, std::span<Datum> outputs) {
    const std::span<const Carry> carries = variant.carries();
    std::vector<Datum> completed;
    if (!settle(inputs.last(states()), carries)) inputs = completed = with_kept_state(inputs, &variant);
    bool has_run = false;
    const boost::scope::scope_exit finish([&] {
      workspace_.held.clear();
      for (size_t i = 0; i < carries.size(); ++i) {
        if (!carries[i].is_resident()) continue;
        has_run ? workspace_.residents[i].commit() : workspace_.residents[i].roll_back();
        outputs.last(states())[i] = {};
      }
    });
    has_run = model_->try_run(variant, inputs, outputs, workspace_);
    return has_run;
  }

  std::shared_ptr<const NativeModel> model_;
  Workspace workspace_;
  Variants::Shared last_;
};

}  // namespace

std::unique_ptr<ir::Session> open_session(ir::Model model, Host host) {
  const size_t states = host.states.value_or(0);
  return std::make_unique<NativeSession>(std::make_shared<NativeModel>(std::move(model), std::move(host)), states);
}

std::shared_ptr<const ir::Runnable> compile(ir::Model model, Host host) {
  return std::make_shared<NativeModel>(std::move(model), std::move(host));
}

}  // namespace clew::native
