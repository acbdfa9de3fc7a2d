// Windows that slide over the spatial axes of a tensor, as a node's attributes describe them.
#pragma once

#include "native/lower/operators.h"

namespace clew::native {

/// How a window moves along one spatial axis.
struct Slide {
  Expr size, taps, before, after, count;
  int64_t stride, dilation;
  /// Whether some tap of some window lies outside the input.
  bool overhangs;

  /// In the padded input.
  Expr position(Expr window, Expr tap) const { return window * stride + tap * dilation; }
  Expr nearest(Expr window, Expr tap) const {
    const Expr at = position(window, tap) - before;
    return overhangs ? clamp(at, 0, size - 1) : at;
  }
  Expr is_inside(Expr window, Expr tap) const { return equal(nearest(window, tap), position(window, tap) - before); }
};

struct Window {
  std::vector<Slide> slides;

  Exprs each(Expr Slide::* member) const {
    Exprs values;
    for (const Slide& slide : slides) values.push_back(slide.*member);
    return values;
  }
  Exprs each(Expr (Slide::*member)(Expr, Expr) const, Indices windows, Indices taps) const {
    Exprs values;
    for (size_t i = 0; i < slides.size(); ++i) values.push_back((slides[i].*member)(windows[i], taps[i]));
    return values;
  }
  Expr is_inside(Indices windows, Indices taps) const {
    Expr all = boolean(true);
    for (const Expr inside : each(&Slide::is_inside, windows, taps)) all = all & inside;
    return all;
  }
};

/// An attribute with `count` entries of at least `least`, which is also their default.
std::vector<int64_t> per_axis(const Call& c, std::string_view name, size_t count, int64_t least);
/// Over the first input, or over axes of the given sizes.
Window window_of(const Call& c, const Exprs& taps, Indices sizes = {});

/// The spatial sizes of a convolution's weights.
Exprs kernel_of(const Call& c, Lazy weights);
/// The weights with those sizes in their strides too, so that loops over them can merge.
Lazy with_kernel(Builder& b, Lazy weights, Indices taps);
/// An attribute that splits channels into equal groups.
Expr groups_of(const Call& c, std::string_view name, Expr channels);

/// The bias is optional.
Lazy convolve(const Call& c, Lazy x, Lazy weights, Lazy bias);

}  // namespace clew::native
