// Operators that undo a sliding window: each spreads its input over the places that the windows came from.
#include <cmath>

#include "native/kernel/bounds.h"
#include "native/lower/procedure.h"
#include "native/lower/tensors.h"
#include "native/lower/windows.h"
#include "native/machine/costs.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Adds up columns of the shape [batch, channels, taps..., windows...] where they overlap in the image.
Lazy overlap_add(Builder& b, const Window& window, Lazy columns) {
  Exprs candidates;
  for (const Slide& s : window.slides) {
    b.require(s.count > 0, "a spatial axis has no windows");
    // Without dilation, only one tap in each stride can land on a place.
    candidates.push_back(s.dilation == 1 ? ceil_div(s.taps, s.stride) : s.taps);
  }
  return b.map(concat(Indices(columns.shape()).first(2), window.each(&Slide::size)), [&](Indices at) {
    return fold(Op::add, columns.type(), candidates, [&](Indices k) {
      Exprs taps, windows;
      Expr lands = boolean(true);
      for (size_t i = 0; i < k.size(); ++i) {
        const Slide& s = window.slides[i];
        const Expr place = at[2 + i] + s.before;
        const Expr tap = s.dilation == 1 ? floor_mod(place, s.stride) + k[i] * s.stride : k[i];
        const bool is_tap = s.dilation > 1 || floor_mod(s.taps, s.stride).is(0);
        taps.push_back(is_tap ? tap : min(tap, s.taps - 1));
        windows.push_back(clamp(floor_div(place - tap * s.dilation, s.stride), 0, s.count - 1));
        lands = lands & equal(tap, taps[i]) & equal(s.position(windows[i], tap), place);
      }
      return select(lands, columns(concat(at.first(2), taps, windows)), constant(columns.type(), 0));
    });
  });
}

/// The window that would lead from the result back to the first input.
Window inverse_window(const Call& c, const Exprs& taps) {
  const size_t rank = taps.size();
  const auto strides = per_axis(c, "strides", rank, 1), dilations = per_axis(c, "dilations", rank, 1);
  const auto pads = per_axis(c, "pads", 2 * rank, 0), extra = per_axis(c, "output_padding", rank, 0);
  const size_t mode = c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const std::vector<int64_t> wanted = c.integers("output_shape");
  if (!wanted.empty() && wanted.size() != rank && wanted.size() != rank + 2) {
    fail("output_shape must have {} entries, but has {}", rank, wanted.size());
  }
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    Slide s{.taps = taps[i], .before = 0, .count = c[0].dim(2 + i), .stride = strides[i], .dilation = dilations[i]};
    s.size = s.position(s.count - 1, s.taps - 1) + 1 + extra[i];
    if (!wanted.empty() || mode > 1) {
      const Expr size = wanted.empty() ? s.count * s.stride : Expr(wanted[wanted.size() - rank + i]);
      const Expr total = max(s.size - size, 0);
      s.before = mode == 2 ? floor_div(total, 2) : ceil_div(total, 2);
      s.size = size;
    } else if (mode == 0) {
      s.before = pads[i];
      s.size = s.size - pads[i] - pads[rank + i];
    }
    c.b.require((s.size >= 0) & (s.size <= kMaxSize), "a spatial axis of the result would have size {}", {s.size});
    s.size = max(s.size, 0);
    window.slides.push_back(s);
  }
  return window;
}

bool is_finite(const Array& weights) {
  for (int64_t i = 0; weights && i < weights.size(); ++i) {
    if (!std::isfinite(weights.real_at(i))) return false;
  }
  return static_cast<bool>(weights);
}

class TransposedConvolution {
 public:
  explicit TransposedConvolution(const Call& c)
      : b_(c.b),
        x_(c[0]),
        taps_(kernel_of(c, c.shaped(1, "the weights", with(Exprs(x_.rank()), 0, x_.dim(1))))),
        weights_(with_kernel(b_, c[1], taps_)),
        groups_(groups_of(c, "group", weights_.dim(0))),
        per_group_(groups_.is(1) ? weights_.dim(1) : b_.specialise(weights_.dim(1), "the number of filters")),
        window_(inverse_window(c, taps_)) {}

  /// Neither way multiplies inserted zeros.
  Lazy lower() const { return has_phases() ? by_phases() : overlap_add(b_, window_, columns()); }

 private:
  /// The term for one channel of a filter's group.
  Expr term(Lazy x, Indices at, Expr k, Indices place, Indices taps) const {
    const Exprs filter = unravel(at[1], Exprs{groups_, per_group_});
    const Expr channel = filter[0] * depth() + k;
    return x(concat(Exprs{at[0], channel}, place)) * weights_(concat(Exprs{channel, filter[1]}, taps));
  }
  Expr depth() const { return floor_div(weights_.dim(0), groups_); }
  Exprs planes() const { return {x_.dim(0), per_group_ * groups_}; }

  Lazy columns() const {
    return b_.map(concat(planes(), taps_, window_.each(&Slide::count)), [&](Indices at) {
      return fold(Op::add, x_.type(), {depth()},
                  [&](Indices k) { return term(x_, at, k[0], at.last(taps_.size()), at.subspan(2, taps_.size())); });
    });
  }

  /// Whether windows overlap, and equally at each place. The borders then multiply zeros, so weights must be finite.
  bool has_phases() const {
    const auto is_even = [](const Slide& s) {
      return s.dilation == 1 && floor_mod(s.taps, s.stride).is(0) &&
             estimate(s.count) * s.stride >= cost::kShortLoop * estimate(s.taps);
    };
    const auto overlaps = [](const Slide& s) { return !s.taps.is(s.stride); };
    return std::ranges::all_of(window_.slides, is_even) && std::ranges::any_of(window_.slides, overlaps) &&
           is_finite(weights_.literal());
  }

  /// Each place within a stride is a plain convolution, with its own share of the taps.
  Lazy by_phases() const {
    const size_t rank = taps_.size();
    Exprs strides, steps, shares, before{0, 0}, after{0, 0};
    for (const Slide& s : window_.slides) {
      b_.require(s.count > 0, "a spatial axis has no windows");
      strides.emplace_back(s.stride), shares.push_back(floor_div(s.taps, s.stride));
      steps.push_back(b_.as_size(ceil_div(s.size + s.before, s.stride)));
      before.push_back(shares.back() - 1), after.push_back(max(steps.back() - s.count, 0));
    }
    const Lazy padded = pad_with(b_, x_, before, after, constant(x_.type(), 0));
    const Lazy phases = b_.map(concat(planes(), strides, steps), [&](Indices at) {
      return fold(Op::add, x_.type(), concat(Exprs{depth()}, shares), [&](Indices k) {
        Exprs place, taps;
        for (size_t i = 0; i < rank; ++i) {
          place.push_back(at[2 + rank + i] + k[1 + i]);
          taps.push_back(at[2 + i] + (shares[i] - 1 - k[1 + i]) * strides[i]);
        }
        return term(padded, at, k[0], place, taps);
      });
    });
    return b_.map(concat(planes(), window_.each(&Slide::size)), [&](Indices at) {
      Exprs phase, step;
      for (size_t i = 0; i < rank; ++i) {
        const Expr place = at[2 + i] + window_.slides[i].before;
        phase.push_back(floor_mod(place, strides[i])), step.push_back(floor_div(place, strides[i]));
      }
      return phases(concat(at.first(2), phase, step));
    });
  }

  Builder& b_;
  Lazy x_;
  Exprs taps_;
  Lazy weights_;
  Expr groups_, per_group_;
  Window window_;
};

Results transposed_convolve(const Call& c) {
  if (c[0].rank() < 3) fail("the input must have rank 3 or more, but has rank {}", c[0].rank());
  const Lazy y = TransposedConvolution(c).lower();
  if (!c.has(2)) return y;
  const Lazy bias = c.shaped(2, "the bias", {y.dim(1)});
  return c.b.map(y.shape(), [&](Indices at) { return y(at) + bias({at[1]}); });
}

Results columns_to_image(const Call& c) {
  const auto image = c.indices(1), block = c.indices(2);
  if (!image || !block) return unknown("the length of a shape");
  const Exprs sizes = c.b.as_shape(*image), taps = c.b.as_shape(*block);
  if (sizes.size() != taps.size()) fail("the image has {} axes, but the blocks have {}", sizes.size(), taps.size());
  c.b.require(product_of(taps) > 0, "the blocks are empty");
  const Window window = window_of(c, taps, sizes);
  const Exprs counts = window.each(&Slide::count);
  const Expr channels = floor_div(c.shaped(0, "the input", Exprs(3)).dim(1), product_of(taps));
  const Lazy x = c.shaped(0, "the input", {kAnySize, channels * product_of(taps), product_of(counts)});
  const Lazy columns = reshape(c.b, x, concat(Exprs{x.dim(0), channels}, taps, counts));
  const DType type = x.type() == DType::boolean ? DType::int32 : x.type();
  return convert(c.b, overlap_add(c.b, window, convert(c.b, columns, type)), x.type());
}

Results max_unpool(const Call& c) {
  const Lazy x = c[0];
  if (x.rank() < 3) fail("the input must have rank 3 or more, but has rank {}", x.rank());
  const std::vector<int64_t> taps = per_axis(c, "kernel_shape", x.rank() - 2, 1);
  // The indices are those of MaxPool, so they count through the whole result.
  const Exprs shape = c.b.as_shape(
      c.has(2) ? c.indices(2, x.rank(), "output_shape")
               : concat(Indices(x.shape()).first(2), inverse_window(c, {taps.begin(), taps.end()}).each(&Slide::size)));
  const Lazy indices = checked_indices(c.b, c.shaped(1, "the indices", x.shape()), product_of(shape));
  const Table flat(c.b, filled(c.b, {product_of(shape)}, constant(x.type(), 0)));
  for_each_index(c.b, x.shape(), [&](Indices at) { flat.set({indices(at)}, x(at)); });
  return reshape(c.b, flat.result(), shape);
}

}  // namespace

Operators transposed_window_operators() {
  return {
      {"ConvTranspose", transposed_convolve}, {"Col2Im", columns_to_image}, {"MaxUnpool", max_unpool, Operator::moved}};
}

}  // namespace clew::native
