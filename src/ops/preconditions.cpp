// Mistakes that libonnx's inference does not look for, and on which it would crash or never end.
#include <fmt/format.h>

#include <array>
#include <limits>

#include "ops/registry.h"

namespace clew::ops {
namespace {

constexpr int64_t most = std::numeric_limits<int32_t>::max();
constexpr auto rank_limit = static_cast<int64_t>(max_rank);

struct Bounds {
  std::string_view op, attribute;
  int64_t low, high;
};

constexpr auto bounded_attributes = std::to_array<Bounds>({
    {"Attention", "kv_num_heads", 1, most},
    {"Attention", "q_num_heads", 1, most},
    {"DepthToSpace", "blocksize", 1, most},
    {"GatherND", "batch_dims", 0, rank_limit},
    {"LayerNormalization", "axis", -rank_limit, rank_limit},
});

struct Lengths {
  std::string_view op;
  size_t input;
  int64_t low, high;
};

constexpr auto bounded_inputs = std::to_array<Lengths>({
    {"AffineGrid", 1, 0, rank_limit},
    {"ConstantOfShape", 0, 0, rank_limit},
    {"Col2Im", 1, 0, rank_limit},
    {"Expand", 1, 0, rank_limit},
    {"OneHot", 1, 1, 1},
    {"Reshape", 1, 0, rank_limit},
    {"Resize", 3, 0, rank_limit},
});

}  // namespace

std::string precondition_fault(const ir::Node& node, const Schema& schema) {
  for (const auto& [op, name, low, high] : bounded_attributes) {
    const int64_t value = node.is(op) ? node.get(name, low) : low;
    if (value < low || value > high) return fmt::format("'{}' must be from {} to {}, not {}", name, low, high, value);
  }
  for (const auto& [op, i, low, high] : bounded_inputs) {
    if (!node.is(op) || !node.input(i)) continue;
    for (const Dim& dim : node.input(i)->type.dims()) {
      if (!dim.is_fixed() || (dim.size >= low && dim.size <= high)) continue;
      return fmt::format("'{}' must have a length from {} to {}", schema.inputs[i].name, low, high);
    }
  }
  if (node.is("SplitToSequence") && node.input(1)) {
    const Array& split = node.input(1)->constant;
    if (split && split.rank() == 0 && split.integer_at(0) < 1) return "a single 'split' must be positive";
  }
  return {};
}

}  // namespace clew::ops
