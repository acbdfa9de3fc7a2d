// Operators that slide a window over the spatial axes: convolution and pooling.
#include "native/lower/windows.h"

#include <algorithm>

#include "native/lower/codes.h"
#include "native/lower/tensors.h"
#include "native/lower/winograd.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Empty unless both are quantized, with scales that can be taken out of each sum.
Lazy convolution_of_codes(const Call& c, Lazy image, Lazy weights) {
  const auto w = as_dequantized(c.b, weights), x = w ? as_dequantized(c.b, image) : std::nullopt;
  if (!x || !x->is_uniform_from(0) || !w->is_uniform_from(1) ||
      !sum_fits(c.b, product_of(Indices(weights.shape()).subspan(1))))
    return {};
  const Lazy sums = convolve(c, x->centred(c.b), w->centred(c.b), {});
  const Exprs first(weights.rank(), 0);
  const Lazy scales =
      c.b.map({w->scale.dim(0)}, [&](Indices filter) { return x->scale(first) * w->scale(with(first, 0, filter[0])); });
  return c.b.map(sums.shape(), [&](Indices at) { return cast(DType::float32, sums(at)) * scales({at[1]}); });
}

}  // namespace

std::vector<int64_t> per_axis(const Call& c, std::string_view name, size_t count, int64_t least) {
  std::vector<int64_t> values = c.integers(name, std::vector(count, least));
  if (values.size() != count) fail("{} must have {} entries, but has {}", name, count, values.size());
  for (const int64_t value : values) {
    if (value < least || value > std::numeric_limits<int32_t>::max()) fail("{} cannot hold {}", name, value);
  }
  return values;
}

Window window_of(const Call& c, const Exprs& taps, Indices sizes) {
  const size_t rank = taps.size();
  const auto strides = per_axis(c, "strides", rank, 1), dilations = per_axis(c, "dilations", rank, 1);
  const auto pads = per_axis(c, "pads", 2 * rank, 0);
  const std::string mode = c.text("auto_pad", "NOTSET");
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    const Expr size = sizes.empty() ? c[0].dim(2 + i) : sizes[i];
    Slide s{size, taps[i], pads[i], pads[rank + i], {}, strides[i], dilations[i], false};
    const Expr span = (s.taps - 1) * s.dilation + 1;
    const bool rounds_up = c.flag("ceil_mode") && mode == "NOTSET" && s.stride > 1;
    if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
      s.count = ceil_div(s.size, s.stride);
      const Expr total = max((s.count - 1) * s.stride + span - s.size, 0), half = floor_div(total, 2);
      s.before = mode == "SAME_UPPER" ? half : total - half;
      s.after = total - s.before;
    } else {
      if (mode == "VALID") s.before = s.after = 0;
      const Expr room = s.size + s.before + s.after - span;
      // A last window that would start in the trailing padding is dropped.
      s.count = rounds_up ? min(ceil_div(room, s.stride) + 1, ceil_div(s.size + s.before, s.stride))
                          : floor_div(room, s.stride) + 1;
      c.b.require(s.count >= 0, "a window of {} does not fit an axis of size {}", {span, s.size});
    }
    s.count = max(s.count, 0);
    s.overhangs = rounds_up || !s.before.is(0) || !s.after.is(0);
    window.slides.push_back(s);
  }
  return window;
}

Exprs kernel_of(const Call& c, Lazy weights) {
  Exprs taps;
  for (size_t i = 2; i < weights.rank(); ++i) taps.push_back(c.b.specialise(weights.dim(i), "the size of the filters"));
  c.b.require(product_of(taps) > 0, "the kernel is empty");
  return taps;
}

Lazy with_kernel(Builder& b, Lazy weights, Indices taps) {
  const Exprs shape = concat(Indices(weights.shape()).first(2), taps);
  return shape == weights.shape() ? weights : reshape(b, reshape(b, weights, {weights.size()}), shape);
}

Expr groups_of(const Call& c, std::string_view name, Expr channels) {
  const int64_t groups = c.integer(name);
  if (groups < 1) fail("{} must be positive, but is {}", name, groups);
  c.b.require(equal(floor_mod(channels, groups), 0), "{} channels do not make {} equal groups", {channels, groups});
  return groups;
}

Lazy convolve(const Call& c, Lazy x, Lazy weights, Lazy bias) {
  if (x.rank() < 3 || weights.rank() != x.rank()) {
    fail("the input and the weights must have one rank of 3 or more, but have {} and {}", x.rank(), weights.rank());
  }
  const int64_t groups = c.integer("group");
  if (groups < 1) fail("group must be positive, but is {}", groups);
  const Exprs taps = kernel_of(c, weights);
  weights = with_kernel(c.b, weights, taps);
  const Expr filters = groups > 1 ? c.b.specialise(weights.dim(0), "the number of filters") : weights.dim(0),
             depth = weights.dim(1);
  const Expr per_group = floor_div(filters, groups);
  c.b.require(equal(depth * groups, x.dim(1)) & equal(per_group * groups, filters),
              "{} filters of {} channels in {} groups do not fit an input of {} channels",
              {filters, depth, groups, x.dim(1)});
  if (bias) {
    c.b.require(boolean(bias.rank() == 1) & equal(bias.size(), filters), "there are {} biases for {} filters",
                {bias.size(), filters});
  }
  const Window window = window_of(c, taps);
  Lazy y = convolution_of_codes(c, x, weights);
  if (!y && groups == 1) y = try_winograd(c.b, x, weights, window);
  if (y) return bias ? c.b.map(y.shape(), [&](Indices at) { return y(at) + bias({at[1]}); }) : y;
  const Exprs none{0, 0};
  const Lazy padded =
      pad_with_zeros(c.b, x, concat(none, window.each(&Slide::before)), concat(none, window.each(&Slide::after)));
  return c.b.map(concat(Exprs{x.dim(0), filters}, window.each(&Slide::count)), [&](Indices at) {
    const Expr first_channel = groups > 1 ? floor_div(at[1], per_group) * depth : Expr(0);
    const Expr sum = fold(Op::add, x.type(), concat(Exprs{depth}, taps), [&](Indices k) {
      const Exprs place = window.each(&Slide::position, at.subspan(2), k.subspan(1));
      return padded(concat(Exprs{at[0], first_channel + k[0]}, place)) * weights(concat(at.subspan(1, 1), k));
    });
    return bias ? sum + bias({at[1]}) : sum;
  });
}

namespace {

/// Pooling never pads: a tap that falls outside reads the nearest element, and is then left out or is a duplicate.
class Pool {
 public:
  Pool(const Call& c, Lazy x) : b_(c.b), x_(x) {
    if (x_.rank() < 3) fail("the input must have rank 3 or more, but has rank {}", x_.rank());
    const auto taps = per_axis(c, "kernel_shape", x_.rank() - 2, 1);
    window = window_of(c, {taps.begin(), taps.end()});
    for (const Slide& s : window.slides) b_.require((s.size > 0) | equal(s.count, 0), "a spatial axis is empty");
  }

  Expr element(Indices at, Indices taps) const {
    return x_(concat(at.first(2), window.each(&Slide::nearest, at.subspan(2), taps)));
  }

  Lazy over_windows(Op combiner, DType type, const std::function<Expr(Indices at, Indices taps)>& formula) const {
    return b_.map(concat(Indices(x_.shape()).first(2), window.each(&Slide::count)), [&](Indices at) {
      return fold(combiner, type, window.each(&Slide::taps), [&](Indices taps) { return formula(at, taps); });
    });
  }

  Window window;

 private:
  Builder& b_;
  Lazy x_;
};

Results max_pool(const Call& c) {
  const bool nearest_is_in_window = std::ranges::all_of(Pool(c, c[0]).window.slides, [&](const Slide& s) {
    return !s.overhangs || (s.dilation == 1 && c.b.holds((s.before < s.taps) & (s.after < s.taps)));
  });
  // A positive scale keeps the order of the codes, which are a quarter as much to store and to compare.
  auto codes = nearest_is_in_window && !c.node.output(1) ? as_dequantized(c.b, c[0]) : std::nullopt;
  if (codes && (!codes->is_uniform_from(0) || codes->scale(Exprs(c[0].rank(), 0)).real().value_or(0) <= 0))
    codes.reset();
  const Lazy x = codes ? codes->codes : c[0];
  const Pool pool(c, x);
  const Lazy peak = pool.over_windows(Op::max, x.type(), [&](Indices at, Indices taps) {
    const Expr counts = nearest_is_in_window ? boolean(true) : pool.window.is_inside(at.subspan(2), taps);
    return select(counts, pool.element(at, taps), identity_of(Op::max, x.type()));
  });
  if (!c.node.output(1)) return codes ? codes->values_of(c.b, peak) : peak;

  const Exprs sizes = pool.window.each(&Slide::size);
  const Lazy first = pool.over_windows(Op::min, DType::int64, [&](Indices at, Indices taps) {
    const Expr element = pool.element(at, taps);
    const Expr wins = pool.window.is_inside(at.subspan(2), taps) & (equal(element, peak(at)) | is_nan(element));
    return select(wins, dot(pool.window.each(&Slide::nearest, at.subspan(2), taps), dense_strides(sizes)), kMaxSize);
  });
  Exprs strides = dense_strides(Exprs(sizes.rbegin(), sizes.rend()));
  std::ranges::reverse(strides);
  return Lazies{peak, c.b.map(peak.shape(), [&](Indices at) {
                  const Expr within = c.flag("storage_order") ? dot(unravel(first(at), sizes), strides) : first(at);
                  return (at[0] * x.dim(1) + at[1]) * product_of(sizes) + within;
                })};
}

Results average_pool(const Call& c) {
  const Pool pool(c, c[0]);
  const DType type = c[0].type();
  const Lazy sum = pool.over_windows(Op::add, type, [&](Indices at, Indices taps) {
    return select(pool.window.is_inside(at.subspan(2), taps), pool.element(at, taps), constant(type, 0));
  });
  return c.b.map(sum.shape(), [&](Indices at) {
    Expr count = 1;
    for (size_t i = 0; i < pool.window.slides.size(); ++i) {
      const Slide& s = pool.window.slides[i];
      const Expr start = s.position(at[2 + i], 0), end = s.before + s.size;
      const auto taps_below = [&](Expr limit) { return clamp(ceil_div(limit - start, s.dilation), 0, s.taps); };
      const Expr counted =
          c.flag("count_include_pad") ? taps_below(end + s.after) : taps_below(end) - taps_below(s.before);
      count = count * (s.overhangs ? counted : s.taps);
    }
    return sum(at) / cast(type, count);
  });
}

Results lp_pool(const Call& c) {
  const Pool pool(c, c[0]);
  const int64_t p = c.integer("p");
  const Lazy sum = pool.over_windows(Op::add, c[0].type(), [&](Indices at, Indices taps) {
    const Expr term = norm_term(pool.element(at, taps), p);
    return select(pool.window.is_inside(at.subspan(2), taps), term, like(term, 0));
  });
  return each(c.b, sum, [&](Expr total) { return norm_root(total, p); });
}

}  // namespace

Operators window_operators() {
  return {
      {"Conv", [](const Call& c) { return convolve(c, c[0], c[1], c.optional(2)); }},
      {"MaxPool", max_pool},
      {"AveragePool", average_pool},
      {"LpPool", lp_pool},
  };
}

}  // namespace clew::native
