// Derivatives of convolutions and pools.
#include <algorithm>

#include "transforms/definitions/definitions.h"
#include "transforms/derivatives/rules.h"

namespace clew::transforms {
namespace {

Terms space_of(Term x) { return part(shape(x), 2); }

/// Along each spatial axis, tap `t` of window `w` lies at `w · stride + t · dilation - before` in the image.
struct Window {
  Terms image, taps, counts, before;
  Integers strides, dilations;
  int64_t groups = 1;

  /// `is_inverse` is for an operator that makes the image.
  Window(const Step& s, Terms image, Terms taps, Terms counts, bool is_inverse = false)
      : image(std::move(image)),
        taps(std::move(taps)),
        counts(std::move(counts)),
        strides(s.list("strides", Integers(rank(), 1))),
        dilations(s.list("dilations", Integers(rank(), 1))),
        groups(s.integer("group", 1)) {
    const std::string mode = s.node.get<std::string>("auto_pad", "NOTSET");
    const Integers pads = s.list("pads", Integers(2 * rank(), 0)),
                   extra = s.list("output_padding", Integers(rank(), 0));
    for (const int64_t i : range(0, rank())) {
      if (mode.starts_with("SAME") || (is_inverse && !s.list("output_shape").empty())) {
        before.push_back((max(reach(i) + extra[i] - this->image[i], 0) + (mode == "SAME_UPPER" ? 0 : 1)) / 2);
      } else {
        before.push_back(size(mode == "VALID" ? 0 : pads[i]));
      }
    }
  }

  int64_t rank() const { return std::ssize(taps); }
  /// From the first tap of the first window to the last of the last.
  Term reach(int64_t i) const { return (counts[i] - 1) * strides[i] + (taps[i] - 1) * dilations[i] + 1; }
  Terms reaches() const {
    Terms all;
    for (const int64_t i : range(0, rank())) all.push_back(reach(i));
    return all;
  }
  Attributes attributes() const { return {{"strides", strides}, {"dilations", dilations}}; }

  /// [taps, counts] of one axis, from the first tap of the first window.
  Term places(int64_t i) const { return iota(taps[i], 1) * dilations[i] + iota(counts[i]) * strides[i]; }
  /// Lines up such a table with [taps..., counts...].
  Term spread_out(Term table, int64_t i) const {
    Terms sizes(2 * rank(), size(1));
    sizes[i] = taps[i], sizes[rank() + i] = counts[i];
    return reshape(table, sizes);
  }
  /// From what the windows reach to the image.
  Term cropped(Term reached) const {
    Terms less;
    for (const Term each : before) less.push_back(-each);
    return fit(reached, less, image);
  }
};

Term convolve(Term x, Term weights, const Window& w) {
  Attributes attributes = joined(w.attributes(), {{"group", w.groups}});
  Integers pads(2 * w.rank());
  for (const int64_t i : range(0, w.rank())) {
    pads[i] = fixed(w.before[i]).value_or(-1);
    // What is left over after the last window is never read.
    const int64_t after = fixed(w.reach(i) - w.before[i] - w.image[i]).value_or(INT64_MIN);
    pads[w.rank() + i] = after > -w.strides[i] ? std::max<int64_t>(after, 0) : -1;
  }
  if (std::ranges::min(pads) < 0) return op("Conv", {fit(x, w.before, w.reaches()), weights}, attributes);
  return op("Conv", {x, weights}, joined(attributes, {{"pads", pads}}));
}

/// From [groups · a, b, ...] to [groups · b, a, ...].
Term swap_within_groups(Term x, int64_t groups) {
  if (groups == 1) return move_axes(x, 1, 0);
  const Term a = size(x, 0) / groups, b = size(x, 1);
  return reshape(move_axes(reshape(x, joined({size(groups), a, b}, space_of(x))), 2, 1),
                 joined({b * groups, a}, space_of(x)));
}

/// The transpose of `convolve` by its image. With strides of 1 that is a convolution too.
Term spread(Term g, Term weights, const Window& w) {
  if (std::ranges::max(w.strides) > 1)
    return w.cropped(op("ConvTranspose", {g, weights}, joined(w.attributes(), {{"group", w.groups}})));
  Window back = w;
  std::swap(back.image, back.counts);
  for (const int64_t i : range(0, w.rank())) back.before[i] = (w.taps[i] - 1) * w.dilations[i] - w.before[i];
  return convolve(g, flip(swap_within_groups(weights, w.groups), range(2, 2 + w.rank())), back);
}

/// The transpose by its weights: the batch becomes the channels, and the windows become the taps.
Term correlate(Term x, Term g, Window w) {
  std::swap(w.taps, w.counts);
  std::swap(w.strides, w.dilations);
  const Term channels = move_axes(swap_within_groups(move_axes(x, 1, 0), w.groups), 1, 0);
  return move_axes(convolve(channels, move_axes(g, 1, 0), w), 1, 0);
}

Derivative convolution(bool is_inverse) {
  const auto forward = [](const Step& s, const Terms& d) {
    const Term y = s.result(), bias = d.size() > 2 && d[2] ? with_trailing(d[2], y.rank() - 1) : Term();
    const Term both =
        (d[0] ? again(s.node, {d[0], s[1]})[0] : Term()) + (d[1] ? again(s.node, {s[0], d[1]})[0] : Term());
    return Terms{both ? both + bias : broadcast_like(bias, y)};
  };
  const auto backward = [=](const Pull& p) {
    const Term x = p[0], y = p.result(), g = p.g[0];
    const Window w(p, space_of(is_inverse ? y : x), space_of(p[1]), space_of(is_inverse ? x : y), is_inverse);
    p.give(0, [&] { return is_inverse ? convolve(g, p[1], w) : spread(g, p[1], w); });
    p.give(1, [&] {
      const Term data = p.is_masked ? without_idle_factors(x, any(~equal(g, 0), range(1, g.rank()), true)) : x;
      return is_inverse ? correlate(g, data, w) : correlate(data, g, w);
    });
    p.give(2, [&] { return sum(g, joined({0}, range(2, y.rank()))); });
  };
  return {forward, backward};
}

/// [batch, channels, taps..., counts...]
Term columns_of(Term x, const Window& w) {
  x = fit(x, w.before, w.reaches());
  for (const int64_t i : range(0, w.rank())) x = move_axes(gather(x, w.places(i), 2 + 2 * i), 2 + 2 * i, 2 + i);
  return x;
}

/// The transpose of that.
Term scatter_columns(Term x, const Window& w) {
  for (int64_t i = w.rank(); i-- > 0;) {
    // From [batch, channels, taps..., counts..., done...] to one that starts with this axis's taps and counts.
    x = move_axes(move_axes(x, 3 + 2 * i, 0), 3 + i, 0);
    Terms reached = part(shape(x), 2);
    reached.insert(reached.begin() + 2 + 2 * i, w.reach(i));
    x = add_rows(filled(x.dtype(), reached, 0), {2 + 2 * i, w.places(i), x});
  }
  return w.cropped(x);
}

/// The same, for columns that may have size 1 along the taps. Col2Im is faster, but ONNX Runtime has it only for float
/// and halves, and it is only sound for two axes at a time.
Term overlap_add(Term columns, const Window& w) {
  Term x = expand(columns, joined(part(shape(columns), 0, 2), w.taps, w.counts));
  if (x.dtype() == DType::float64) return scatter_columns(x, w);
  for (int64_t i = 0; i < w.rank(); i += 2) {
    const int64_t axes = std::min<int64_t>(w.rank() - i, 2), left = w.rank() - i;
    // From [planes..., done..., taps..., counts...] to one that ends with these axes' taps and counts.
    x = move_axes(move_axes(x, 2 + i, x.rank() - axes, axes), 2 + i + left - axes, x.rank() - axes, axes);
    const auto two = [&]<class T>(const std::vector<T>& each, T one) {
      return joined(std::vector(2 - axes, one), part(each, i, i + axes));
    };
    const Terms outer = part(shape(x), 0, x.rank() - 2 * axes), taps = two(w.taps, size(1)),
                reaches = two(w.reaches(), size(1));
    x = reshape(x, {outer[0], product(part(outer, 1)) * product(taps), product(two(w.counts, size(1)))});
    x = op("Col2Im", {x, list(reaches), list(taps)},
           {{"strides", two(w.strides, int64_t{1})}, {"dilations", two(w.dilations, int64_t{1})}});
    x = move_axes(reshape(x, joined(outer, part(reaches, 2 - axes))), std::ssize(outer), 2 + i, axes);
  }
  return w.cropped(x);
}

Window pool_window(const Step& s) { return {s, space_of(s[0]), sizes(s.list("kernel_shape")), space_of(s.result())}; }
Term for_all_taps(Term y) { return unsqueeze(y, range(2, y.rank())); }

void average_pool(const Pull& p) {
  const Window w = pool_window(p);
  const Integers pads = p.list("pads", Integers(2 * w.rank(), 0));
  const std::string mode = p.text("auto_pad");
  Term count;
  for (const int64_t i : range(0, w.rank())) {
    const Term places = w.places(i), end = w.before[i] + w.image[i];
    const Term padded_end = mode == "NOTSET" ? end + pads[w.rank() + i] : w.reach(i);
    const Term counts = p.flag("count_include_pad") ? places < padded_end : (places >= w.before[i]) & (places < end);
    const Term own = with_trailing(sum(cast(counts, p[0].dtype()), {0}), w.rank() - i);
    count = count ? count * own : own;
  }
  p.to(0).add(overlap_add(for_all_taps(p.g[0] / max(count, 1)), w));
}

/// The places of the largest elements in the flattened input.
Term winners_of(const Step& s) {
  if (!s.flag("storage_order")) return s.result(1);
  s.result(1);
  return again(s.node, {s[0]}, {{"storage_order", 0}})[1];
}

Derivative max_pool() {
  const auto forward = [](const Step& s, const Terms& d) { return Terms{gather(flatten(d[0]), winners_of(s))}; };
  const auto backward = [](const Pull& p) {
    const Window w = pool_window(p);
    const Terms planes = part(shape(p[0]), 0, 2);
    Term place = reshape(iota(product(planes)), joined(planes, Terms(2 * w.rank(), size(1))));
    for (const int64_t i : range(0, w.rank())) place = place * w.image[i] + w.spread_out(w.places(i) - w.before[i], i);
    p.to(0).add(overlap_add(where(equal(place, for_all_taps(winners_of(p))), for_all_taps(p.g[0]), 0), w));
  };
  return {forward, backward};
}

Terms lp_pool(const Step& s) {
  const Window w = pool_window(s);
  return {norm_root(sum(columns_of(norm_term(s[0], s.integer("p")), w), range(2, 2 + w.rank())), s.integer("p"))};
}

void columns_to_image(const Pull& p) {
  const Terms image = sizes_listed(p[1]), taps = sizes_listed(p[2]);
  Window w(p, image, taps, Terms(taps.size(), size(1)));
  const Integers pads = p.list("pads", Integers(2 * w.rank(), 0));
  for (const int64_t i : range(0, w.rank()))
    w.counts[i] = (image[i] + (pads[i] + pads[w.rank() + i]) - w.reach(i)) / w.strides[i] + 1;
  p.to(0).add(reshape_like(columns_of(p.g[0], w), p[0]));
}

}  // namespace

Rows<Derivative> window_derivatives() {
  return {
      {"Conv", convolution(false)},
      {"ConvTranspose", convolution(true)},
      {"AveragePool", linear(kFirstInput, average_pool)},
      {"MaxPool", max_pool()},
      {"LpPool", same_as(lp_pool)},
      {"Col2Im", linear(kFirstInput, columns_to_image)},
      {"MaxUnpool", linear(kFirstInput, [](const Pull& p) { p.to(0).add(gather(flatten(p.g[0]), p[1])); })},
  };
}

}  // namespace clew::transforms
