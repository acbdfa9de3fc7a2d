// Derivatives of operators that rearrange, cut or join tensors.
#include <algorithm>

#include "transforms/derivatives/rules.h"
#include "types/fail.h"

namespace clew::transforms {
namespace {

void transpose(const Pull& p) {
  Integers reversed = range(0, p[0].rank()), inverse = reversed;
  std::ranges::reverse(reversed);
  const Integers order = p.list("perm", reversed);
  for (const int64_t axis : range(0, std::ssize(order))) inverse[order[axis]] = axis;
  p.to(0).add(permute(p.g[0], inverse));
}

void tile(const Pull& p) {
  const Terms repeats = sizes_listed(p[1]);
  Terms split;
  Integers copies;
  for (const int64_t axis : range(0, p[0].rank())) {
    copies.push_back(2 * axis);
    split.insert(split.end(), {repeats[axis], size(p[0], axis)});
  }
  p.to(0).add(sum(reshape(p.g[0], split), copies));
}

void concatenation(const Pull& p) {
  const int64_t axis = p.axis();
  Term start = size(0);
  for (size_t i = 0; i < p.node.inputs.size(); ++i) {
    const Term end = start + size(p[i], axis);
    p.give(i, [&] { return reshape_like(slice(p.g[0], axis, start, end), p[i]); });
    start = end;
  }
}

void split(const Pull& p) {
  Terms parts = p.g;
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = parts[i] ? parts[i] : zeros_like(p.result(i));
  p.to(0).add(concat(parts, p.axis()));
}

Integers sliced_axes(const Step& s) {
  const auto count = fixed_count(s[1]);
  if (!s[3] && !count) fail("the number of starts must be fixed");
  return s.axes(3, count.value_or(0));
}

Terms slice_by_gathers(const Step& s) {
  const Integers axes = sliced_axes(s);
  Term y = s[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto own = [&](size_t input) { return s[input] ? slice(cast(s[input], DType::int64), 0, i, i + 1) : Term(); };
    y = gather(y, op("Slice", {iota(size(s[0], axes[i])), own(1), own(2), size(0), own(4)}), axes[i]);
  }
  return {y};
}

/// Slices with steps of 1 are undone by zeros around them, and reversals by themselves.
void cut(const Pull& p) {
  const Integers axes = sliced_axes(p);
  const Array starts = known(p[1]), ends = known(p[2]), steps = p[4] ? known(p[4]) : Array();
  const auto is_all = [&](const Array& array, auto test) {
    return array && std::ranges::all_of(range(0, array.size()), [&](int64_t i) { return test(array.integer_at(i)); });
  };
  if (is_all(steps, [](int64_t n) { return n == -1; }) && is_all(starts, [](int64_t n) { return n == -1; }) &&
      is_all(ends, [](int64_t n) { return n <= -std::numeric_limits<int32_t>::max(); }))
    return p.to(0).add(flip(p.g[0], axes));
  const bool is_dense = !p[4] || is_all(steps, [](int64_t n) { return n == 1; });
  if (!is_dense || (!starts && !ends)) return transpose_of(slice_by_gathers)(p);

  const Terms whole = shape(p[0]), given = sizes_listed(cast(p[1], DType::int64));
  Terms before = sizes(Integers(whole.size(), 0));
  for (size_t i = 0; i < axes.size(); ++i) {
    const Term start = starts ? size(starts.integer_at(i)) : given[i], count = whole[axes[i]];
    const Term place = !starts                    ? where(start < 0, start + count, start)
                       : starts.integer_at(i) < 0 ? start + count
                                                  : start;
    before[axes[i]] = fixed(start) == 0 ? start : min(max(place, 0), count);
  }
  const auto start = fixed(before[axes[0]]), length = fixed(size(p.result(), axes[0]));
  if (axes.size() == 1 && start && length > 0 && p[0].type().dims()[axes[0]].is_fixed())
    return p.to(0).pieces.push_back({axes[0], *start, *length, p.g[0]});
  p.to(0).add(fit(p.g[0], before, whole));
}

Terms pad_by_gathers(const Step& s) {
  const Integers axes = s.axes(3, s[0].rank());
  const Terms pads = sizes_listed(s[1]);
  Term y = s[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const Terms own{pads[i], pads[axes.size() + i]};
    if (fixed(own[0]) != 0 || fixed(own[1]) != 0)
      y = gather(y, again(s.node, {iota(size(s[0], axes[i])), list(own)})[0], axes[i]);
  }
  return {y};
}

void pad(const Pull& p) {
  if (p.text("mode") != "constant") return transpose_of(pad_by_gathers)(p);
  p.give(0, [&] {
    const Integers axes = p.axes(3, p[0].rank());
    const Terms pads = sizes_listed(p[1]);
    Terms before = sizes(Integers(p[0].rank(), 0));
    for (size_t i = 0; i < axes.size(); ++i) before[axes[i]] = -pads[i];
    return fit(p.g[0], before, shape(p[0]));
  });
  p.give(2, [&] {
    const Term is_added = op("Pad", {zeros_like(p[0]), p[1], number(p[0].dtype(), 1), p[3]}) > 0;
    return reshape_like(sum(where(is_added, p.g[0], 0), range(0, p[0].rank())), p[2]);
  });
}

/// For an operator that is its own transpose.
void itself(const Pull& p) { p.to(0).add(again(p.node, joined({p.g[0]}, part(p.inputs(), 1)))[0]); }

Terms steps(const Step& s) { return {s[0] + cast(iota(size(s.result(), 0)), s[0].dtype()) * s[2]}; }

}  // namespace

Rows<Derivative> shape_derivatives() {
  return {
      {"Identity Optional OptionalGetElement",
       {[](const Step&, const Terms& d) { return d; }, [](const Pull& p) { p.to(0).add(p.g[0]); }}},
      {"Reshape Flatten Squeeze Unsqueeze",
       linear(kFirstInput, [](const Pull& p) { p.to(0).add(reshape_like(p.g[0], p[0])); })},
      {"Transpose", linear(kFirstInput, transpose)},
      {"Expand", linear(kFirstInput, [](const Pull& p) { p.to(0).add(sum_to(p.g[0], p.result(), p[0])); })},
      {"Tile", linear(kFirstInput, tile)},
      {"Concat", linear(kAllInputs, concatenation)},
      {"Split", linear(kFirstInput, split)},
      {"Slice", linear(kFirstInput, cut)},
      {"Pad", linear(0b101, pad)},
      {"Trilu ReverseSequence", linear(kFirstInput, itself)},
      {"Range", same_as(steps)},
  };
}

}  // namespace clew::transforms
