// Compiled models that are found again by their graphs and weights, for functions that are traced on every call.
#include <algorithm>
#include <list>
#include <unordered_map>

#include "engine/backends.h"
#include "engine/engine.h"
#include "engine/key.h"
#include "ir/retype.h"
#include "ops/infer.h"
#include "ops/registry.h"
#include "os/locks.h"
#include "os/shelter.h"
#include "transforms/expand.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::engine {
namespace {

/// An entry keeps its weights alive, so one graph whose large weights keep changing may not fill the cache.
constexpr size_t kMaxEntries = 64, kMaxOfOneLargeGraph = 4, kLargeBytes = 1 << 20;

/// Operators whose short lists of integers may be labels, positions or counts.
constexpr std::string_view kReadersOfIntegerData =
    "Cast Equal Gather GatherElements GatherND Loop NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss";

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
  /// Those of the graph that hold them.
  std::vector<const ir::Value*> holders;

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
      if (array) weights.push_back(array), holders.push_back(value);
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

bool is_unchanged(const Array& kept, const Array& now) { return kept.identity() == now.identity() || kept == now; }

/// What some code was made for.
struct Assumptions {
  /// None for one that the code takes as a further input.
  std::vector<Array> weights;
  std::vector<Type> inputs;

  bool hold_for(const Assumptions& call) const {
    const auto fits = [](const Type& own, const Type& given) { return either(own, given) == own; };
    const auto is_kept = [](const Array& own, const Array& given) { return !own || is_unchanged(own, given); };
    return std::ranges::equal(inputs, call.inputs, fits) && std::ranges::equal(weights, call.weights, is_kept);
  }

  /// Gives up those that earlier code with the same graph did not share.
  void loosen(const Assumptions& earlier, const std::function<bool(size_t weight)>& may_be_input) {
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = either(inputs[i], earlier.inputs[i]);
    for (size_t i = 0; i < weights.size(); ++i) {
      if ((!earlier.weights[i] || !is_unchanged(earlier.weights[i], weights[i])) && may_be_input(i)) weights[i] = {};
    }
  }
};

struct Entry {
  std::string key;
  Assumptions assumptions;
  std::shared_ptr<const ir::Runnable> runnable;
  /// How often its assumptions were loosened.
  size_t generation = 0;
};

/// Whether a constant of the main graph is data. Axes and the like must stay constants for the transformations.
bool is_data(const ir::Graph& graph, const ir::Value* constant) {
  const Array& array = constant->constant;
  if (!array) return false;
  const bool may_be_axes =
      is_integer(array.dtype()) && array.rank() <= 1 && std::cmp_less_equal(array.size(), max_rank);
  bool is_read = false, is_read_as_data = true;
  ir::for_each_node(graph, [&](const ir::Node& node) {
    if (std::ranges::count(node.inputs, constant) == 0) return;
    is_read = true;
    is_read_as_data &= ops::lists(kReadersOfIntegerData, node.op);
  });
  return is_read && (!may_be_axes || is_read_as_data);
}

/// Makes the model suit every call for which the assumptions hold.
void generalise(ir::Model& model, const Assumptions& assumptions, std::span<const ir::Value* const> holders) {
  ir::Graph& graph = *model.graph;
  for (size_t i = 0; i < assumptions.inputs.size(); ++i) graph.inputs[i]->type = assumptions.inputs[i];
  ir::ValueMap inputs;
  for (size_t i = 0; i < holders.size(); ++i) {
    if (!assumptions.weights[i]) inputs[holders[i]] = graph.add_input(holders[i]->type, fmt::format("captured {}", i));
  }
  ir::replace_uses(graph, inputs);
  os::run_sheltered([&] { ops::infer(model); });
}

/// Nothing if the transformations need what is left open, as the rank after a Squeeze does a size.
std::optional<ir::Model> loosened(const ir::Model& original, const Assumptions& assumptions,
                                  const CompileOptions& options) {
  ir::Model model = ir::clone(original);
  try {
    generalise(model, assumptions, Fingerprint(model, options).holders);
    expand_transformations(*model.graph, model);
  } catch (const Error&) {
    return {};
  }
  return model;
}

class ModelCache {
 public:
  /// Appends the weights that the code takes as inputs.
  std::shared_ptr<const ir::Runnable> code_for(ir::Model model, const CompileOptions& options,
                                               std::vector<Datum>& inputs) {
    // ONNX Runtime takes the shape of a loop's outputs from their types when it makes no trip.
    const bool serves_any_sizes = options.backend == Backend::native;
    const bool is_transformed = transforms::has_transformations(*model.graph);
    if (is_transformed) transforms::settle_modes(*model.graph);
    Entry wanted;
    for (const ir::Value* input : model.graph->inputs)
      wanted.assumptions.inputs.push_back(serves_any_sizes && !is_transformed ? without_sizes(input->type)
                                                                              : input->type);
    // A size that host code read has become a constant, so types need not tell such graphs apart.
    if (serves_any_sizes) ir::weaken_types(*model.graph, without_sizes);
    const Fingerprint fingerprint(model, options);
    wanted.key = fingerprint.key.bytes();
    wanted.assumptions.weights = fingerprint.weights;
    const Assumptions exact = wanted.assumptions;
    const auto use = [&](const Entry& entry) {
      for (size_t i = 0; i < fingerprint.weights.size(); ++i) {
        if (!entry.assumptions.weights[i]) inputs.emplace_back(fingerprint.weights[i]);
      }
      return entry.runnable;
    };
    {
      const std::scoped_lock lock(mutex_);
      if (const Entry* found = find(wanted)) return use(*found);
      const auto earlier = std::ranges::find(recent_, wanted.key, &Entry::key);
      if (is_transformed && earlier != recent_.end()) {
        wanted.assumptions.loosen(earlier->assumptions,
                                  [&](size_t i) { return is_data(*model.graph, fingerprint.holders[i]); });
        wanted.generation = earlier->generation + 1;
      }
    }
    std::optional<ir::Model> general =
        wanted.generation > 0 ? loosened(model, wanted.assumptions, options) : std::nullopt;
    if (general) {
      model = std::move(*general);
    } else {
      wanted.assumptions = exact, wanted.generation = 0;
      if (serves_any_sizes || is_transformed) generalise(model, exact, fingerprint.holders);
      expand_transformations(*model.graph, model);
    }
    size_t bytes = 0;
    for (const Array& weight : wanted.assumptions.weights) bytes += weight ? weight.bytes() : 0;
    // Large weights that keep changing would fill the disk, so only their code is kept there.
    wanted.runnable = compile_owned(std::move(model), options, {.memory = true, .disk = bytes <= kLargeBytes});
    add(wanted, bytes > kLargeBytes ? kMaxOfOneLargeGraph : kMaxEntries);
    return use(wanted);
  }

 private:
  /// The code that assumes the most is the fastest.
  const Entry* find(const Entry& call) {
    auto best = recent_.end();
    for (auto entry = recent_.begin(); entry != recent_.end(); ++entry) {
      const bool is_better = best == recent_.end() || entry->generation < best->generation;
      if (is_better && entry->key == call.key && entry->assumptions.hold_for(call.assumptions)) best = entry;
    }
    if (best == recent_.end()) return nullptr;
    recent_.splice(recent_.begin(), recent_, best);
    return &*best;
  }

  void add(const Entry& entry, size_t most_of_graph) {
    const std::scoped_lock lock(mutex_);
    recent_.push_front(entry);
    size_t same = 0;
    recent_.remove_if([&](const Entry& other) { return other.key == entry.key && ++same > most_of_graph; });
    if (recent_.size() > kMaxEntries) recent_.pop_back();
  }

  os::Mutex mutex_;
  std::list<Entry> recent_;
};

}  // namespace

std::shared_ptr<const ir::Runnable> compile_cached(ir::Model model, const CompileOptions& options,
                                                   std::vector<Datum>& inputs) {
  static ModelCache cache;
  return cache.code_for(std::move(model), options, inputs);
}

}  // namespace clew::engine
