// Compiled models that are found again by their graphs and weights, for functions that are traced on every call.
#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>

#include "engine/engine.h"
#include "engine/key.h"

namespace clew::engine {
namespace {

/// An entry keeps its weights alive, so one graph whose weights keep changing may not fill the cache.
constexpr size_t kMaxEntries = 64, kMaxOfOneGraph = 4;

class Fingerprint {
 public:
  Fingerprint(const ir::Model& model, const CompileOptions& options) {
    key.add(options);
    add(*model.graph);
    for (const ir::Function& function : model.functions) {
      key.add(function.domain), key.add(function.name);
      add(*function.body);
    }
  }

  Key key;
  std::vector<Array> weights;

 private:
  void add(const std::vector<ir::Value*>& values) {
    key.add(values.size());
    for (const ir::Value* value : values) {
      const auto [entry, is_new] = numbers_.emplace(value, numbers_.size());
      key.add(entry->second);
      if (!is_new) continue;
      key.add(value != nullptr);
      if (!value) continue;
      key.add(value->type);
      const Array& array = value->constant ? value->constant : value->default_value;
      key.add(static_cast<bool>(array));
      if (array) weights.push_back(array);
    }
  }

  void add(const ir::Graph& graph) {
    add(graph.inputs);
    key.add(graph.nodes.size());
    for (const auto& node : graph.nodes) {
      key.add(node->domain), key.add(node->op), key.add(node->version), key.add(node->location);
      key.add(node->attributes);
      add(node->inputs);
      add(node->outputs);
      for (const ir::Region& region : node->regions) key.add(region.name), add(*region.graph);
    }
    add(graph.outputs);
  }

  std::unordered_map<const ir::Value*, size_t> numbers_;
};

struct Entry {
  std::string key;
  std::vector<Array> weights;
  std::shared_ptr<const ir::Runnable> runnable;
};

bool is_unchanged(const Array& kept, const Array& now) { return kept.identity() == now.identity() || kept == now; }

}  // namespace

std::shared_ptr<const ir::Runnable> compile_cached(const ir::Model& model, const CompileOptions& options) {
  static std::mutex mutex;
  static std::list<Entry> recent;
  Fingerprint wanted(model, options);
  const auto has_same_graph = [&](const Entry& entry) { return entry.key == wanted.key.bytes(); };
  {
    const std::scoped_lock lock(mutex);
    const auto found = std::ranges::find_if(recent, [&](const Entry& entry) {
      return has_same_graph(entry) && std::ranges::equal(entry.weights, wanted.weights, is_unchanged);
    });
    if (found != recent.end()) {
      recent.splice(recent.begin(), recent, found);
      return found->runnable;
    }
  }
  for (Array& weight : wanted.weights) weight = weight.snapshot();
  auto runnable = compile(model, options);

  const std::scoped_lock lock(mutex);
  recent.push_front({wanted.key.bytes(), std::move(wanted.weights), runnable});
  size_t same = 0;
  recent.remove_if([&](const Entry& entry) { return has_same_graph(entry) && ++same > kMaxOfOneGraph; });
  if (recent.size() > kMaxEntries) recent.pop_back();
  return runnable;
}

}  // namespace clew::engine
