// Reductions, running sums, and the normalisations made of them.
#include <numeric>

#include "oracle/reference/operators.h"
#include "oracle/reference/sum.h"

namespace clew::oracle {
namespace {

using Elements = std::span<const Range>;

/// May be a product with the reciprocal.
Range quotient(Range a, Range b) { return within(a / b, 2); }
Range difference(Range a, Range b) { return rounded(a - b); }

Range sum_of(Elements terms) { return Sum(terms).total(); }

template <Range (*term)(Range)>
Range sum_of_each(Elements elements) {
  Sum sum;
  for (const Range& x : elements) sum.add(term(x));
  return sum.total();
}

Range smallest_of(Elements elements) {
  return std::accumulate(elements.begin(), elements.end(), exactly(HUGE_VAL), min);
}

/// From the first to the last place that could hold the first largest element.
Range place_of_largest(Elements elements) {
  require(!elements.empty(), "there is nothing to choose from");
  const Range peak = largest_of(elements);
  if (peak.may_be_nan) return {0, static_cast<double>(elements.size() - 1)};
  Range places{HUGE_VAL, -HUGE_VAL};
  for (size_t i = 0; i < elements.size(); ++i) {
    if (elements[i].high >= peak.low) places = either(places, exactly(i));
    if (elements[i].low == peak.high) break;
  }
  return places;
}

Tensor reduce(const Call& c, const Tensor& x, Ints axes, const Fold& combine) {
  Tensor result = fold(x, axes, combine);
  if (c.flag("keepdims", true)) return result;
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : axes) result.shape.erase(result.shape.begin() + axis);
  return result;
}

template <Range (*combine)(Elements)>
Tensor reduction(const Call& c) {
  return reduce(c, c[0], c.has(1) ? c[1].integers() : indices(c[0].rank()), combine);
}

Tensor running_sum(const Call& c) {
  const int64_t axis = c[0].axis(c[1].integers()[0]), length = c[0].shape[axis];
  const int64_t stride = size_of(Sizes(c[0].shape).subspan(axis + 1));
  const bool is_reversed = c.flag("reverse"), is_exclusive = c.flag("exclusive");
  Tensor result(c[0].shape);
  for (int64_t line = 0; line * length < result.size(); ++line) {
    Sum sum;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t at = (line / stride * length + (is_reversed ? length - 1 - step : step)) * stride + line % stride;
      if (is_exclusive) result.elements[at] = sum.total();
      sum.add(c[0].elements[at]);
      if (!is_exclusive) result.elements[at] = sum.total();
    }
  }
  return result;
}

/// Each element less the largest, and the sum of their powers. However uncertain the elements are, each has the same
/// bits in both places. So no difference is above 0, and one is 0.
std::pair<Tensor, Tensor> shifted_and_total(const Call& c) {
  const Ints axes{c.axis(-1)};
  const Tensor shifted =
      zip(c[0], fold(c[0], axes, largest_of), [](Range x, Range peak) { return min(difference(x, peak), {}); });
  return {shifted, map(fold(shifted, axes, sum_of_each<exp>), [](Range total) { return max(total, exactly(1)); })};
}

Tensor softmax(const Call& c) {
  const auto [shifted, totals] = shifted_and_total(c);
  return zip(shifted, totals, [](Range x, Range total) { return quotient(exp(x), total); });
}

Tensor log_softmax(const Call& c) {
  const auto [shifted, totals] = shifted_and_total(c);
  return zip(shifted, map(totals, log), difference);
}

/// offset / √(variance + ε) · scale + bias, with room for the four roundings of the first term in any order.
Tensor rescale(const Call& c, const Tensor& offset, const Tensor& variance, const Tensor& scale, const Tensor& bias) {
  const Range epsilon = exactly(c.node.get("epsilon", 1e-5F));
  const Tensor deviation = map(variance, [&](Range v) { return sqrt(within(v + epsilon, 1)); });
  const Tensor standard = zip(offset, deviation, [](Range x, Range d) { return within(x / d, 3); });
  const Tensor scaled = zip(standard, expand(scale, offset.shape), [](Range x, Range s) { return within(x * s, 1); });
  return zip(scaled, expand(bias, offset.shape), [](Range x, Range b) { return perhaps_rounded(x + b); });
}

Tensor normalise(const Call& c, int64_t first_axis, bool centres, const Tensor& scale, const Tensor& bias) {
  Ints axes = indices(c[0].rank());
  axes.erase(axes.begin(), axes.begin() + first_axis);
  const Tensor offset = centres ? zip(c[0], fold(c[0], axes, mean_of), difference) : c[0];
  return rescale(c, offset, fold(map(offset, square), axes, mean_of), scale, bias);
}

Tensor per_channel(const Call& c, size_t input) {
  Ints shape(c[0].rank(), 1);
  if (c[0].rank() > 1) shape[1] = c[0].shape[1];
  return reshape(c[input], shape);
}

Tensor batch_norm(const Call& c) {
  return rescale(c, zip(c[0], per_channel(c, 3), difference), per_channel(c, 4), per_channel(c, 1), per_channel(c, 2));
}

}  // namespace

Range mean_of(Elements terms) {
  require(!terms.empty(), "there is nothing to average");
  return quotient(sum_of(terms), exactly(terms.size()));
}

Range largest_of(Elements elements) {
  return std::accumulate(elements.begin(), elements.end(), exactly(-HUGE_VAL), max);
}

Operators reduction_operators() {
  return {
      {"ReduceSum", {reduction<sum_of>, Operator::terms}},
      {"ReduceMean", {reduction<mean_of>, Operator::terms}},
      {"ReduceSumSquare", {reduction<sum_of_each<square>>}},
      {"ReduceL1", {reduction<sum_of_each<abs>>}},
      {"ReduceMax", {reduction<largest_of>}},
      {"ReduceMin", {reduction<smallest_of>}},
      {"ArgMax", {[](const Call& c) { return reduce(c, c[0], {c.axis(0)}, place_of_largest); }}},
      {"ArgMin", {[](const Call& c) { return reduce(c, map(c[0], std::negate()), {c.axis(0)}, place_of_largest); }}},
      {"CumSum", {running_sum, Operator::terms}},
      {"Softmax", {softmax}},
      {"LogSoftmax", {log_softmax}},
      {"LayerNormalization", {[](const Call& c) { return normalise(c, c.axis(-1), true, c[1], c[2]); }}},
      {"RMSNormalization", {[](const Call& c) { return normalise(c, c.axis(-1), false, c[1], Tensor(Ints{})); }}},
      {"InstanceNormalization",
       {[](const Call& c) { return normalise(c, 2, true, per_channel(c, 1), per_channel(c, 2)); }}},
      {"BatchNormalization", {batch_norm}},
  };
}

}  // namespace clew::oracle
