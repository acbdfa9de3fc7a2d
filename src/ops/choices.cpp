// Attributes whose text is one of a few choices. ONNX's schemas list those only in prose.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <climits>
#include <ranges>

#include "ops/registry.h"

namespace clew::ops {
namespace {

/// Lists are words with spaces between.
struct Choices {
  /// Empty for every operator that has the attribute.
  std::string_view ops;
  std::string_view attribute, choices;
  /// What ONNX Runtime takes an empty text for, if it takes one.
  std::optional<std::string_view> if_empty;
  bool ignores_case = false;
  /// The row is for the versions before this opset.
  int before = INT_MAX;
};

/// The first row that applies counts.
constexpr auto rows = std::to_array<Choices>({
    {"", "aggregate_function", "SUM AVERAGE MIN MAX"},
    {"", "auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID", "NOTSET"},
    {"", "kernel_type", "LINEAR POLY RBF SIGMOID"},
    {"", "nodes_modes", "BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ BRANCH_MEMBER LEAF"},
    {"", "post_transform", "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT"},
    {"", "round_mode", "up down nearest"},
    {"BitShift", "direction", "LEFT RIGHT"},
    {"CastMap", "cast_to", "TO_FLOAT TO_STRING TO_INT64"},
    {"CastMap", "map_form", "DENSE SPARSE"},
    {"CausalConvWithState", "activation", "none silu swish"},
    {"DepthToSpace", "mode", "DCR CRD"},
    {"Gelu", "approximate", "none tanh"},
    {.ops = "GridSample", .attribute = "mode", .choices = "bilinear nearest bicubic linear cubic", .before = 20},
    {"GridSample", "mode", "linear nearest cubic"},
    {"GridSample", "padding_mode", "zeros border reflection"},
    {.ops = "DynamicQuantizeLSTM GRU LSTM RNN",
     .attribute = "activations",
     .choices = "Relu Tanh Sigmoid Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid Elu Softsign Softplus",
     .ignores_case = true},
    {"GRU LSTM RNN", "direction", "forward reverse bidirectional"},
    {"ImageDecoder", "pixel_format", "RGB BGR Grayscale"},
    {"LinearAttention", "update_rule", "linear gated delta gated_delta"},
    {"Momentum", "mode", "standard nesterov"},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "reduction", "mean none sum"},
    {"Normalizer", "norm", "MAX L1 L2"},
    {"Pad", "mode", "constant reflect edge wrap"},
    {"Resize", "coordinate_transformation_mode",
     "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_crop_and_resize "
     "tf_half_pixel_for_nn"},
    {"Resize", "keep_aspect_ratio_policy", "stretch not_larger not_smaller"},
    {.ops = "Resize Upsample", .attribute = "mode", .choices = "nearest linear cubic bilinear trilinear", .before = 11},
    {"Resize", "mode", "nearest linear cubic"},
    {"Resize", "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil", ""},
    {"RoiAlign", "coordinate_transformation_mode", "half_pixel output_half_pixel", "output_half_pixel"},
    {.ops = "RoiAlign", .attribute = "mode", .choices = "avg max", .ignores_case = true},
    {"ScatterElements ScatterND", "reduction", "none add mul max min", "none"},
    {"StringNormalizer", "case_change_action", "NONE LOWER UPPER"},
    {"TensorScatter", "mode", "linear circular"},
    {"TfIdfVectorizer", "mode", "TF IDF TFIDF"},
});

const Choices* choices_for(const Schema& schema, std::string_view attribute) {
  const auto* found = std::ranges::find_if(rows, [&](const Choices& row) {
    return row.attribute == attribute && schema.version < row.before &&
           (row.ops.empty() || lists(row.ops, schema.name));
  });
  return found == rows.end() ? nullptr : found;
}

/// False if the text is none of the choices.
bool settle(std::string& text, const Choices& row) {
  std::optional<std::string_view> meant = text.empty() ? row.if_empty : std::nullopt;
  for (const std::string_view choice : words_of(row.choices)) {
    if (row.ignores_case ? boost::iequals(text, choice) : text == choice) meant = choice;
  }
  if (meant && *meant != text) text = *meant;
  return meant.has_value();
}

std::span<std::string> texts_of(AttributeValue& value) {
  if (auto* one = std::get_if<std::string>(&value)) return {one, 1};
  auto* list = std::get_if<std::vector<std::string>>(&value);
  return list ? std::span(*list) : std::span<std::string>();
}

}  // namespace

std::string settle_choices(ir::Node& node, const Schema& schema) {
  if (!schema.original && !schema.is_borrowed) return {};
  for (auto& [name, value] : node.attributes) {
    const std::span<std::string> texts = texts_of(value);
    const Choices* row = texts.empty() ? nullptr : choices_for(schema, name);
    if (!row) continue;
    for (std::string& text : texts) {
      if (settle(text, *row)) continue;
      return fmt::format("{} must be one of {}, but is {:?}", name, fmt::join(words_of(row->choices), ", "), text);
    }
  }
  return {};
}

}  // namespace clew::ops
