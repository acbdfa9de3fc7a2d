#include "made_up_sizes.h"

#include <array>
#include <optional>

#include "roles.h"

namespace clew::cli {
namespace {

using Attempts = std::array<int64_t, MadeUpSizes::kAttempts>;
/// The usual size, and then those that models with a fixed window or table of positions need most often.
constexpr Attempts kLengths{128, 64, 512, 3000, 1}, kImageSides{224, 256, 512, 48, 32},
    kVolumeSides{32, 64, 96, 128, 16}, kSoundSamples{16000, 512, 1024, 128, 1};

/// The size that the weights of the input's first layer demand.
std::optional<int64_t> demanded_size(const ir::Value& input, size_t axis) {
  for (const auto& [node, position] : readers_of(input, {"Identity", "Cast", "Add", "Sub", "Mul", "Div"})) {
    const ir::Value* weights = position == 0 ? node->input(1) : nullptr;
    if (!weights || !weights->constant || weights->constant.rank() < 2) continue;
    const Sizes shape = weights->constant.shape();
    if (node->is("Conv") && axis == 1) return shape[1] * node->get<int64_t>("group", 1);
    if (axis + 1 < input.type.dims().size()) continue;
    if (node->is("MatMul")) return shape[shape.size() - 2];
    if (node->is("Gemm") && node->get<int64_t>("transA") == 0) return shape[node->get<int64_t>("transB") != 0 ? 1 : 0];
  }
  return std::nullopt;
}

/// An encoder's keys and values are cached too, but they do not grow.
bool grows(const ir::Value& input) { return is_cache(input) && !mentions(input.name, "encoder cross"); }

bool holds_tokens(const ir::Value& input) {
  return is_integer(input.type.dtype()) ? mentions(input.name, "ids token") : mentions(input.name, "embeds");
}

}  // namespace

MadeUpSizes::MadeUpSizes(const ir::Graph& graph, std::span<const Datum> given, NamedSizes pins, size_t attempt)
    : known_(std::move(pins)), attempt_(attempt) {
  for (size_t i = 0; i < given.size(); ++i) {
    const std::span<const Dim> dims = graph.inputs[i]->type.dims();
    for (size_t axis = 0; given[i].is_tensor() && axis < dims.size(); ++axis) {
      if (!dims[axis].name.empty()) known_.emplace(dims[axis].name, given[i].array().shape()[axis]);
    }
  }
  // The first input of a kind says how long the others are.
  const auto length_of = [&](const auto& is_of_kind, const auto& axis_of) -> std::optional<int64_t> {
    for (size_t i = 0; i < given.size(); ++i) {
      const ir::Value& input = *graph.inputs[i];
      if (input.type.dims().size() < 2 || !is_of_kind(input)) continue;
      const size_t axis = axis_of(input.type.dims().size());
      return given[i].is_tensor() ? given[i].array().shape()[axis] : size_of(input, axis);
    }
    return std::nullopt;
  };
  const std::optional<int64_t> past = length_of(grows, [](size_t rank) { return rank - 2; });
  has_cache_ = past.has_value();
  past_ = past.value_or(0);
  length_ = length_of(holds_tokens, [](size_t /*rank*/) { return 1; }).value_or(has_cache_ ? 1 : kLengths[attempt]);
}

std::vector<int64_t> MadeUpSizes::shape_of(const ir::Value& input) {
  std::vector<int64_t> shape(input.type.dims().size());
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = size_of(input, axis);
  return shape;
}

int64_t MadeUpSizes::size_of(const ir::Value& input, size_t axis) {
  const Dim& dim = input.type.dims()[axis];
  if (dim.is_fixed()) return dim.size;
  if (dim.name.empty()) return guess(input, axis);
  if (!known_.contains(dim.name)) known_.emplace(dim.name, guess(input, axis));
  return known_.at(dim.name);
}

int64_t MadeUpSizes::guess(const ir::Value& input, size_t axis) const {
  const std::string& name = input.type.dims()[axis].name;
  const size_t rank = input.type.dims().size();
  if (const std::optional<int64_t> size = demanded_size(input, axis)) return *size;
  if (is_batch(input, axis)) return 1;
  if (mentions(name, "channel")) return 3;
  if (mentions(name, "encoder") || mentions(input.name, "encoder")) return kLengths[attempt_];
  if (is_cache(input)) return kLengths[attempt_] - 1;
  if (mentions(input.name, "mask") && length_ > 0) return axis + 1 == rank ? past_ + length_ : length_;
  if (holds_tokens(input) || mentions(input.name, "position"))
    return length_ > 0 ? length_ : has_cache_ ? 1 : kLengths[attempt_];
  if (rank == 1 && is_integer(input.type.dtype())) return 1;
  if (rank >= 4) return (rank == 4 ? kImageSides : kVolumeSides)[attempt_];
  const bool is_sound = is_real(input.type.dtype()) && (mentions(name, "sample") || mentions(input.name, "audio wav"));
  return (is_sound ? kSoundSamples : kLengths)[attempt_];
}

}  // namespace clew::cli
