// How a model starts: mostly with a small tensor, and sometimes with what only large ones bring out.
#include "oracle/generator/random_case.h"

#include "oracle/generator/nodes.h"

namespace clew::oracle {
namespace {

using enum Data;

Item small_tensor(Draft& d, int64_t least_rank) {
  Ints shape(d.between(least_rank, 4));
  do {
    std::ranges::generate(shape, [&] { return d.size(); });
  } while (size_of(shape) > 10000);
  return d.operand(shape);
}

Item convolved(Draft& d, const Item& x, int64_t filters, int64_t taps) {
  std::vector<ir::Value*> inputs{x, d.weight({filters, x.shape[1], taps, taps}, d.wild({modest_data(d)}))};
  if (d.chance(3)) inputs.push_back(d.modest_operand({filters}));
  Ints pads(4, taps / 2);
  if (d.chance(3)) std::ranges::generate(pads, [&] { return d.between(0, taps - 1); });
  return d.node("Conv", inputs, {{"kernel_shape", Ints{taps, taps}}, {"strides", Ints{1, 1}}, {"pads", pads}});
}

/// Large enough for Winograd's method to pay.
Item wide_convolution(Draft& d) {
  const auto width = [&] { return d.one_of<int64_t>({16, 17, 32, 48, 48, 64, 64, 70}); };
  const int64_t batch = d.chance(6) ? 2 : 1, channels = width(), filters = d.chance(2) ? channels : width();
  const auto side = static_cast<int64_t>(std::sqrt(500'000 / (batch * channels * filters)));
  const Ints shape{batch, channels, side + d.between(-2, 2), side + d.between(-2, 2)};
  return convolved(d, d.operand(shape, d.wild({any_data(d), mask, sparse_positive, bright})), filters, 3);
}

/// From 2^16 to 2^22 terms. Each length is half as likely as the one before.
Item long_sum(Draft& d) {
  int64_t length = 1 << 16;
  // ONNX Runtime's long sums drift, so tame ones are short and exact.
  while (!d.is_tame && length < 1 << 22 && d.chance(2)) length *= 2;
  const int64_t width = std::min(d.one_of<int64_t>({2, 3, 4, length > 1 << 17 ? 4 : 8}), (1 << 22) / length);
  length -= d.chance(2) ? 0 : d.between(1, 70);
  const Data kind = d.is_tame ? halves : d.chance(3) ? d.one_of({positive, any_data(d)}) : tenths;
  const auto terms = [&](const Ints& shape) { return d.operand(shape, kind); };
  const Attribute drop{"keepdims", int64_t{0}};
  switch (d.between(0, 7)) {
    case 0: {
      const Item x = terms({length, width});
      return d.node("Gemm", {x, x}, {{"transA", int64_t{1}}});
    }
    case 1:
    case 5: return d.node("MatMul", {terms({width, length}), terms({length, width})});
    case 2: {
      const Item x = terms({length > 1 << 18 ? 1 : width, length});
      return d.node("ReduceSum", {d.node("Mul", {d.node("Unsqueeze", {x, d.list({1})}), x}), d.list({2})}, {drop});
    }
    case 3: {
      const Item x = terms(length > 1 << 16 ? Ints{1, length, width} : Ints{2, length, d.one_of<int64_t>({4, 16})});
      return d.node(d.one_of({"ReduceSumSquare", "ReduceSumSquare", "ReduceSum", "ReduceMean"}), {x, d.list({1})});
    }
    case 4:
      return d.node("Conv", {terms({1, length, width}), terms({width, length, 1})},
                    {{"kernel_shape", Ints{1}}, {"strides", Ints{1}}, {"pads", Ints{0, 0}}});
    default: {
      const int64_t axis = d.chance(3) ? 1 : 0;
      const Item x = terms(axis == 0 ? Ints{length, width} : Ints{width, length});
      return d.chance(4) ? d.node("Softmax", {x}, {{"axis", axis}}) : running_sum(d, x, axis).value;
    }
  }
}

Item activations(Draft& d, int64_t rows, int64_t depth) {
  return d.operand({rows, depth}, d.wild({any_data(d), any_data(d), outliers, outliers, not_finite}));
}

Item low_bit_layer(Draft& d) {
  const int64_t rows = d.one_of<int64_t>({1, 1, 2, 5, 17});
  const Item x = activations(d, rows, d.one_of<int64_t>({32, 48, 64, 100, 256, 300}));
  return low_bit_product(d, x, d.positive_size());
}

/// Weights over 512 KiB, which are streamed.
Item large_layer(Draft& d) {
  if (d.chance(4)) return convolved(d, d.operand({1, 128, d.between(3, 5), 4}), d.between(128, 140), 3);
  const int64_t rows = d.one_of<int64_t>({1, 1, 2, 3, 9}), depth = d.one_of<int64_t>({256, 384, 500, 1024});
  const Item x = activations(d, rows, depth);
  if (rows < 3 && d.chance(4)) return low_bit_product(d, x, (1 << 20) / depth + d.between(1, 40));
  return d.node("MatMul", {x, d.weight({depth, (1 << 17) / depth + d.between(1, 200)}, d.wild({modest_data(d)}))});
}

/// Transposes and reshapes in turn, which give the most tangled indices.
Item shuffled(Draft& d) {
  const Ints shape = d.chance(2) ? Ints{d.between(2, 250), d.between(2, 200)}
                                 : Ints{d.between(2, 40), d.between(2, 30), d.between(2, 30)};
  Item x = d.operand(shape);
  for (int64_t pairs = d.between(6, 20); pairs > 0; --pairs) {
    Ints order = indices(x.rank());
    std::ranges::rotate(order, order.begin() + d.between(1, x.rank() - 1));
    x = d.node("Reshape", {d.node("Transpose", {x}, {{"perm", order}}), d.list(shape)});
  }
  return x;
}

Item viewed(Draft& d) {
  d.items.push_back(small_tensor(d, 2));
  d.grow(d.between(8, 30), [&] {
    const Item x = d.items.back(), y = d.one_of({view, view, transposed, reshaped})(d, x);
    only_if(y.size() > 0 || x.size() == 0);
    return y;
  });
  // An output along the way would cut the chain short.
  return std::exchange(d.items, {}).back();
}

struct Opening {
  int64_t percent;
  Item (*make)(Draft&);
};
constexpr Opening kOpenings[]{{5, wide_convolution}, {5, low_bit_layer}, {6, long_sum},
                              {2, large_layer},      {2, shuffled},      {4, viewed}};

}  // namespace

RandomCase random_case(uint64_t seed) {
  Draft d(seed);
  int64_t lot = d.between(0, 99);
  for (const Opening& opening : kOpenings) {
    lot -= opening.percent;
    if (lot >= 0) continue;
    d.items = {opening.make(d)};
    if (d.items[0].size() <= kLargestItem) add_nodes(d, d.between(0, 2));
    return d.finish();
  }
  d.items = {small_tensor(d, d.chance(3) ? 0 : 1)};
  add_nodes(d, d.between(1, d.chance(4) ? 12 : 5));
  return d.finish();
}

bool is_tame(uint64_t seed) { return Draft(seed).is_tame; }

}  // namespace clew::oracle
