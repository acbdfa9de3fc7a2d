// Derivatives of operators that work along axes.
#include "transforms/derivatives/rules.h"

namespace clew::transforms {
namespace {

Term with_axes_kept(const Step& s, Term y) { return s.flag("keepdims") ? y : unsqueeze(y, s.reduced_axes()); }

/// A reduction that changes as a weighted sum of its input does. `weigh` multiplies a term by the weights.
Derivative weighted(Term (*weigh)(const Step&, const Integers& axes, Term d), bool chooses = false) {
  const auto forward = [=](const Step& s, const Terms& tangents) {
    return Terms{sum(weigh(s, s.reduced_axes(), tangents[0]), s.reduced_axes(), s.flag("keepdims"))};
  };
  const auto backward = [=](const Pull& p) {
    const Term given = with_axes_kept(p, p.g[0]);
    Term g = weigh(p, p.reduced_axes(), given);
    if (p.is_masked && !chooses && g != given) g = without_idle_nans(g, given);
    p.adjoints.of(p[0], p.is_masked || chooses).add(broadcast_like(g, p[0]));
  };
  return {forward, backward};
}

/// A half cannot hold a count.
Term divided(Term d, const std::function<Term(DType)>& count) {
  const DType type = bits_of(d.dtype()) < 32 ? DType::float32 : d.dtype();
  return cast(cast(d, type) / count(type), d.dtype());
}

Term evenly(const Step& s, const Integers& axes, Term d) {
  Terms counts;
  for (const int64_t axis : axes) counts.push_back(size(s[0], axis));
  const Term count = product(counts);
  return divided(d, [&](DType type) {
    return fixed(count) ? number(type, static_cast<double>(*fixed(count))) : cast(scalar(count), type);
  });
}

/// Elements that tie share it equally. The extreme is found again, as an input that is recomputed may round otherwise.
Term among_extremes(const Step& s, const Integers& axes, Term d) {
  const Term wins = equal(s[0], reduce(s.node.op, s[0], axes, true));
  return where(wins, divided(d, [&](DType type) { return sum(cast(wins, type), axes, true); }), 0);
}

/// Its Jacobian is symmetric.
Term through_softmax(const Step& s, Term d) { return s.result() * (d - sum(d * s.result(), {s.axis()}, true)); }

Derivative softmax() {
  return {[](const Step& s, const Terms& tangents) { return Terms{through_softmax(s, tangents[0])}; },
          [](const Pull& p) {
            const Term g = through_softmax(p, p.g[0]);
            p.to(0).add(p.is_masked ? without_idle_nans(g, p.g[0]) : g);
          }};
}

void running_sum(const Pull& p) {
  p.to(0).add(again(p.node, {p.g[0], p[1]}, {{"reverse", int64_t{!p.flag("reverse")}}})[0]);
}

/// The transform's transpose is the inverse, but for the scale.
void fourier(const Pull& p) {
  const int64_t axis = p[2] ? p.axes(2, 0)[0] : p[0].rank() - 2;
  const bool is_inverse = p.flag("inverse"), mirrors = is_inverse && p.flag("onesided");
  const Term given = size(p[0], axis);
  const Term length = p[1] ? reshape(cast(p[1], DType::int64), sizes({1})) : mirrors ? given * 2 - 2 : given;
  const Term scale = cast(length, p[0].dtype());
  const Term padded = fit_axis(fit_axis(p.g[0], axis, length), p[0].rank() - 1, size(2));
  Term g =
      op("DFT", {padded, {}, number(DType::int64, static_cast<double>(axis))}, {{"inverse", int64_t{!is_inverse}}});
  g = is_inverse ? g / scale : g * scale;
  if (mirrors) {
    // Each term but the first and the middle one also stands for its mirror image.
    const Term twice = 2 * iota(length, p[0].rank() - 1 - axis);
    g = where(twice > length, 0, where(equal(twice, 0) | equal(twice, length), g, 2 * g));
  }
  p.to(0).add(fit_axis(fit_axis(g, axis, given), p[0].rank() - 1, size(p[0], -1)));
}

}  // namespace

Rows<Derivative> reduction_derivatives() {
  return {
      {"ReduceSum", weighted([](const Step&, const Integers&, Term d) { return d; })},
      {"ReduceMean", weighted(evenly)},
      {"ReduceMax ReduceMin", weighted(among_extremes, true)},
      {"ReduceSumSquare", weighted([](const Step& s, const Integers&, Term d) { return 2 * d * s[0]; })},
      {"Softmax", softmax()},
      {"CumSum", linear(kFirstInput, running_sum)},
      {"DFT", linear(kFirstInput, fourier)},
  };
}

}  // namespace clew::transforms
