// Compiled models that are found again by their graphs and weights, for functions that are traced on every call.
#include <algorithm>
#include <list>
#include <unordered_map>

#include "engine/backends.h"
#include "engine/key.h"
#include "ir/retype.h"
#include "ops/infer.h"
#include "os/locks.h"
#include "os/shelter.h"

namespace clew::engine {
namespace {

/// An entry keeps its weights alive, so one graph whose large weights keep changing may not fill the cache.
constexpr size_t kMaxEntries = 64, kMaxOfOneLargeGraph = 4, kLargeBytes = 1 << 20;

Type without_sizes(Type type) {
  if (type.kind() == Type::Kind::sequence) return Type::sequence(without_sizes(type.element()));
  if (type.kind() == Type::Kind::optional) return Type::optional(without_sizes(type.element()));
  return type.has_rank() ? Type::tensor(type.element(), std::vector<Dim>(type.dims().size())) : type;
}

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
      key.add(value->type), key.add(value->name);
      const Array& array = value->constant ? value->constant : value->default_value;
      key.add(static_cast<bool>(array));
      if (array) weights.push_back(array);
    }
  }

  void add(const ir::Graph& graph) {
    add(graph.inputs);
    key.add(graph.nodes.size());
    for (const auto& node : graph.nodes) {
      key.add(node->domain), key.add(node->op), key.add(node->version);
      // Messages quote these, and the names of values.
      key.add(node->name), key.add(node->location);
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

std::shared_ptr<const ir::Runnable> compile_cached(ir::Model model, const CompileOptions& options) {
  static os::Mutex mutex;
  static std::list<Entry> recent;
  // ONNX Runtime takes the shape of a loop's outputs from their types when it makes no trip.
  const bool serves_any_sizes = options.backend == Backend::native;
  // A size that host code read has become a constant, so types need not tell such graphs apart.
  if (serves_any_sizes) ir::weaken_types(*model.graph, without_sizes);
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
  if (serves_any_sizes) os::run_sheltered([&] { ops::infer(model); });
  size_t bytes = 0;
  for (const Array& weight : wanted.weights) bytes += weight.bytes();
  // Large weights that keep changing would fill the disk, so only their code is kept there.
  auto runnable = compile_owned(std::move(model), options, {.memory = true, .disk = bytes <= kLargeBytes});
  const size_t most_of_graph = bytes > kLargeBytes ? kMaxOfOneLargeGraph : kMaxEntries;

  const std::scoped_lock lock(mutex);
  recent.push_front({wanted.key.bytes(), std::move(wanted.weights), runnable});
  size_t same = 0;
  recent.remove_if([&](const Entry& entry) { return has_same_graph(entry) && ++same > most_of_graph; });
  if (recent.size() > kMaxEntries) recent.pop_back();
  return runnable;
}

}  // namespace clew::engine
