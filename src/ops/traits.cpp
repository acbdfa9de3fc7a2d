#include "ops/traits.h"

#include <algorithm>
#include <array>

#include "ops/registry.h"
#include "quant/operators.h"

namespace clew::ops {
namespace {

/// What a schema file would say of operators that have none. Lists of names have spaces between.
struct Row {
  std::string_view ops;
  Traits traits;
  /// The inputs and outputs that are a cache.
  std::string_view cache;
  /// Rules for a first output whose shape libonnx does not always find.
  std::array<std::string_view, 2> shape;
};

constexpr auto rows = std::to_array<Row>({
    // libonnx's own flag for this is also set for control flow, and for all that expands to it.
    {"Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike", {.is_random = true}},
    {"Dropout", {.is_random = true, .random_only_with = 2}},
    {"DequantizeLinear Decode", {.dequantizes = true}},

    {.ops = "Attention", .cache = "past_key past_value present_key present_value"},
    {.ops = "CausalConvWithState LinearAttention", .cache = "past_state present_state"},
    {.ops = "TensorScatter", .cache = "past_cache present_cache"},

    {.ops = "BlackmanWindow HammingWindow HannWindow", .shape = {"?"}},
    {.ops = "CenterCropPad", .shape = {"?input_data"}},
    // An axis of 0 is present too, and no axis is -100.
    {.ops = "Compress", .shape = {"axis + 100 => ?input", "?"}},
    {.ops = "FeatureVectorizer MelWeightMatrix", .shape = {"?, ?"}},
    {.ops = "GroupNormalization Imputer MeanVarianceNormalization Normalizer Scaler", .shape = {"X"}},
    {.ops = "LinearRegressor", .shape = {"?, targets"}},
    {.ops = "Conv ConvTranspose MaxUnpool Resize", .shape = {"?X"}},
    {.ops = "Pad Slice", .shape = {"?data"}},
    {.ops = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
            "ReduceSumSquare",
     .shape = {"keepdims => ?data", "axes[0] => ?(data.rank - axes[0])"}},
    {.ops = "Reshape", .shape = {"?(shape[0])"}},
    {.ops = "STFT", .shape = {"signal[0], ?, ?, 2"}},
    {.ops = "SVMRegressor", .shape = {"?, 1"}},
    {.ops = "Split", .shape = {"input[:axis], ?, input[axis:][1:]"}},
    {.ops = "Squeeze", .shape = {"axes[0] => ?(data.rank - axes[0])"}},
    {.ops = "Tile", .shape = {"?input"}},
    {.ops = "Unsqueeze", .shape = {"?(data.rank + axes[0])"}},
});

Row row_for(std::string_view op) {
  const auto* found = std::ranges::find_if(rows, [&](const Row& row) { return lists(row.ops, op); });
  return found == rows.end() ? Row() : *found;
}

/// Nothing for an unknown operator.
std::optional<Traits> traits_of(const ir::Node& node) {
  if (quant::is_operator(node)) return row_for(node.op).traits;
  const Schema* schema = find_schema(node);
  return schema ? std::optional(schema->traits) : std::nullopt;
}

}  // namespace

void add_standard_traits(Schema& schema) {
  const Row row = row_for(schema.name);
  schema.traits = row.traits;
  for (auto* parameters : {&schema.inputs, &schema.outputs}) {
    for (Parameter& parameter : *parameters) parameter.is_cache = lists(row.cache, parameter.name);
  }
  for (const std::string_view rule : row.shape) {
    if (!rule.empty()) schema.outputs[0].shape_rules.emplace_back(rule);
  }
}

bool is_pure(const ir::Node& node) {
  const std::optional<Traits> traits = node.regions.empty() ? traits_of(node) : std::nullopt;
  if (!traits || has_effect(node)) return false;
  return !traits->is_random || (traits->random_only_with && !node.input(*traits->random_only_with));
}

bool is_check(const ir::Node& node) { return quant::is_operator(node) && node.op == "Check"; }
bool is_print(const ir::Node& node) { return quant::is_operator(node) && node.op == "Print"; }

bool has_effect(const ir::Node& node) {
  const auto is_inside = [](const ir::Region& region) { return has_effect(*region.graph); };
  return is_check(node) || is_print(node) || std::ranges::any_of(node.regions, is_inside);
}

bool has_effect(const ir::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const auto& node) { return has_effect(*node); });
}

bool may_be_folded(const ir::Node& node) { return is_pure(node) && !traits_of(node).value_or(Traits()).dequantizes; }

}  // namespace clew::ops
