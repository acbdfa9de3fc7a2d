// Resize. Interpolation is one pass for each axis, over a small table of places and weights.
#include <algorithm>
#include <numeric>

#include "native/lower/interpolation.h"
#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

Expr number(double x) { return real_constant(DType::float64, x); }

/// Scales are floats, so 10 · 0.7 has to count as 7. Large values keep all their digits.
Expr as_float_would(Expr x) { return select(abs(x) < 1 << 22, wide(cast(DType::float32, x)), x); }

/// An axis that is resized. Its scale is `gain / loss`, which keeps ties exact when sizes are given.
struct Axis {
  size_t position;
  Expr from, to;
  Expr gain, loss = number(1);
  /// The region of interest, if the axis is cropped.
  Expr start, end;

  Expr scale() const { return gain / loss; }
};

/// For each tap and each index of the output. A lone tap has no weights.
struct Taps {
  Lazy indices, weights;
  /// Whether some lie beyond the filter, where an infinity must not meet their weight of 0.
  bool has_spares = false;
};

Lazy resample(Builder& b, Lazy x, size_t axis, const Taps& taps) {
  return b.map(with(x.shape(), axis, taps.indices.dim(1)), [&](Indices at) {
    const auto element = [&](Expr tap) { return x(with(at, axis, cast(DType::int64, taps.indices({tap, at[axis]})))); };
    if (!taps.weights) return element(0);
    return fold(Op::add, taps.weights.type(), {taps.indices.dim(0)}, [&](Indices tap) {
      const Expr weight = taps.weights({tap[0], at[axis]}), value = cast(weight->type, element(tap[0]));
      return weight * (taps.has_spares ? select(equal(weight, 0), weight, value) : value);
    });
  });
}

enum class Grid : uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  crop,
  tf_half_pixel
};

class Resize {
 public:
  explicit Resize(const Call& c)
      : c_(c),
        b_(c.b),
        filter_(static_cast<Filter>(c.choice("mode", {"nearest", "linear", "cubic"}))),
        grid_(static_cast<Grid>(c.choice("coordinate_transformation_mode",
                                         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                          "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}))) {
    read_axes();
    std::erase_if(axes_, [&](const Axis& axis) { return stays(axis); });
    for (const Axis& axis : axes_) {
      b_.require((axis.from > 0) | equal(axis.to, 0), "an empty axis cannot be resized to {}", {axis.to});
    }
    // The last axis needs gathers, so it is resized while the tensor is smallest.
    std::ranges::sort(axes_, {}, &Axis::position);
    if (!axes_.empty() && (axes_[0].scale() > 1).is(1)) std::ranges::reverse(axes_);
  }

  Lazy result() const {
    const DType type = c_[0].type();
    // All the tables come first, so that the passes can share their outer loops.
    std::vector<Taps> tables;
    tables.reserve(axes_.size());
    for (const Axis& axis : axes_)
      tables.push_back(filter_ == Filter::nearest ? nearest_taps(axis) : filter_taps(axis));
    Lazy y = c_[0];
    for (size_t i = 0; i < axes_.size(); ++i) y = resample(b_, y, axes_[i].position, tables[i]);
    return b_.map(y.shape(), [&](Indices at) {
      Expr is_outside = boolean(false);
      for (const Axis& axis : axes_) {
        const Expr place = source(axis, at[axis.position]);
        if (axis.start) is_outside = is_outside | (place < 0) | (place > wide(axis.from - 1));
      }
      return select(is_outside, cast(type, real_constant(DType::float32, c_.real("extrapolation_value"))),
                    y.type() == type ? y(at) : rounded_to(type, y(at)));
    });
  }

 private:
  /// Old models pass an empty tensor for an input that they leave out.
  Exprs values_of(size_t input, std::string_view what, size_t count) const {
    const Exprs values = c_.has(input) ? b_.elements(c_[input]).value_or(Exprs()) : Exprs();
    if (!values.empty() && values.size() != count)
      fail("{} must have {} entries, but has {}", what, count, values.size());
    return values;
  }

  void read_axes() {
    std::vector<int64_t> listed(c_[0].rank());
    std::iota(listed.begin(), listed.end(), 0);
    listed = c_.integers("axes", listed);
    const size_t count = listed.size();
    if (std::ranges::count(mark_axes(listed, c_[0].rank()), true) != std::ssize(listed))
      fail("an axis is listed twice");
    const Exprs roi = grid_ == Grid::crop ? values_of(1, "roi", 2 * count) : Exprs();
    const Exprs scales = values_of(2, "scales", count), sizes = b_.as_shape(values_of(3, "sizes", count));
    if (count > 0 && scales.empty() == sizes.empty()) fail("exactly one of scales and sizes must be given");
    for (size_t i = 0; i < count; ++i) {
      const size_t position = resolve_axis(listed[i], c_[0].rank());
      Axis& axis = axes_.emplace_back(Axis{position, c_[0].dim(position)});
      if (grid_ == Grid::crop) {
        axis.start = roi.empty() ? number(0) : wide(roi[i]);
        axis.end = roi.empty() ? number(1) : wide(roi[count + i]);
      }
      if (scales.empty()) {
        axis.to = sizes[i], axis.gain = wide(axis.to), axis.loss = wide(axis.from);
        continue;
      }
      axis.gain = is_likely(axis, equal(scales[i], 1)) ? number(1) : wide(scales[i]);
      b_.require(axis.gain > 0, "a scale must be positive");
      const Expr whole = cast(DType::int64, axis.gain);
      axis.to = (equal(wide(whole), axis.gain) & (whole < 1 << 14)).is(1)
                    ? axis.from * whole
                    : b_.as_shape({cast(DType::int64, as_float_would(wide(axis.from) * axis.gain))})[0];
    }
    const size_t policy = c_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy > 0 && !sizes.empty()) keep_aspect_ratio(policy == 1 ? Op::min : Op::max);
  }

  void keep_aspect_ratio(Op choose) {
    Expr scale = axes_[0].scale();
    for (const Axis& axis : axes_) scale = apply(choose, scale, axis.scale());
    for (Axis& axis : axes_) {
      axis.gain = b_.bind(scale), axis.loss = number(1);
      axis.to = b_.as_shape({cast(DType::int64, axis.gain * wide(axis.from) + number(0.5))})[0];
    }
  }

  /// For conditions that say that an axis stays as it is, as the batch and channel axes of an image nearly always do.
  bool is_likely(const Axis& axis, Expr condition) const {
    return axis.position < 2 && c_[0].rank() > 2
               ? b_.assume(condition, fmt::format("axis {} keeps its size", axis.position))
               : b_.holds(condition);
  }

  bool stays(const Axis& axis) const {
    const Expr is_whole = axis.start ? equal(axis.start, 0) & equal(axis.end, 1) : boolean(true);
    const Expr is_unscaled = axis.gain == axis.loss ? boolean(true) : equal(axis.gain, axis.loss);
    return is_likely(axis, is_whole & is_unscaled & equal(axis.from, axis.to));
  }

  /// The place in the input that an index of the output stands for.
  Expr source(const Axis& axis, Expr index) const {
    const Expr at = wide(index), half = number(0.5), from = wide(axis.from), length = from * axis.gain / axis.loss;
    const auto unscaled = [&](Expr x) {
      const Expr exact = x * axis.loss / axis.gain;
      return filter_ == Filter::nearest ? as_float_would(exact) : exact;
    };
    const Expr centre = unscaled(at + half) - half;
    switch (grid_) {
      case Grid::half_pixel: return centre;
      case Grid::half_pixel_symmetric: return centre + from * half * (1 - wide(axis.to) / length);
      case Grid::pytorch_half_pixel: return select(axis.to > 1, centre, number(0));
      case Grid::align_corners: return select(axis.to > 1, at * (from - 1) / (length - 1), number(0));
      case Grid::asymmetric: return unscaled(at);
      case Grid::tf_half_pixel: return centre + half;
      case Grid::crop: break;
    }
    const Expr span = (axis.end - axis.start) * (from - 1);
    return axis.start * (from - 1) + select(axis.to > 1, at * span / (length - 1), span * half);
  }

  /// Narrow, so that a vector of them fits one register.
  Lazy index_table(const Axis& axis, const Exprs& shape, const Builder::Formula& place) const {
    const bool is_short = b_.assume(axis.from <= std::numeric_limits<int32_t>::max(), "positions fit 32 bits");
    const DType type = is_short ? DType::int32 : DType::int64;
    return b_.map(shape, [&](Indices at) { return cast(type, nearest_index(place(at), axis.from)); });
  }

  Taps nearest_taps(const Axis& axis) const {
    const size_t rounding = c_.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", ""});
    return {index_table(axis, {1, axis.to}, [&](Indices at) {
      const Expr place = source(axis, at[1]) + number(std::array{-0.5, 0.5, 0.0, 0.0, 0.0}[rounding]);
      // To ONNX Runtime, no mode means the rounding from before opset 11.
      const Expr rounds_up = rounding == 4 ? axis.scale() < 1 : boolean(rounding == 0 || rounding == 3);
      return select(rounds_up, apply(Op::ceil, place), apply(Op::floor, place));
    })};
  }

  Taps filter_taps(const Axis& axis) const {
    const DType type = blending_type(c_[0].type());
    const bool smooths = c_.flag("antialias"), excludes = c_.flag("exclude_outside");
    // Against aliasing, the filter widens as much as the axis shrinks.
    const Expr squeeze = smooths ? b_.bind(select(axis.to > 0, min(axis.scale(), 1), number(1))) : number(1);
    const Expr reach = b_.as_shape({cast(DType::int64, apply(Op::ceil, static_cast<int>(filter_) / squeeze))})[0];
    const Exprs table{reach * 2, axis.to};
    const auto place = [&](Indices at) { return apply(Op::floor, source(axis, at[1])) + wide(at[0] + 1 - reach); };
    const Lazy indices = index_table(axis, table, place);
    Lazy weights = b_.map(table, [&](Indices at) {
      const Expr weight = weight_at(filter_, abs(place(at) - source(axis, at[1])) * squeeze, c_.real("cubic_coeff_a"));
      const Expr counts = boolean(!excludes) | ((place(at) >= 0) & (place(at) < wide(axis.from)));
      return cast(type, select(counts, weight, number(0)));
    });
    if (smooths || excludes) {
      const Lazy total = fold_axes(b_, Op::add, weights, {true, false});
      weights = b_.map(table, [&](Indices at) { return weights(at) / total(at); });
    }
    return {indices, weights, smooths};
  }

  const Call& c_;
  Builder& b_;
  Filter filter_;
  Grid grid_;
  std::vector<Axis> axes_;
};

Results resize(const Call& c) {
  for (size_t i = c.text("coordinate_transformation_mode") == "tf_crop_and_resize" ? 1 : 2; i < c.inputs.size(); ++i) {
    if (c.has(i) && !c.b.known(c[i].size(), "the length of an input")) return unknown("the length of an input");
  }
  return Resize(c).result();
}

}  // namespace

Operators resize_operators() { return {{"Resize", resize, Operator::moved}}; }

}  // namespace clew::native
