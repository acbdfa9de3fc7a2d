#include "passes/read_first.h"

#include <algorithm>
#include <unordered_set>

#include "ir/splice.h"
#include "ir/walk.h"
#include "ops/traits.h"

namespace clew::passes {
namespace {

/// Or a long chain of updates would take quadratic time.
constexpr size_t kMostNodesMoved = 512;

bool only_reshapes(const ir::Node& node) {
  return node.is("Reshape") || node.is("Identity") || node.is("Squeeze") || node.is("Unsqueeze");
}

bool scatters(const ir::Node& node) {
  return node.is("ScatterND") || node.is("ScatterElements") || node.is("TensorScatter");
}

class Reordering {
 public:
  explicit Reordering(ir::Graph& graph) : nodes_(graph.nodes) {
    for (ir::Value* input : graph.inputs) roots_[input] = input;
    for (const auto& node : nodes_) {
      const std::vector<ir::Value*>& operands = operands_[node.get()] = ir::operands_of(*node);
      if (only_reshapes(*node) && roots_.contains(operands[0])) roots_[node->outputs[0]] = roots_[operands[0]];
      if (updated_by(*node).empty()) continue;
      for (ir::Value* output : node->outputs) roots_[output] = output;
    }
  }

  void run() {
    std::unordered_set<const ir::Node*> done;
    for (size_t i = 0; i < nodes_.size();) {
      const std::vector<ir::Value*> updated = updated_by(*nodes_[i]);
      updated.empty() || !done.insert(nodes_[i].get()).second ? void(++i) : delay(i, updated);
    }
  }

 private:
  /// By their roots.
  std::vector<ir::Value*> updated_by(const ir::Node& node) const {
    const std::span operands(operands_.at(&node));
    std::vector<ir::Value*> roots;
    for (ir::Value* operand : operands.first(scatters(node) ? 1 : node.regions.empty() ? 0 : operands.size())) {
      if (const auto found = roots_.find(operand); found != roots_.end()) roots.push_back(found->second);
    }
    return roots;
  }

  void delay(size_t place, const std::vector<ir::Value*>& updated) {
    std::unordered_set<const ir::Node*> waiting{nodes_[place].get()};
    const auto waits = [&](const ir::Value* operand) { return waiting.contains(operand->producer); };
    const auto is_updated = [&](const ir::Value* operand) {
      return roots_.contains(operand) && std::ranges::count(updated, roots_.at(operand)) > 0;
    };
    size_t end = place;
    bool effects_wait = ops::has_effect(*nodes_[place]);
    for (size_t i = place + 1; i < std::min(nodes_.size(), place + kMostNodesMoved); ++i) {
      const ir::Node& node = *nodes_[i];
      if (std::ranges::any_of(operands_.at(&node), waits) || (effects_wait && ops::has_effect(node))) {
        waiting.insert(&node);
        effects_wait = effects_wait || ops::has_effect(node);
      } else if (std::ranges::any_of(operands_.at(&node), is_updated) && updated_by(node).empty()) {
        end = i + 1;
      }
    }
    std::ranges::stable_partition(std::span(nodes_).first(end).subspan(place),
                                  [&](const auto& node) { return !waiting.contains(node.get()); });
  }

  std::vector<std::unique_ptr<ir::Node>>& nodes_;
  std::unordered_map<const ir::Node*, std::vector<ir::Value*>> operands_;
  /// For a value that may be state: the input or the update whose elements it has.
  ir::ValueMap roots_;
};

}  // namespace

void read_before_updating(ir::Model& model) {
  ir::for_each_graph(*model.graph, [](ir::Graph& graph) { Reordering(graph).run(); });
}

}  // namespace clew::passes
