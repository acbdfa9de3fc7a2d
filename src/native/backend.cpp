#include "native/backend.h"

#include <atomic>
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
      add({}, Speculation::before_any_call);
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
    const std::atomic<const Link*>* next = &first_;
    const auto try_the_rest = [&] {
      while (const Link* link = next->load(std::memory_order_acquire)) {
        if (link->variant.try_run(inputs, outputs, *workspace, calls_)) return true;
        next = &link->next;
      }
      return false;
    };
    if (try_the_rest()) return;

    for (size_t i = 0; i < inputs.size(); ++i) {
      const ir::Value& input = *graph.inputs[i];
      if (inputs[i] || !input.default_value) ir::check_input(input.name, input.type, inputs[i]);
    }
    for (const Speculation speculation : {Speculation::from_a_call, Speculation::only_what_the_call_shows}) {
      const std::scoped_lock lock(compiling_);
      // Another thread may have compiled just what this call needs.
      if (try_the_rest()) return;
      add(inputs, speculation);
      if (try_the_rest()) return;
    }
    throw InternalError("code that was compiled for a call does not accept it");
  }

  std::string explain() const override {
    const std::scoped_lock lock(compiling_);
    if (links_.empty())
      return "The code depends on the inputs' ranks or values, so it is compiled on the first call.\n";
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

  void add(std::span<const Datum> call, Speculation speculation) const {
    std::atomic<const Link*>& end = links_.empty() ? first_ : links_.back()->next;
    links_.push_back(std::make_unique<Link>(Variant(*model_.graph, call, speculation, host_)));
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

}  // namespace

std::shared_ptr<const ir::Runnable> compile(ir::Model model, Host host) {
  return std::make_shared<NativeModel>(std::move(model), std::move(host));
}

}  // namespace clew::native
