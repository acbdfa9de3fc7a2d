#include "native/lower/winograd.h"

#include <algorithm>
#include <cmath>

#include "native/kernel/bounds.h"
#include "native/kernel/codes.h"
#include "native/lower/procedure.h"
#include "native/lower/tensors.h"
#include "native/machine/costs.h"

namespace clew::native {
namespace {

/// No transform or sum overflows while inputs and weights are below this.
constexpr double kHuge = 0x1p40;

using Matrix = std::vector<std::vector<double>>;

/// A tile of outputs is `output` · [(`filter` · g) ⊙ (`input` · d)], along each of the two axes.
struct Method {
  Matrix input, filter, output;

  int64_t tile() const { return std::ssize(output); }
  int64_t span() const { return std::ssize(input); }
};

/// F(2, 3) keeps each output within its own window: the first of a pair never uses the fourth input, nor the second
/// the first. F(4, 3) does not, so its error follows the largest input of a tile.
std::span<const Method> methods(Precision precision) {
  constexpr double k6 = 1.0 / 6, k12 = 1.0 / 12, k24 = 1.0 / 24;
  static const std::array<Method, 2> all{{
      {{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}},
       {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
       {{1, 1, 1, 0}, {0, 1, -1, 1}}},
      {{{4, 0, -5, 0, 1, 0},
        {0, -4, -4, 1, 1, 0},
        {0, 4, -4, -1, 1, 0},
        {0, -2, -1, 2, 1, 0},
        {0, 2, -1, -2, 1, 0},
        {0, 4, 0, -5, 0, 1}},
       {{0.25, 0, 0}, {-k6, -k6, -k6}, {-k6, k6, -k6}, {k24, k12, k6}, {k24, -k12, k6}, {0, 0, 1}},
       {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}},
  }};
  return std::span(all).first(precision == Precision::fast ? 2 : 1);
}

/// F(2, 3) with each row of the filters' transform doubled, so that whole numbers stay whole. It gives 4 times the
/// sums.
const Method& method_for_integers() {
  static const Method method{methods(Precision::exact)[0].input,
                             {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}},
                             methods(Precision::exact)[0].output};
  return method;
}

/// Whether both are centred bytes, whose transforms fit 16 bits, and 4 times any sum fits 32.
bool suits_integers(Builder& b, Lazy x, Lazy weights) {
  const auto largest = [&](Lazy factor) {
    const std::optional<Centred> centred = as_centred(b.program(), factor(new_axes(factor.shape())));
    if (!centred || bits_of(centred->code->type) != 8) return HUGE_VAL;
    return centred->zero.is(centred->code->type == DType::int8 ? 0 : 128) ? 128.0 : 255.0;
  };
  return 4 * 9 * estimate(weights.dim(1)) * largest(x) * largest(weights) < 0x1p31;
}

/// Row `row` of the matrix times a vector. The scheduler unrolls the axis that picks the row.
Expr times(const Matrix& matrix, Expr row, const std::function<Expr(int64_t)>& element) {
  Exprs vector, rows;
  for (int64_t i = 0; i < std::ssize(matrix[0]); ++i) vector.push_back(element(i));
  for (const std::vector<double>& weights : matrix) {
    Expr sum;
    for (size_t i = 0; i < weights.size(); ++i) {
      const Expr x = vector[i], weight = like(x, weights[i]);
      if (weights[i] == 0) continue;
      sum = !sum ? x * weight : weights[i] == 1 ? sum + x : weights[i] == -1 ? sum - x : fma(x, weight, sum);
    }
    rows.push_back(sum);
  }
  return pick(row, rows);
}

Expr transform(const Matrix& matrix, Expr row, Expr column, const std::function<Expr(int64_t, int64_t)>& element) {
  return times(matrix, column, [&](int64_t j) { return times(matrix, row, [&](int64_t i) { return element(i, j); }); });
}

/// Weighs the products against fetching the larger weights and transforming each tile. Null if plain sums are cheapest.
const Method* choose(Precision precision, const Window& window, double channels, double filters) {
  const auto cycles = [&](int64_t tile, int64_t span) {
    double tiles = 1;
    for (const Slide& s : window.slides) tiles *= std::ceil(estimate(s.count) / static_cast<double>(tile));
    return cost::convolution_cycles(static_cast<double>(span * span), tiles, channels, filters, tile > 1);
  };
  const Method* best = nullptr;
  double least = cycles(1, 3) / cost::kWinogradMargin;
  for (const Method& method : methods(precision)) {
    if (const double own = cycles(method.tile(), method.span()); own < least) least = own, best = &method;
  }
  return best;
}

/// Whether each filter is known to have weights of both signs, or none but 0. The transforms subtract, so a blur of
/// positive pixels could otherwise come out a little below 0.
bool has_mixed_signs(Lazy weights) {
  const Stage* stage = &weights.stage();
  if (stage->pieces.size() == 1 && stage->pieces[0].value->op == Op::cast) {
    const Expr narrow = stage->pieces[0].value->args[0];
    if (narrow->op != Op::read || !std::ranges::equal(narrow->args, stage->pieces[0].axes)) return false;
    stage = &narrow->stage();
  }
  if (!stage->literal || bits_of(stage->type) > 32) return false;
  const Array& array = stage->literal;
  const int64_t length = array.size() / weights.dim(0)->value;
  for (int64_t first = 0; first < array.size(); first += length) {
    bool has_positive = false, has_negative = false;
    for (int64_t i = first; i < first + length && !(has_positive && has_negative); ++i) {
      has_positive |= array.real_at(i) > 0;
      has_negative |= array.real_at(i) < 0;
    }
    if (has_positive != has_negative) return false;
  }
  return true;
}

/// The bits of a magnitude, which order as integers, whose maximum is the cheaper. NaN is the largest.
Expr magnitude(Expr x) { return bit_cast(DType::int32, abs(x)); }

/// Does the tiles that hold a huge or infinite value again by plain sums, as F(2, 3) would turn those into NaN.
/// Its output transform passes on the four corners of a tile of products unchanged if the rest is 0.
Lazy with_huge_tiles_redone(Builder& b, Lazy products, Lazy padded, Lazy weights) {
  const auto largest = [&](Lazy x, const std::function<Expr(Expr)>& measure) {
    const Lazy all = fold_axes(b, Op::max, x.shape(), std::vector(x.rank(), true), DType::int32,
                               [&](Indices at) { return measure(x(at)); });
    return b.only_element(all, "the largest magnitude");
  };
  // NaN needs no care, as it reaches just the windows that hold it.
  const auto of_numbers = [](Expr x) { return select(is_nan(x), 0, magnitude(x)); };
  const Expr huge = magnitude(real_constant(DType::float32, kHuge));
  const Expr limit = b.bind(select(largest(weights, magnitude) < huge, huge, 0));
  const Expr has_huge = largest(padded, of_numbers) >= limit;

  const Table table(b, products);
  const Exprs& shape = products.shape();
  const auto redo = [&](Indices tile) {
    const auto pixel = [&](Indices at, Expr row, Expr column) {
      return padded({tile[0], at[0], tile[1] * 2 + row + at[1], tile[2] * 2 + column + at[2]});
    };
    const Expr peak =
        fold(Op::max, DType::int32, {padded.dim(1), 4, 4}, [&](Indices at) { return of_numbers(pixel(at, 0, 0)); });
    when(b, peak >= limit, [&] {
      for_each_index(b, {shape[5], 4, 4}, [&](Indices at) {
        const Exprs place = concat(at.subspan(1), tile, at.first(1));
        const Expr row = floor_div(at[1], 3), column = floor_div(at[2], 3);
        const auto sum = [&](Indices k) { return pixel(k, row, column) * weights(concat(at.first(1), k)); };
        when(
            b, equal(row * 3, at[1]) & equal(column * 3, at[2]),
            [&] { table.set(place, fold(Op::add, DType::float32, {weights.dim(1), 3, 3}, sum)); },
            [&] { table.set(place, 0); });
      });
    });
  };
  when(b, has_huge, [&] { for_each_index(b, {shape[2], shape[3], shape[4]}, redo); });
  return table.result();
}

}  // namespace

Lazy try_winograd(Builder& b, Lazy x, Lazy weights, const Window& window) {
  const auto is_plain = [](const Slide& s) { return s.taps.is(3) && s.stride == 1 && s.dilation == 1; };
  if (!b.program().allows_winograd || window.slides.size() != 2 || !weights.stage().is_constant ||
      !std::ranges::all_of(window.slides, is_plain))
    return {};
  const DType type = x.type();
  const bool is_whole = type == DType::int32 && b.program().has_fast_shorts && suits_integers(b, x, weights);
  const Precision precision = is_whole ? Precision::exact : b.program().precision;
  const bool needs_care = !is_whole && precision == Precision::exact;
  const Expr batch = x.dim(0), channels = weights.dim(1), filters = weights.dim(0);
  if ((type != DType::float32 && !is_whole) || std::min(channels->value, filters->value) < 16) return {};
  const Method* method = choose(precision, window, estimate(channels), estimate(filters));
  if (!method || (needs_care && !has_mixed_signs(weights))) return {};
  if (is_whole) {
    method = &method_for_integers();
    x = convert(b, x, DType::int16), weights = convert(b, weights, DType::int16);
  }

  const int64_t tile = method->tile(), span = method->span();
  Exprs tiles, after{0, 0};
  for (const Slide& s : window.slides) {
    tiles.push_back(ceil_div(s.count, tile));
    after.push_back(s.after + b.as_size(tiles.back() * tile - s.count));
  }
  const Lazy padded = pad_with(b, x, concat(Exprs{0, 0}, window.each(&Slide::before)), after, constant(x.type(), 0));
  const Lazy u = b.map({span, span, channels, filters}, [&](Indices at) {
    return transform(method->filter, at[0], at[1], [&](int64_t i, int64_t j) { return weights({at[3], at[2], i, j}); });
  });
  const Lazy v = b.map({span, span, batch, tiles[0], tiles[1], channels}, [&](Indices at) {
    return transform(method->input, at[0], at[1],
                     [&](int64_t i, int64_t j) { return padded({at[2], at[5], at[3] * tile + i, at[4] * tile + j}); });
  });
  Lazy products = b.map(with(v.shape(), 5, filters), [&](Indices at) {
    return fold(Op::add, type, {channels}, [&](Indices c) {
      return cast(type, v(with(at, 5, c[0]))) * cast(type, u({at[0], at[1], c[0], at[5]}));
    });
  });
  if (needs_care) products = with_huge_tiles_redone(b, products, padded, weights);
  Lazy y = b.map({batch, tiles[0] * tile, tiles[1] * tile, filters}, [&](Indices at) {
    const Expr sum =
        transform(method->output, floor_mod(at[1], tile), floor_mod(at[2], tile), [&](int64_t i, int64_t j) {
          return products({i, j, at[0], floor_div(at[1], tile), floor_div(at[2], tile), at[3]});
        });
    return is_whole ? sum >> 2 : sum;
  });
  // Readers whose loops do not cover whole tiles could not share a tile's work.
  const Exprs counts = window.each(&Slide::count);
  if (y.dim(1) != counts[0] || y.dim(2) != counts[1]) y = b.deliver(y, b.program().add_buffer(y.type()));
  return b.map({batch, filters, counts[0], counts[1]}, [&](Indices at) { return y({at[0], at[2], at[3], at[1]}); });
}

}  // namespace clew::native
