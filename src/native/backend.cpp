#include "native/backend.h"

#include <algorithm>
#include <atomic>
#include <boost/scope/scope_exit.hpp>

#include "ir/signature.h"
#include "ir/walk.h"
#include "native/lower/open_sizes.h"
#include "native/machine/costs.h"
#include "native/variant_source.h"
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

bool is_short_with_a_batch(const ir::Graph& graph) {
  size_t nodes = 0;
  ir::for_each_node(graph, [&](const ir::Node& /*node*/) { ++nodes; });
  return nodes <= cost::kMostNodesToCompileTwice && std::ranges::any_of(graph.inputs, has_open_batch, &ir::Value::type);
}

bool is_small(const CompiledModel& model) {
  size_t weights = 0;
  for (const Array& array : model.constants) weights += array.bytes();
  return model.externals.empty() && model.object.size() <= cost::kMostCodeToCompileTwice &&
         weights <= cost::kMostWeightsToCompileTwice;
}

class NativeModel final : public ir::Runnable {
 public:
  NativeModel(ir::Model model, Host host)
      : inputs_(model.graph->inputs.size()),
        outputs_(model.graph->outputs.size()),
        may_compile_twice_(host.device == Device::cpu && !host.shares_memory && !host.states &&
                           is_short_with_a_batch(*model.graph)),
        device_(host.device),
        pool_(pool_for(host)),
        source_(std::move(model), std::move(host)) {
    if (device_ != Device::cpu) driver_for(device_);
    const Variants::Shared first = add({}, true).variant;
    if (!first) return;
    if (may_compile_twice_ && is_small(first->model()))
      for_single_items_ = add({{}, {.has_single_items = true}}, true).variant;
    if (for_single_items_) variants_.note_use(for_single_items_);
    variants_.note_use(first);
  }

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) const override { call(inputs, outputs, nullptr); }
  void run_for(ir::Lender& lender, std::span<const Datum> inputs, std::span<Datum> outputs) const override {
    call(inputs, outputs, &lender);
  }

  void call(std::span<const Datum> inputs, std::span<Datum> outputs, ir::Lender* lender) const {
    if (inputs.size() != inputs_ || outputs.size() != outputs_) {
      fail("the model has {} inputs and {} outputs, but the call has {} and {}", inputs_, outputs_, inputs.size(),
           outputs.size());
    }
    const WorkspacePool::Lease workspace = pool_->take();
    dispatch([&](const Variants::Shared& variant) { return try_run(*variant, inputs, outputs, *workspace, lender); },
             [&] { return std::vector(inputs.begin(), inputs.end()); });
  }

  bool try_run(const Variant& variant, std::span<const Datum> inputs, std::span<Datum> outputs, Workspace& workspace,
               ir::Lender* lender = nullptr) const {
    return variant.try_run(inputs, outputs, workspace, calls_, lender);
  }

  /// Offers `attempt` each variant until it takes one. If there is none, compiles for the inputs that `sample` gives.
  template <class Try, class Sample>
  void dispatch(const Try& attempt, const Sample& sample) const {
    const std::span<const Variants::Shared> lasting = variants_.lasting();
    if (std::ranges::any_of(lasting, attempt)) return;

    Variants::List tried(lasting.begin(), lasting.end());
    for (bool asks_cache = true;;) {
      Candidate next{variants_.other_than(tried)};
      if (!next.variant) next = find_or_compile(tried, on_the_host(sample(), device_), asks_cache);
      bool is_miss = false;
      const boost::scope::scope_exit record([&] {
        if (!is_miss) variants_.note_use(next.variant);
      });
      is_miss = !attempt(tried.emplace_back(next.variant));
      if (!is_miss) return;
      ensure(next.source != Candidate::compiler, "code accepts the call that it was compiled for");
      asks_cache = asks_cache && next.source != Candidate::cache;
    }
  }

  std::string explain() const override {
    std::string text;
    for (const Variants::Shared& variant : variants_.all()) {
      if (variant != for_single_items_)
        text += (text.empty() ? "" : "\nCompiled again for other inputs:\n") + variant->report();
    }
    if (for_single_items_) text += "\nFor a batch of one:\n" + for_single_items_->report();
    if (!text.empty()) return printable(text);
    return "The code depends on the inputs' ranks or values, so it is compiled on the first call. Until then, "
           "no node is known to be native.\n";
  }

  std::unique_ptr<ir::Session> prepare(const ir::Preparation& preparation) const override {
    const std::scoped_lock lock(compiling_);
    return source_.prepare(preparation);
  }

  int fallback_nodes() const override {
    const Variants::List all = variants_.all();
    return all.empty() ? 0 : all.back()->fallback_nodes();
  }

 private:
  struct Candidate {
    Variants::Shared variant;
    enum Source : uint8_t { earlier, cache, compiler } source = earlier;
  };

  Candidate find_or_compile(const Variants::List& tried, const std::vector<Datum>& call, bool asks_cache) const {
    const std::scoped_lock lock(compiling_);
    for (size_t i = 0; i < call.size(); ++i) {
      const ir::Value& input = *source_.graph().inputs[i];
      if (call[i] || !input.default_value) ir::check_input(input.name, input.type, call[i]);
    }
    // Another thread may have compiled just what this call needs.
    if (Variants::Shared other = variants_.other_than(tried)) return {std::move(other)};
    const bool keeps_changing = variants_.lasting().size() == Variants::kMostLasting;
    Candidate added = add({call, {.beyond_the_call = false, .builds_in_sizes = !keeps_changing}}, asks_cache);
    ensure(added.variant != nullptr, "a call settles what the code depends on");
    return added;
  }

  Candidate add(Request request, bool asks_cache) const {
    request.guessing.compiles_again = true;
    Candidate added = os::sheltered([&]() -> Candidate {
      if (auto kept = asks_cache ? source_.find(request, variants_) : std::nullopt) return {*kept, Candidate::cache};
      return {source_.compile(request, variants_), Candidate::compiler};
    });
    if (added.variant) variants_.add(added.variant);
    return added;
  }

  size_t inputs_, outputs_;
  bool may_compile_twice_;
  Device device_;
  Variants::Shared for_single_items_;
  std::shared_ptr<WorkspacePool> pool_;
  mutable os::Mutex compiling_;
  mutable VariantSource source_;
  mutable Variants variants_;
  mutable std::atomic<uint64_t> calls_ = 0;
};

class NativeSession final : public ir::Session {
 public:
  NativeSession(std::shared_ptr<const NativeModel> model, size_t states)
      : model_(std::move(model)), workspace_(states) {}

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) override {
    if (last_ && try_run(*last_, inputs, outputs)) return;
    const auto attempt = [&](const Variants::Shared& variant) {
      // The one that it suited may have made way for this, at the same address.
      workspace_.suited = nullptr;
      if (variant == last_ || !try_run(*variant, inputs, outputs)) return false;
      last_ = variant;
      return true;
    };
    model_->dispatch(attempt, [&] { return with_kept_state(inputs, nullptr); });
  }

  Datum kept(size_t state) const override { return copy_of_state(workspace_, state); }

  std::unique_ptr<ir::Session> another() const override { return std::make_unique<NativeSession>(model_, states()); }

  std::unique_ptr<ir::Session> prepare(const ir::Preparation& preparation) const override {
    return model_->prepare(preparation);
  }

  std::string explain() const override { return model_->explain(); }

 private:
  size_t states() const { return workspace_.state_count; }

  /// The inputs, with copies of the kept state that `variant` does not take where it lies.
  std::vector<Datum> with_kept_state(std::span<const Datum> inputs, const Variant* variant) const {
    std::vector<Datum> all(inputs.begin(), inputs.end());
    const std::span<Datum> state = std::span(all).last(states());
    for (size_t i = 0; i < state.size(); ++i) {
      if (!state[i] && (!variant || !variant->model().carries[i].is_resident())) state[i] = kept(i);
    }
    return all;
  }

  /// Takes in the state that is given. False if the code takes some that is kept here as a plain input.
  bool take_state(std::span<const Datum> state, std::span<const Carry> carries) {
    bool is_complete = true;
    for (size_t i = 0; i < state.size(); ++i) {
      if (!carries[i].is_resident()) {
        is_complete = is_complete && state[i];
      } else if (state[i]) {
        workspace_.context.states[i].layout = carries[i].layout();
        set_state(workspace_, i, state[i].array());
      }
    }
    return is_complete;
  }

  bool try_run(const Variant& variant, std::span<const Datum> inputs, std::span<Datum> outputs) {
    const std::span<const Carry> carries = variant.model().carries;
    std::vector<Datum> completed;
    if (!take_state(inputs.last(states()), carries)) inputs = completed = with_kept_state(inputs, &variant);
    const boost::scope::scope_exit finish([&] {
      workspace_.held.clear();
      for (size_t i = 0; i < carries.size(); ++i) {
        if (Datum& output = outputs.last(states())[i]; output && carries[i].is_resident()) output = {};
      }
    });
    return model_->try_run(variant, inputs, outputs, workspace_);
  }

  std::shared_ptr<const NativeModel> model_;
  /// Reading its state may copy that from a GPU.
  mutable Workspace workspace_;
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
