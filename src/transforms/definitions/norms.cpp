// Norms and normalisations. ONNX's own definitions take a difference of squares, which cancels.
#include <cmath>

#include "transforms/definitions/definitions.h"

namespace clew::transforms {
namespace {

Term widened(Term x) { return x.dtype() == DType::float64 ? x : cast(x, DType::float32); }

struct Standardised {
  Term values, average, variance, factor;

  Standardised(const Step& s, Term x, const Integers& axes, bool centres = true) {
    x = widened(x);
    average = mean(x, axes);
    const Term offset = centres ? x - average : x;
    variance = mean(offset * offset, axes);
    factor = 1 / sqrt(variance + s.real("epsilon"));
    values = offset * factor;
  }
};

/// The bias is optional.
Term rescaled(Term x, Term scale, Term bias, DType type) {
  return cast(x * cast(scale, x.dtype()) + (bias ? cast(bias, x.dtype()) : bias), type);
}

Term per_channel(Term vector, Term x) { return vector ? with_trailing(vector, x.rank() - 1) : vector; }

Terms layer_norm(const Step& s) {
  const Standardised x(s, s[0], range(s.axis(), s[0].rank()));
  const auto stash = static_cast<DType>(s.integer("stash_type"));
  return {rescaled(x.values, s[1], s[2], s[0].dtype()), cast(x.average, stash), cast(x.factor, stash)};
}

Terms rms_norm(const Step& s) {
  const Standardised x(s, s[0], range(s[0].axis(s.integer("axis", -1)), s[0].rank()), false);
  return {rescaled(x.values, s[1], {}, s[1].dtype()), cast(x.factor, DType::float32)};
}

Definition skip_norm(bool centres) {
  return [=](const Step& s) -> Terms {
    const Term total = s[0] + s[1] + s[centres ? 4 : 3];
    const Standardised x(s, total, {total.rank() - 1}, centres);
    return {rescaled(x.values, s[2], centres ? s[3] : Term(), total.dtype()),
            centres ? x.average : zeros_like(x.average), x.factor, total};
  };
}

Terms batch_norm(const Step& s) {
  const Term x = widened(s[0]);
  const auto channels = [&](size_t i) { return per_channel(cast(s[i], x.dtype()), x); };
  if (!s.flag("training_mode")) {
    const Term scale = channels(1) / sqrt(channels(4) + s.real("epsilon"));
    return {rescaled(x - channels(3), scale, channels(2), s[0].dtype())};
  }
  const Standardised batch(s, x, joined({0}, range(2, x.rank())));
  const double momentum = s.real("momentum");
  const auto running = [&](Term old, Term now) {
    return old * momentum + cast(reshape_like(now, old), old.dtype()) * (1 - momentum);
  };
  return {rescaled(batch.values, channels(1), channels(2), s[0].dtype()), running(s[3], batch.average),
          running(s[4], batch.variance)};
}

Terms instance_norm(const Step& s) {
  const Standardised x(s, s[0], range(2, s[0].rank()));
  return {rescaled(x.values, per_channel(s[1], s[0]), per_channel(s[2], s[0]), s[0].dtype())};
}

Terms group_norm(const Step& s) {
  const Terms sizes = shape(s[0]);
  const Term groups = size(s.integer("num_groups"));
  const Term grouped = reshape(s[0], joined({sizes[0], groups, sizes[1] / groups}, part(sizes, 2)));
  const Term x = reshape(Standardised(s, grouped, range(2, grouped.rank())).values, sizes);
  return {rescaled(x, per_channel(s[1], x), per_channel(s[2], x), s[0].dtype())};
}

Terms standardise(const Step& s) {
  const Term offset = s[0] - mean(s[0], s.list("axes"));
  return {offset / (sqrt(mean(offset * offset, s.list("axes"))) + 1e-9)};
}

Term norm(Term x, int64_t p, const Integers& axes, bool keeps_axes = true) {
  return norm_root(sum(norm_term(x, p), axes, keeps_axes), p);
}

Terms lp_normalise(const Step& s) {
  const Term length = norm(s[0], s.integer("p"), {s.axis()}), is_zero = equal(length, 0);
  return {where(is_zero, 0, s[0] / where(is_zero, 1, length))};
}

Terms local_response_norm(const Step& s) {
  const int64_t width = s.integer("size");
  const Term x = s[0], channels = size(x, 1);
  const Term squares = fit(move_axes(x * x, 1, x.rank() - 1), sizes({(width - 1) / 2}), {channels + (width - 1)});
  Term total;
  for (const int64_t i : range(0, width)) total = total + slice(squares, -1, i, channels + i);
  const Term base = s.real("bias") + s.real("alpha") / static_cast<double>(width) * move_axes(total, x.rank() - 1, 1);
  return {x * op("Pow", {base, number(x.dtype(), -s.real("beta"))})};
}

/// These two are written out so that their derivatives find the exponentials ready.
Term log_sum_exp(Term x, const Integers& axes, bool keeps_axes) {
  const Term peak = stopped(reduce("ReduceMax", x, axes, true)), shift = where(abs(peak) < HUGE_VAL, peak, 0);
  const Term y = log(sum(exp(x - shift), axes, true)) + shift;
  return keeps_axes ? y : squeeze(y, axes);
}

Terms log_softmax(const Step& s) {
  const Term shifted = s[0] - stopped(reduce("ReduceMax", s[0], {s.axis()}, true));
  return {shifted - log(sum(exp(shifted), {s.axis()}, true))};
}

Definition over_listed_axes(Term (*formula)(Term x, const Integers& axes, bool keeps_axes)) {
  return [=](const Step& s) { return Terms{formula(s[0], s.reduced_axes(), s.flag("keepdims"))}; };
}

Definition over_space(const char* reduction) {
  return [=](const Step& s) { return Terms{reduce(reduction, s[0], range(2, s[0].rank()), true)}; };
}

}  // namespace

Term norm_term(Term x, int64_t p) {
  return p == 1 ? abs(x) : p == 2 ? x * x : op("Pow", {abs(x), number(x.dtype(), static_cast<double>(p))});
}

Term norm_root(Term total, int64_t p) {
  if (p == 1) return total;
  const Term is_zero = equal(total, 0), safe = where(is_zero, 1, total);
  return where(is_zero, 0, p == 2 ? sqrt(safe) : op("Pow", {safe, number(safe.dtype(), 1 / static_cast<double>(p))}));
}

Rows<Definition> norm_definitions() {
  return {
      {"LayerNormalization", layer_norm},
      {"RMSNormalization SimplifiedLayerNormalization", rms_norm},
      {"com.microsoft.SkipLayerNormalization", skip_norm(true)},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_norm(false)},
      {"BatchNormalization", batch_norm},
      {"InstanceNormalization", instance_norm},
      {"GroupNormalization", group_norm},
      {"MeanVarianceNormalization", standardise},
      {"LpNormalization", lp_normalise},
      {"LRN", local_response_norm},
      {"ReduceL1", over_listed_axes([](Term x, const Integers& axes, bool keeps) { return norm(x, 1, axes, keeps); })},
      {"ReduceL2", over_listed_axes([](Term x, const Integers& axes, bool keeps) { return norm(x, 2, axes, keeps); })},
      {"ReduceLogSumExp", over_listed_axes(log_sum_exp)},
      {"LogSoftmax", log_softmax},
      {"ReduceLogSum",
       over_listed_axes([](Term x, const Integers& axes, bool keeps) { return log(sum(x, axes, keeps)); })},
      {"GlobalAveragePool", over_space("ReduceMean")},
      {"GlobalMaxPool", over_space("ReduceMax")},
      {"GlobalLpPool", [](const Step& s) { return Terms{norm(s[0], s.integer("p"), range(2, s[0].rank()))}; }},
  };
}

}  // namespace clew::transforms
