// Derivatives of operators that interpolate. Each is a weighted sum of gathered elements.
#include <cmath>

#include "transforms/derivatives/rules.h"
#include "types/fail.h"

namespace clew::transforms {
namespace {

int64_t taps_of(std::string_view mode) { return mode == "nearest" ? 1 : mode == "linear" ? 2 : 4; }

/// The weights and places with which a Resize makes one axis, both [taps, new size]. They are found by resizing combs,
/// whose teeth are so far apart that each result meets at most one. So Resize's many modes are written only once.
std::pair<Term, Term> probe_resize(const Step& s, const Integers& axes, size_t which) {
  const int64_t axis = axes[which];
  const Term from = size(s[0], axis), to = size(s.result(), axis);
  Term taps = size(taps_of(s.text("mode")));
  if (s.flag("antialias")) taps = taps * (from / max(to, 1) + 2);
  const Term place = iota(from), comb = iota(taps, 1);
  const DType type = s[0].dtype() == DType::float64 ? DType::float64 : DType::float32;
  const Term teeth = cast(equal(place % taps, comb), type);
  Term probe = concat({teeth, teeth * cast(place / taps, type)}, 0);

  // A policy makes one scale of all the sizes, so the probe then has all the axes.
  const bool has_policy = s.text("keep_aspect_ratio_policy") != "stretch";
  const Integers probed = has_policy ? range(0, std::ssize(axes)) : Integers{static_cast<int64_t>(which)};
  Terms sizes{taps * 2};
  Integers others;
  for (const int64_t i : probed) {
    if (axes[i] != axis) others.push_back(std::ssize(sizes));
    sizes.push_back(size(s[0], axes[i]));
  }
  const auto own = [&](size_t input, const Integers& positions) {
    return s[input] && fixed_count(s[input]) != 0 ? gather(s[input], integers(positions)) : Term();
  };
  Integers corners = probed;
  for (const int64_t i : probed) corners.push_back(std::ssize(axes) + i);
  const bool crops = s.text("coordinate_transformation_mode") == "tf_crop_and_resize";
  if (crops && has_policy) fail("it both crops and keeps the aspect ratio");
  probe =
      again(s.node,
            {expand(unsqueeze(probe, others), sizes), crops ? own(1, corners) : Term(), own(2, probed), own(3, probed)},
            {{"axes", range(1, std::ssize(sizes))}, {"extrapolation_value", 0.0F}})[0];
  for (const int64_t other : others) probe = slice(probe, other, 0, 1);
  probe = reshape(probe, {taps * 2, to});
  const Term weights = slice(probe, 0, 0, taps), moments = slice(probe, 0, taps, taps * 2);
  const Term tooth = cast(op("Round", {moments / where(equal(weights, 0), 1, weights)}), DType::int64);
  return {cast(weights, s[0].dtype()), min(max(tooth * taps + comb, 0), from - 1)};
}

Terms resize(const Step& s) {
  Integers axes = s.list("axes", range(0, s[0].rank()));
  for (int64_t& axis : axes) axis = s[0].axis(axis);
  const Array scales = s[2] ? known(s[2]) : Array();
  const bool crops = s.text("coordinate_transformation_mode") == "tf_crop_and_resize";
  Term y = s[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool is_by_sizes = s[3] && s.text("keep_aspect_ratio_policy") == "stretch";
    const bool stays = scales && scales.size() > 0 ? scales.real_at(i) == 1
                                                   : is_by_sizes && same_size(s[0], axes[i], s.result(), axes[i]);
    if (stays && !crops) continue;
    const auto [weights, places] = probe_resize(s, axes, i);
    y = sum(gather(y, places, axes[i]) * with_trailing(weights, y.rank() + 1 - axes[i]), {axes[i]});
  }
  return {y};
}

/// [images · places, channels], so that an element with all its channels is a row.
Term rows_of(Term x) {
  return reshape(move_axes(x, 1, x.rank() - 1), {size(x, 0) * product(part(shape(x), 2)), size(x, 1)});
}

Term cubic_weight(Term d) {
  constexpr double kSharpness = -0.75;
  return where(d <= 1, ((kSharpness + 2) * d - (kSharpness + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * kSharpness);
}

using Wrap = std::function<Term(Term whole, Term size)>;

/// The weighted elements around a place along each spatial axis, as [places..., taps, channels]. `images` and the
/// places broadcast together. `wrap` may move taps that lie outside to the inside; others count as 0.
Term taps_around(Term x, Term images, const Terms& places, int64_t taps, const Wrap& wrap = {}) {
  const DType type = x.dtype();
  Term rows = unsqueeze(images, {-1}), weights;
  int64_t all = 1;
  for (size_t i = 0; i < places.size(); ++i) all *= taps;
  int64_t stride = all;
  for (size_t i = 0; i < places.size(); ++i) {
    stride /= taps;
    const Term place = unsqueeze(places[i], {-1}), count = size(x, 2 + i), real_count = cast(count, type);
    const Term step = cast(iota(size(all)) / stride % taps, type) - (taps == 4 ? 1 : 0);
    const Term whole = taps == 1 ? op("Round", {place}) : floor(place) + step;
    // The sign is the tap's own, so that a place on an element has the slope toward the next.
    const Term distance = where(step > 0, whole - place, place - whole);
    const Term weight = taps == 1 ? number(type, 1) : taps == 2 ? 1 - distance : cubic_weight(distance);
    const Term wrapped = wrap ? wrap(whole, real_count) : whole, counts = (wrapped >= 0) & (wrapped < real_count);
    weights = weights ? weights * where(counts, weight, 0) : where(counts, weight, 0);
    rows = rows * count + cast(where(counts, wrapped, 0), DType::int64);
  }
  return gather(rows_of(x), rows) * unsqueeze(weights, {-1});
}

Terms grid_sample(const Step& s) {
  const Term x = s[0];
  const int64_t rank = x.rank() - 2;
  const bool aligns = s.flag("align_corners");
  const std::string padding = s.text("padding_mode");
  Terms places;
  for (const int64_t i : range(0, rank)) {
    const Term unit = cast(item(s[1], rank - 1 - i, -1), x.dtype()) + 1, count = cast(size(x, 2 + i), x.dtype());
    places.push_back((aligns ? unit * (count - 1) : unit * count - 1) * 0.5);
  }
  const Wrap wrap = [&](Term whole, Term count) {
    if (padding != "reflection") return padding == "zeros" ? whole : min(max(whole, 0), count - 1);
    const Term period = aligns ? max(count * 2 - 2, 1) : count * 2, phase = whole - floor(whole / period) * period;
    return min(phase, period - phase - (aligns ? 0 : 1));
  };
  const Term taps = taps_around(x, iota(size(x, 0), rank), places, taps_of(s.text("mode")), wrap);
  return {move_axes(sum(taps, {rank + 1}), rank + 1, 1)};
}

Terms deformable_convolution(const Step& s) {
  const Terms x = shape(s[0]), taps = part(shape(s[1]), 2), counts = part(shape(s[2]), 2);
  const int64_t rank = std::ssize(taps);
  const Term groups = size(s.integer("group")), shifts = size(s.integer("offset_group"));
  const Term images = x[0] * shifts, fields = product(taps), windows = product(counts);
  const Integers strides = s.list("strides", Integers(rank, 1)), dilations = s.list("dilations", Integers(rank, 1));
  const Term offsets = reshape(s[2], {images, fields, size(rank), windows});
  Terms places;
  for (const int64_t i : range(0, rank)) {
    const auto along = [&](const Terms& box) { return iota(product(box)) / product(part(box, i + 1)) % box[i]; };
    const Term regular = unsqueeze(along(taps), {1}) * dilations[i] + along(counts) * strides[i];
    places.push_back(item(offsets, i, 2) + cast(regular - s.list("pads", Integers(rank, 0))[i], s[0].dtype()));
  }
  const Term shifted = reshape(s[0], joined({images, x[1] / shifts}, part(x, 2)));
  Term columns = sum(taps_around(shifted, iota(images, 2), places, 2), {3});
  if (s[4]) columns = columns * reshape(s[4], {images, fields, windows, size(1)});
  const Term depth = x[1] / groups * fields, filters = size(s[1], 0);
  const Term y = op("MatMul", {reshape(s[1], {groups, filters / groups, depth}),
                               reshape(move_axes(columns, 3, 1), {x[0], groups, depth, windows})});
  return {reshape(y, joined({x[0], filters}, counts)) + (s[3] ? with_trailing(s[3], rank + 1) : Term())};
}

/// Of a region's box along the rows, which are axis 0, or the columns: [regions, 1, 1, 1, 1].
std::pair<Term, Term> ends_of(const Step& s, int64_t axis) {
  const auto corner = [&](int64_t i) { return with_trailing(item(s[1], i, 1), 5) * s.real("spatial_scale"); };
  return {corner(-3 - axis), corner(-1 - axis)};
}

/// Works on [regions, rows of bins, columns of bins, rows of samples, columns of samples].
Terms roi_align(const Step& s) {
  const DType type = s[0].dtype();
  const bool is_centred = s.text("coordinate_transformation_mode") == "half_pixel";
  Terms places;
  Term is_sample, is_near, samples = number(type, 1);
  for (const int64_t axis : range(0, 2)) {
    const int64_t bins = s.integer(axis == 0 ? "output_height" : "output_width"), ratio = s.integer("sampling_ratio");
    const auto [start, end] = ends_of(s, axis);
    const Term step = (is_centred ? end - start : max(end - start, 1)) / bins;
    const Term count = ratio > 0 ? number(type, static_cast<double>(ratio)) : max(op("Ceil", {step}), 0);
    const Term most =
        ratio > 0 ? size(ratio) : cast(max(reduce("ReduceMax", flatten(count), {0}, true), 1), DType::int64);
    const Term k = cast(iota(most, 1 - axis), type), limit = cast(size(s[0], 2 + axis), type);
    const Term place =
        start - (is_centred ? 0.5 : 0) + step * (cast(iota(size(bins), 3 - axis), type) + (k + 0.5) / max(count, 1));
    is_sample = is_sample & (k < count);
    is_near = is_near & (place >= -1) & (place <= limit);
    samples = samples * count;
    places.push_back(op("Clip", {place, number(type, 0), scalar(limit - 1)}));
  }
  const auto for_taps = [](Term mask) { return unsqueeze(mask, {-2, -1}); };
  const Term taps = where(for_taps(is_sample & is_near), taps_around(s[0], with_trailing(s[2], 5), places, 2), 0);
  if (s.text("mode") == "avg") return {move_axes(sum(taps / for_taps(max(samples, 1)), {3, 4, 5}), 3, 1)};
  return {move_axes(reduce("ReduceMax", where(for_taps(is_sample), taps, -HUGE_VAL), {3, 4, 5}), 3, 1)};
}

/// On the same axes.
Terms max_roi_pool(const Step& s) {
  const auto pixel = [](Term place) {
    return cast(place + where(place < 0, -0.5, number(place.dtype(), 0.5)), DType::int64);
  };
  Term rows = with_trailing(cast(item(s[1], 0, 1), DType::int64), 5), counts;
  for (const int64_t axis : range(0, 2)) {
    const int64_t bins = s.list("pooled_shape")[axis];
    const auto [from, to] = ends_of(s, axis);
    const Term start = pixel(from), length = max(pixel(to) - start + 1, 1), limit = size(s[0], 2 + axis);
    const Term bin = iota(size(bins), 3 - axis), first = max(start + bin * length / bins, 0);
    const Term widest = min(max(reduce("ReduceMax", flatten(length), {0}, true), 0) / bins + 2, limit);
    const Term place = first + iota(widest, 1 - axis);
    counts = counts & (place < min(start + ((bin + 1) * length + (bins - 1)) / bins, limit));
    rows = rows * limit + min(place, limit - 1);
  }
  return {move_axes(reduce("ReduceMax", where(unsqueeze(counts, {-1}), gather(rows_of(s[0]), rows), -HUGE_VAL), {3, 4}),
                    3, 1)};
}

}  // namespace

Rows<Derivative> sampling_derivatives() {
  return {
      {"Resize", linear(kFirstInput, transpose_of(resize), {{"extrapolation_value", 0.0F}})},
      {"GridSample", same_as(grid_sample)},
      {"DeformConv", same_as(deformable_convolution)},
      {"RoiAlign", same_as(roi_align)},
      {"MaxRoiPool", same_as(max_roi_pool)},
  };
}

}  // namespace clew::transforms
