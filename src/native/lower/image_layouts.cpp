// Each operator is the standard one between two views. Those of neighbours cancel, and the scheduler picks the layout.
#include "native/lower/image_layouts.h"

#include <algorithm>

#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

Lazy channels_second(Builder& b, Lazy x) {
  if (x.rank() < 3) fail("an image must have rank 3 or more, but has rank {}", x.rank());
  const Indices shape = x.shape();
  return b.map(concat(shape.first(1), shape.last(1), shape.subspan(1, x.rank() - 2)),
               [&](Indices at) { return x(concat(at.first(1), at.subspan(2), at.subspan(1, 1))); });
}

Lazy channels_last(Builder& b, Lazy x) {
  const Indices shape = x.shape();
  return b.map(concat(shape.first(1), shape.subspan(2), shape.subspan(1, 1)),
               [&](Indices at) { return x(concat(at.first(1), at.last(1), at.subspan(1, x.rank() - 2))); });
}

Results nhwc_convolution(const Call& c) {
  return with_channels_second(c.b, c[0], true,
                              [&](Lazy x) { return c.as("Conv", {x, channels_second(c.b, c[1]), c.optional(2)}); });
}

Results nhwc_max_pool(const Call& c) {
  return with_channels_second(c.b, c[0], true, [&](Lazy x) { return c.as("MaxPool", {x}); });
}

Results quantized_convolution(const Call& c) {
  return with_channels_second(c.b, c[0], c.flag("channels_last"), [&](Lazy x) {
    Lazies operands = c.inputs;
    operands[0] = x;
    return c.as("QLinearConv", operands);
  });
}

/// The channels in a block of com.microsoft.nchwc. No file says: ONNX Runtime goes by the processor that loads it,
/// whichever wrote it, and so does Clew, whatever it compiles for.
int64_t block_size() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx512f")) return 8;
#endif
  return 16;
}

Expr blocks_in(Builder& b, Expr channels) {
  channels = b.specialise(channels, "the number of channels");
  b.require(equal(floor_mod(channels, block_size()), 0),
            "{} channels do not make blocks of {}, as they do in a model that was optimised on this kind of processor",
            {channels, block_size()});
  return floor_div(channels, block_size());
}

/// A blocked image has the shape of a plain one, but its elements lie as [batch, block, row, column, channel].
Lazy unblocked(Builder& b, Lazy x) {
  const int64_t size = block_size();
  require_shape(b, x, "the input", Exprs(4));
  const Lazy blocks = reshape(b, x, {x.dim(0), blocks_in(b, x.dim(1)), x.dim(2), x.dim(3), size});
  const Lazy plain = b.map(x.shape(), [&](Indices at) {
    return blocks({at[0], floor_div(at[1], size), at[2], at[3], floor_mod(at[1], size)});
  });
  // Most images were plain a moment ago, and must not be stored in any other form.
  const Exprs axes = new_axes(plain.shape());
  for (Expr e = plain(axes); e->op == Op::read && b.program().can_inline(e->stage());) {
    e = definition_of(e);
    if (e->op == Op::read && std::ranges::equal(e->args, axes) && e->stage().shape == plain.shape()) return e->stage();
  }
  return plain;
}

Lazy blocked(Builder& b, Lazy x) {
  const int64_t size = block_size();
  const Lazy blocks = b.map({x.dim(0), blocks_in(b, x.dim(1)), x.dim(2), x.dim(3), size},
                            [&](Indices at) { return x({at[0], at[1] * size + at[4], at[2], at[3]}); });
  return reshape(b, blocks, x.shape());
}

/// Filters lie as [block of filters, block of channels, tap, channel, filter], with `depth` channels in a block.
Array unblocked_filters(const Array& given, int64_t depth) {
  const Sizes shape = given.shape();
  const int64_t size = block_size(), channels = shape[1], taps = shape[2] * shape[3];
  Array plain = Array::allocate(DType::float32, shape);
  const std::span<const float> source = given.as<float>();
  auto* next = static_cast<float*>(plain.mutable_data());
  for (int64_t filter = 0; filter < shape[0]; ++filter) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t block = (filter / size * channels + channel / depth * depth) * taps;
      for (int64_t tap = 0; tap < taps; ++tap)
        *next++ = source[(block + tap * depth + channel % depth) * size + filter % size];
    }
  }
  return plain;
}

Results reorder_input(const Call& c) {
  const Lazy given = c.shaped(0, "the input", Exprs(4)),
             x = c.flag("channels_last") ? channels_second(c.b, given) : given;
  const Expr channels = c.b.specialise(x.dim(1), "the number of channels");
  const Expr spare = ceil_div(channels, block_size()) * block_size() - channels;
  const Exprs none(4, 0);
  return blocked(c.b, pad_with(c.b, x, none, with(none, 1, spare), constant(x.type(), 0)));
}

Results reorder_output(const Call& c) {
  const Lazy x = unblocked(c.b, c[0]);
  const Expr channels = c.b.as_shape({c.integer("channels")})[0];
  c.b.require(channels <= x.dim(1), "there are {} channels, not {}", {x.dim(1), channels});
  const Lazy y = c.b.map(with(x.shape(), 1, channels), x);
  return c.flag("channels_last") ? channels_last(c.b, y) : y;
}

Results blocked_convolution(const Call& c) {
  const Lazy filters = c.shaped(1, "the weights", Exprs(4));
  if (!filters.literal()) return Refusal{"blocked filters that are not weights are not lowered"};
  // Less than a block of channels is a plain image, or the one channel of a depthwise filter.
  const bool is_shallow = filters.dim(1)->value < block_size();
  blocks_in(c.b, filters.dim(0));
  if (!is_shallow) blocks_in(c.b, filters.dim(1));
  const Lazy x = is_shallow && c.integer("group") == 1 ? c[0] : unblocked(c.b, c[0]);
  const Lazy weights = c.b.constant(unblocked_filters(filters.literal(), is_shallow ? 1 : block_size()));
  return blocked(
      c.b, c.as("com.microsoft.FusedConv", {x, weights, c.optional(2), c.has(3) ? unblocked(c.b, c[3]) : Lazy()}));
}

Results blocked_pool(const Call& c) { return blocked(c.b, c.as(c.node.op, {unblocked(c.b, c[0])})); }

Results blocked_upsample(const Call& c) {
  const std::vector<int64_t> given = c.integers("scales");
  const std::vector<float> factors(given.begin(), given.end());
  const Lazy scales = c.b.constant(Array::copy_of(DType::float32, std::array{std::ssize(factors)}, factors.data()));
  return blocked(c.b, c.as("Resize", {unblocked(c.b, c[0]), {}, scales},
                           {{"coordinate_transformation_mode", c.text("coordinate_transformation_mode")},
                            {"nearest_mode", "floor"}}));
}

}  // namespace

Lazy with_channels_second(Builder& b, Lazy x, bool are_last, const std::function<Lazy(Lazy)>& operation) {
  return are_last ? channels_last(b, operation(channels_second(b, x))) : operation(x);
}

Operators image_layout_operators() {
  return {
      {"com.microsoft.NhwcConv", nhwc_convolution},          {"com.microsoft.NhwcMaxPool", nhwc_max_pool},
      {"com.microsoft.QLinearConv", quantized_convolution},  {"com.microsoft.nchwc.ReorderInput", reorder_input},
      {"com.microsoft.nchwc.ReorderOutput", reorder_output}, {"com.microsoft.nchwc.Conv", blocked_convolution},
      {"com.microsoft.nchwc.MaxPool", blocked_pool},         {"com.microsoft.nchwc.AveragePool", blocked_pool},
      {"com.microsoft.nchwc.GlobalMaxPool", blocked_pool},   {"com.microsoft.nchwc.GlobalAveragePool", blocked_pool},
      {"com.microsoft.nchwc.Upsample", blocked_upsample},
  };
}

}  // namespace clew::native
