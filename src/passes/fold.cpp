#include "passes/fold.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>

#include "clew/error.h"
#include "ir/splice.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "ops/traits.h"

namespace clew::passes {
namespace {

using ir::Value;

/// A result this small takes about as much of a file as the node that it replaces.
constexpr size_t free_bytes = 64;

/// Narrow elements and unsigned words are how quantized weights are stored. So are halves, if there are many.
bool may_be_quantized(const Array& array) {
  const DType dtype = array.dtype();
  const bool is_storage = bits_of(dtype) <= 8 ? dtype != DType::boolean : is_integer(dtype) && !is_signed(dtype);
  return (is_storage && array.size() > 1) || (bits_of(dtype) == 16 && array.size() > 4096);
}

/// Nothing unless inference finds every size, since evaluating could then take any amount of memory.
std::optional<size_t> result_bytes(ir::Node& node) {
  ops::infer(node);
  size_t bytes = 0;
  for (const Value* output : node.outputs) {
    if (!output) continue;
    if (!output->type.has_rank() || !std::ranges::all_of(output->type.dims(), &Dim::is_fixed)) return std::nullopt;
    std::vector<int64_t> shape;
    for (const Dim& dim : output->type.dims()) shape.push_back(dim.size);
    bytes += Array::bytes_for(output->type.dtype(), shape);
  }
  return bytes;
}

class Folder {
 public:
  Folder(const ir::Model& model, const Evaluator& evaluate, size_t budget) : evaluate_(evaluate), budget_(budget) {
    for (ir::Graph* graph : ir::roots(model)) {
      ir::for_each_use(*graph, [&](const Value* use) { ++uses_[key(*use)]; });
    }
  }

  void visit(ir::Graph& graph) {
    append(std::exchange(graph.nodes, {}), graph);
    for (Value*& output : graph.outputs) output = ir::resolve(replacements_, output);
  }

  bool changed() const { return changed_; }

 private:
  /// Several values may be one weight.
  static const void* key(const Value& value) { return value.constant ? value.constant.identity() : &value; }

  void append(std::vector<std::unique_ptr<ir::Node>> nodes, ir::Graph& graph) {
    for (auto& node : nodes) {
      for (Value*& input : node->inputs) input = ir::resolve(replacements_, input);
      if (node->is("If") && node->inputs[0]->constant && node->inputs[0]->constant.size() == 1) {
        take_branch(*node, graph);
      } else if (!fold(*node)) {
        for (const ir::Region& region : node->regions) visit(*region.graph);
        graph.nodes.push_back(std::move(node));
      }
    }
  }

  void take_branch(const ir::Node& node, ir::Graph& graph) {
    const ir::Graph& branch = node.region(node.inputs[0]->constant.integer_at(0) ? "then_branch" : "else_branch");
    changed_ = true;
    auto before = std::exchange(graph.nodes, {});
    const std::vector<Value*> results = ir::splice(branch, graph, {});
    append(std::exchange(graph.nodes, std::move(before)), graph);
    for (size_t i = 0; i < results.size(); ++i) replacements_[node.outputs[i]] = results[i];
  }

  bool fold(ir::Node& node) {
    const auto is_constant = [](const Value* input) { return !input || input->constant; };
    if (!std::ranges::all_of(node.inputs, is_constant) || !ops::may_be_folded(node)) return false;
    std::vector<Datum> outputs(node.outputs.size());
    try {
      const std::optional<size_t> growth = growth_by(node);
      if (!growth || *growth > budget_) return false;
      std::vector<Datum> inputs;
      inputs.reserve(node.inputs.size());
      for (const Value* input : node.inputs) inputs.emplace_back(input ? input->constant : Array());
      evaluate_(node, inputs, outputs);
      budget_ -= *growth;
    } catch (const Error&) {
      // The node may lie in a branch that is never taken. If not, running the model reports it.
      return false;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.outputs[i]) make_constant(*node.outputs[i], outputs[i].array());
    }
    for (const Value* input : node.inputs) {
      if (input) --uses_[key(*input)];
    }
    return true;
  }

  /// The bytes of the results, less those of the inputs that nothing else reads. Nothing if the node must stay.
  std::optional<size_t> growth_by(ir::Node& node) {
    const std::optional<size_t> bytes = result_bytes(node);
    if (!bytes) return std::nullopt;
    size_t freed = free_bytes;
    for (const Value* input : node.inputs) {
      if (!input) continue;
      if (may_be_quantized(input->constant) && *bytes > input->constant.bytes()) return std::nullopt;
      if (uses_[key(*input)] == 1) freed += input->constant.bytes();
    }
    return *bytes - std::min(*bytes, freed);
  }

  void make_constant(Value& value, const Array& array) {
    const int uses = uses_[&value];
    uses_[array.identity()] += uses;
    changed_ = true;
    value.producer = nullptr;
    value.constant = array;
    value.type = array.type();
  }

  const Evaluator& evaluate_;
  size_t budget_;
  bool changed_ = false;
  boost::unordered_flat_map<const void*, int> uses_;
  ir::ValueMap replacements_;
};

}  // namespace

bool fold_constants(ir::Model& model, const Evaluator& evaluate, size_t growth_budget) {
  Folder folder(model, evaluate, growth_budget);
  for (ir::Graph* graph : ir::roots(model)) folder.visit(*graph);
  return folder.changed();
}

}  // namespace clew::passes
