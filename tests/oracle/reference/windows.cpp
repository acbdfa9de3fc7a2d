// Convolutions and pools.
#include "oracle/reference/operators.h"
#include "oracle/reference/sum.h"

namespace clew::oracle {
namespace {

struct Windows {
  /// The result's spatial sizes.
  Ints sizes;
  /// For each place of the result, where in a channel each tap reads; -1 if outside.
  std::vector<Ints> taps{{0}};
};

Windows windows_of(const Call& c) {
  const auto kernel = c.node.get<Ints>("kernel_shape"), strides = c.node.get<Ints>("strides"),
             pads = c.node.get<Ints>("pads"), dilations = c.node.get("dilations", Ints(kernel.size(), 1));
  const bool is_transposed = c.node.is("ConvTranspose");
  Windows windows;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t size = c[0].shape[2 + axis], stride = strides[axis],
                  padding = pads[axis] + pads[axis + kernel.size()], span = (kernel[axis] - 1) * dilations[axis] + 1;
    const int64_t room = is_transposed ? (size - 1) * stride + span - padding - 1 : size + padding - span;
    require(size > 0 && room >= 0, "no window fits");
    const auto source = [&](int64_t place, int64_t tap) {
      const int64_t reach = tap * dilations[axis] - pads[axis];
      if (!is_transposed) return place * stride + reach;
      return (place - reach) % stride == 0 ? (place - reach) / stride : -1;
    };
    windows.sizes.push_back((is_transposed ? room : room / stride) + 1);
    for (const Ints& outer : std::exchange(windows.taps, {})) {
      for (int64_t place = 0; place < windows.sizes.back(); ++place) {
        Ints& taps = windows.taps.emplace_back();
        for (const int64_t start : outer) {
          for (int64_t tap = 0; tap < kernel[axis]; ++tap) {
            const int64_t at = source(place, tap);
            taps.push_back(start < 0 || at < 0 || at >= size ? -1 : start * size + at);
          }
        }
      }
    }
  }
  return windows;
}

Tensor result_of(const Call& c, int64_t channels, Ints sizes) {
  sizes.insert(sizes.begin(), {c[0].shape[0], channels});
  return Tensor(sizes);
}

/// What `taps` read in `count` channels, which are numbered through the whole batch.
std::vector<Range> patch_of(const Tensor& x, int64_t first, int64_t count, const Ints& taps, bool is_padded) {
  const int64_t area = size_of(Sizes(x.shape).subspan(2));
  std::vector<Range> patch;
  patch.reserve(count * taps.size());
  for (int64_t channel = first; channel < first + count; ++channel) {
    for (const int64_t at : taps) {
      if (at >= 0 || is_padded) patch.push_back(at < 0 ? Range() : x.elements[channel * area + at]);
    }
  }
  return patch;
}

template <Range (*combine)(std::span<const Range>)>
Tensor pool(const Call& c) {
  const Windows windows = windows_of(c);
  const int64_t places = std::ssize(windows.taps);
  const bool is_padded = c.flag("count_include_pad");
  Tensor result = result_of(c, c[0].shape[1], windows.sizes);
  for (int64_t i = 0; i < result.size(); ++i)
    result.elements[i] = combine(patch_of(c[0], i / places, 1, windows.taps[i % places], is_padded));
  return result;
}

/// What the error of F(2, 3) depends on, in 3 × 3 weights or pixels.
struct Square {
  double largest = 0, magnitude = 0, quantum = HUGE_VAL;
  bool may_be_negative = false;
};

std::vector<Square> squares_of(std::span<const Range> elements) {
  std::vector<Square> squares(elements.size() / 9);
  for (size_t i = 0; i < elements.size(); ++i) {
    const Range x = elements[i];
    Square& square = squares[i / 9];
    square.largest = std::max(square.largest, x.magnitude());
    square.magnitude += x.magnitude();
    square.quantum = std::min(square.quantum, x.is_finite() && x.is_exact() ? quantum_of(x.low) : 0);
    square.may_be_negative |= x.low < 0;
  }
  return squares;
}

/// Each weight counts as the largest of its square. The transforms take quarters, and add up to 16 times a term.
Range winograd_total(const Sum& sum, std::span<const Square> pixels, const Square* weights, Range bias) {
  Sum::Regrouping method{.quantum = HUGE_VAL, .may_turn_negative = bias.low < 0};
  for (size_t i = 0; i < pixels.size(); ++i) {
    method.may_turn_negative |= pixels[i].may_be_negative || weights[i].may_be_negative;
    if (pixels[i].magnitude == 0 || weights[i].largest == 0) continue;
    method.magnitude += pixels[i].magnitude * weights[i].largest;
    method.quantum = std::min(method.quantum, pixels[i].quantum * weights[i].quantum / 4);
    method.roundings += 9;
  }
  if (method.magnitude == 0) return sum.total();
  method.peak = 16 * method.magnitude;
  method.magnitude += bias.magnitude();
  return sum.total(method);
}

/// `weights` has a row for each filter, as Conv's have.
Tensor convolve(const Call& c, const Tensor& x, const Tensor& weights, bool has_bias) {
  const Windows windows = windows_of(c);
  const int64_t groups = c.integer("group", 1), filters = weights.shape[0], depth = weights.shape[1];
  require(depth * groups == x.shape[1] && filters % groups == 0 && depth > 0, "the channels do not fit");
  require(std::ranges::equal(Sizes(weights.shape).subspan(2), c.node.get<Ints>("kernel_shape")), "the taps do not fit");
  const Tensor bias = has_bias ? reshape(c[2], {filters}) : Tensor({filters});
  const bool is_integral = c.node.is("ConvInteger");
  const bool may_be_winograd = c.allows_winograd && c.node.is("Conv") && weights.is_constant &&
                               c.node.get<Ints>("kernel_shape") == Ints{3, 3} &&
                               c.node.get<Ints>("strides") == Ints{1, 1} && !c.node.attribute("dilations");
  const std::vector<Square> weight_squares = may_be_winograd ? squares_of(weights.elements) : std::vector<Square>();
  const int64_t places = std::ssize(windows.taps), per_group = filters / groups;
  Tensor result = result_of(c, filters, windows.sizes);
  for (int64_t group = 0; group < x.shape[0] * groups; ++group) {
    for (int64_t place = 0; place < places; ++place) {
      const std::vector<Range> patch = patch_of(x, group * depth, depth, windows.taps[place], true);
      const std::vector<Square> squares = may_be_winograd ? squares_of(patch) : std::vector<Square>();
      for (int64_t channel = group * per_group; channel < (group + 1) * per_group; ++channel) {
        const int64_t filter = channel % filters;
        Sum sum(patch, weights.row(filter, std::ssize(patch)));
        sum.add(bias.elements[filter]);
        result.elements[channel * places + place] =
            may_be_winograd ? winograd_total(sum, squares, &weight_squares[filter * depth], bias.elements[filter])
            : is_integral   ? sum.exact_total()
                            : sum.total();
      }
    }
  }
  return result;
}

Tensor convolve_transposed(const Call& c) {
  const int64_t groups = c.integer("group", 1), depth = c[1].shape[0] / groups, per_group = c[1].shape[1];
  const Tensor grouped = reshape(c[1], {groups, depth, per_group, size_of(Sizes(c[1].shape).subspan(2))});
  Ints shape = c[1].shape;
  shape[0] = groups * per_group;
  shape[1] = depth;
  return convolve(c, c[0], reshape(transpose(grouped, {0, 2, 1, 3}), shape), c.has(2));
}

Tensor convolve_integers(const Call& c) {
  return convolve(c, zip(c[0], c[2], std::minus()), zip(c[1], c[3], std::minus()), false);
}

}  // namespace

Operators window_operators() {
  return {
      {"Conv", {[](const Call& c) { return convolve(c, c[0], c[1], c.has(2)); }}},
      {"ConvTranspose", {convolve_transposed}},
      {"ConvInteger", {convolve_integers}},
      {"MaxPool", {pool<largest_of>}},
      {"AveragePool", {pool<mean_of>, Operator::terms}},
  };
}

}  // namespace clew::oracle
