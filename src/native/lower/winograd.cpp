#include "native/lower/winograd.h"

#include <algorithm>
#include <cmath>

#include "native/kernel/bounds.h"
#include "native/lower/tensors.h"

namespace clew::native {
namespace {

/// The rounding error of a whole tile follows its largest input. Activations stay below this; sentinels do not.
constexpr int64_t kLargestOperand = 1 << 15;

/// NaN if there is one. The bits of magnitudes order as integers, whose maximum is the cheaper.
Expr largest_magnitude(Builder& b, Lazy x) {
  const Lazy bits = fold_axes(b, Op::max, x.shape(), std::vector(x.rank(), true), DType::int32,
                              [&](Indices at) { return bit_cast(DType::int32, abs(x(at))); });
  return bit_cast(DType::float32, max(b.only_element(bits, "the largest magnitude"), 0));
}

using Matrix = std::vector<std::vector<double>>;

/// A tile of outputs is `output` · [(`filter` · g) ⊙ (`input` · d)], along each of the two axes.
struct Method {
  Matrix input, filter, output;

  int64_t tile() const { return std::ssize(output); }
  int64_t span() const { return std::ssize(input); }
};

const std::array<Method, 2>& methods() {
  constexpr double k6 = 1.0 / 6, k12 = 1.0 / 12, k24 = 1.0 / 24;
  static const std::array<Method, 2> all{{
      {{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
       {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
       {{1, 1, 1, 0}, {0, 1, -1, -1}}},
      {{{4, 0, -5, 0, 1, 0},
        {0, -4, -4, 1, 1, 0},
        {0, 4, -4, -1, 1, 0},
        {0, -2, -1, 2, 1, 0},
        {0, 2, -1, -2, 1, 0},
        {0, 4, 0, -5, 0, 1}},
       {{0.25, 0, 0}, {-k6, -k6, -k6}, {-k6, k6, -k6}, {k24, k12, k6}, {k24, -k12, k6}, {0, 0, 1}},
       {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}},
  }};
  return all;
}

/// Row `row` of the matrix times a vector. The scheduler unrolls the axis that picks the row.
Expr times(const Matrix& matrix, Expr row, const std::function<Expr(int64_t)>& element) {
  Exprs vector, rows;
  for (int64_t i = 0; i < std::ssize(matrix[0]); ++i) vector.push_back(element(i));
  for (const std::vector<double>& weights : matrix) {
    Expr sum;
    for (size_t i = 0; i < weights.size(); ++i) {
      const Expr x = vector[i];
      if (weights[i] != 0)
        sum = !sum ? x * like(x, weights[i]) : weights[i] == -1 ? sum - x : sum + x * like(x, weights[i]);
    }
    rows.push_back(sum);
  }
  return pick(row, rows);
}

Expr transform(const Matrix& matrix, Expr row, Expr column, const std::function<Expr(int64_t, int64_t)>& element) {
  return times(matrix, column, [&](int64_t j) { return times(matrix, row, [&](int64_t i) { return element(i, j); }); });
}

/// Weighs the products against fetching the larger weights and transforming each tile. Null if plain sums are cheapest.
const Method* choose(const Window& window, double channels, double filters) {
  const auto cycles = [&](int64_t tile, int64_t span) {
    double tiles = 1;
    for (const Slide& s : window.slides) tiles *= std::ceil(estimate(s.count) / static_cast<double>(tile));
    return static_cast<double>(span * span) *
           (channels * filters * (tiles / 32 + 0.3) + (tile > 1 ? tiles * (channels + filters) / 2 : 0));
  };
  const Method* best = nullptr;
  double least = 0.85 * cycles(1, 3);
  for (const Method& method : methods()) {
    if (const double cost = cycles(method.tile(), method.span()); cost < least) least = cost, best = &method;
  }
  return best;
}

}  // namespace

Lazy try_winograd(Builder& b, Lazy x, Lazy weights, const Window& window) {
  const auto is_plain = [](const Slide& s) { return s.taps.is(3) && s.stride == 1 && s.dilation == 1; };
  if (!b.program().allows_winograd || x.type() != DType::float32 || window.slides.size() != 2 ||
      !weights.stage().is_constant || !std::ranges::all_of(window.slides, is_plain))
    return {};
  const Expr batch = x.dim(0), channels = weights.dim(1), filters = weights.dim(0);
  const Method* method =
      std::min(channels->value, filters->value) >= 16 ? choose(window, estimate(channels), estimate(filters)) : nullptr;
  if (!method) return {};

  const int64_t tile = method->tile(), span = method->span();
  Exprs tiles, after{0, 0};
  for (const Slide& s : window.slides) {
    tiles.push_back(ceil_div(s.count, tile));
    after.push_back(s.after + b.as_size(tiles.back() * tile - s.count));
  }
  const Lazy padded = pad_with(b, x, concat(Exprs{0, 0}, window.each(&Slide::before)), after, constant(x.type(), 0));
  // The transforms mix a whole tile, so a huge value would spoil outputs whose windows do not hold it.
  if (!b.assume(max(largest_magnitude(b, padded), largest_magnitude(b, weights)) < kLargestOperand)) return {};
  const Lazy u = b.map({span, span, channels, filters}, [&](Indices at) {
    return transform(method->filter, at[0], at[1], [&](int64_t i, int64_t j) { return weights({at[3], at[2], i, j}); });
  });
  const Lazy v = b.map({span, span, batch, tiles[0], tiles[1], channels}, [&](Indices at) {
    return transform(method->input, at[0], at[1],
                     [&](int64_t i, int64_t j) { return padded({at[2], at[5], at[3] * tile + i, at[4] * tile + j}); });
  });
  const Lazy products = b.map(with(v.shape(), 5, filters), [&](Indices at) {
    return fold(Op::add, x.type(), {channels},
                [&](Indices c) { return v(with(at, 5, c[0])) * u({at[0], at[1], c[0], at[5]}); });
  });
  Lazy y = b.map({batch, tiles[0] * tile, tiles[1] * tile, filters}, [&](Indices at) {
    return transform(method->output, floor_mod(at[1], tile), floor_mod(at[2], tile), [&](int64_t i, int64_t j) {
      return products({i, j, at[0], floor_div(at[1], tile), floor_div(at[2], tile), at[3]});
    });
  });
  // Readers whose loops do not cover whole tiles could not share a tile's work.
  const Exprs counts = window.each(&Slide::count);
  if (y.dim(1) != counts[0] || y.dim(2) != counts[1]) y = b.deliver(y, b.program().add_buffer(y.type()));
  return b.map({batch, filters, counts[0], counts[1]}, [&](Indices at) { return y({at[0], at[2], at[3], at[1]}); });
}

}  // namespace clew::native
