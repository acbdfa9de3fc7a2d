#include "native/backend.h"

#include <atomic>
#include <boost/scope/scope_exit.hpp>
#include <mutex>

#include "ir/signature.h"
#include "native/variant.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using Speculation = Builder::Speculation;

std::shared_ptr<WorkspacePool> pool_for(const Host& host) {
  static const auto common = std::make_shared<WorkspacePool>();
  return host.shares_memory ? common : std::make_shared<WorkspacePool>();
}

class NativeModel final : public ir::Runnable {
 public:
  NativeModel(ir::Model model, Host host) : model_(std::move(model)), host_(std::move(host)), pool_(pool_for(host_)) {
    try {
      add(make_link({}, Speculation::before_any_call));
    } catch (const NeedsCall&) {
      return;
    }
  }

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) const override {
    const ir::Graph& graph = *model_.graph;
    if (inputs.size() != graph.inputs.size() || outputs.size() != graph.outputs.size()) {
      fail("the model has {} inputs and {} outputs, but the call has {} and {}", graph.inputs.size(),
           graph.outputs.size(), inputs.size(), outputs.size());
    }
    const WorkspacePool::Lease workspace = pool_->take();
    dispatch([&](const Variant& variant) { return try_run(variant, inputs, outputs, *workspace); },
             [&] { return std::vector(inputs.begin(), inputs.end()); });
  }

  bool try_run(const Variant& variant, std::span<const Datum> inputs, std::span<Datum> outputs,
               Workspace& workspace) const {
    return variant.try_run(inputs, outputs, workspace, calls_);
  }

  /// Offers `attempt` each variant until it takes one. If there is none, compiles for the inputs that `sample` gives.
  template <class Attempt, class Sample>
  void dispatch(const Attempt& attempt, const Sample& sample) const {
    const std::atomic<const Link*>* next = &first_;
    const auto try_the_rest = [&] {
      while (const Link* link = next->load(std::memory_order_acquire)) {
        if (attempt(link->variant)) return true;
        next = &link->next;
      }
      return false;
    };
    if (try_the_rest()) return;

    const std::vector<Datum> inputs = sample();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ir::Value& input = *model_.graph->inputs[i];
      if (inputs[i] || !input.default_value) ir::check_input(input.name, input.type, inputs[i]);
    }
    for (const Speculation speculation : {Speculation::from_a_call, Speculation::only_what_the_call_shows}) {
      const std::scoped_lock lock(compiling_);
      // Another thread may have compiled just what this call needs.
      if (try_the_rest()) return;
      auto link = make_link(inputs, speculation);
      // Code that guesses wrong about the very call that it is for is dropped, or each later call would try it first.
      bool is_miss = false;
      const boost::scope::scope_exit keep([&] {
        if (!is_miss) add(std::move(link));
      });
      is_miss = !attempt(link->variant);
      if (!is_miss) return;
    }
    throw InternalError("code that was compiled for a call does not accept it");
  }

  std::string explain() const override {
    const std::scoped_lock lock(compiling_);
    if (links_.empty())
      return "The code depends on the inputs' ranks or values, so it is compiled on the first call. Until then, "
             "no node is known to be native.\n";
    std::string text;
    for (const auto& link : links_)
      text += (text.empty() ? "" : "\nCompiled again for other inputs:\n") + link->variant.report();
    return text;
  }

  int fallback_nodes() const override {
    const std::scoped_lock lock(compiling_);
    return links_.empty() ? 0 : links_.back()->variant.fallback_nodes();
  }

 private:
  /// Calls walk the list with no lock, as it only grows.
  struct Link {
    Variant variant;
    std::atomic<const Link*> next = nullptr;
  };

  std::unique_ptr<Link> make_link(std::span<const Datum> call, Speculation speculation) const {
    return std::make_unique<Link>(Variant(*model_.graph, call, speculation, host_));
  }

  void add(std::unique_ptr<Link> link) const {
    std::atomic<const Link*>& end = links_.empty() ? first_ : links_.back()->next;
    links_.push_back(std::move(link));
    end.store(links_.back().get(), std::memory_order_release);
  }

  ir::Model model_;
  Host host_;
  std::shared_ptr<WorkspacePool> pool_;
  mutable std::mutex compiling_;
  mutable std::vector<std::unique_ptr<Link>> links_;
  mutable std::atomic<const Link*> first_ = nullptr;
  mutable std::atomic<uint64_t> calls_ = 0;
};

class NativeSession final : public ir::Session {
 public:
  NativeSession(std::shared_ptr<const NativeModel> model, size_t states) : model_(std::move(model)) {
    workspace_.residents = std::vector<Resident>(states);
  }

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) override {
    if (last_ && try_run(*last_, inputs, outputs)) return;
    model_->dispatch([&](const Variant& variant) { return &variant != last_ && try_run(variant, inputs, outputs); },
                     [&] { return with_kept_state(inputs, nullptr); });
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
    if (has_run) last_ = &variant;
    return has_run;
  }

  std::shared_ptr<const NativeModel> model_;
  Workspace workspace_;
  const Variant* last_ = nullptr;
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
