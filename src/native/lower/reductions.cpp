// Reductions, and the normalisations made of them. Those are written out step by step, and fusion joins the steps.
#include "native/lower/reductions.h"

#include <algorithm>
#include <cmath>

#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "native/lower/windows.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using Axes = std::vector<bool>;
using Reduction = std::function<Lazy(Builder&, Lazy, const Axes&)>;

Axes axes_from(size_t first, size_t rank) {
  Axes axes(rank);
  for (size_t i = first; i < rank; ++i) axes[i] = true;
  return axes;
}

Axes one_axis(size_t axis, size_t rank) { return mark_axes(std::array{static_cast<int64_t>(axis)}, rank); }

Lazy without(Builder& b, Lazy x, const Axes& axes) {
  Exprs shape;
  for (size_t i = 0; i < x.rank(); ++i) {
    if (!axes[i]) shape.push_back(x.dim(i));
  }
  return reshape(b, x, shape);
}

/// Applies a function of reals, through double if the element is an integer.
Expr as_real(Expr x, const std::function<Expr(Expr)>& formula) {
  return is_real(x->type) ? formula(x) : cast(x->type, formula(cast(DType::float64, x)));
}

Expr square(Expr x) { return apply(Op::mul, x, x); }
Expr log(Expr x) { return call("log", x); }

Lazy sum(Builder& b, Lazy x, const Axes& axes) { return fold_axes(b, Op::add, x, axes); }
Lazy sum_of_squares(Builder& b, Lazy x, const Axes& axes) { return sum(b, each(b, x, square), axes); }

Lazy mean(Builder& b, Lazy x, const Axes& axes) {
  Expr count = 1;
  for (size_t i = 0; i < x.rank(); ++i) count = axes[i] ? count * x.dim(i) : count;
  return each(b, sum(b, x, axes), [&](Expr total) { return total / cast(x.type(), count); });
}

/// `x` less a statistic of it.
Lazy centred(Builder& b, Lazy x, Lazy statistic) {
  return b.map(x.shape(), [&](Indices at) { return x(at) - statistic(at); });
}

Lazy exp(Builder& b, Lazy x) {
  return each(b, x, [](Expr e) { return call("exp", e); });
}

Lazy log_sum_exp(Builder& b, Lazy given, const Axes& axes) {
  const Lazy x = is_real(given.type()) ? given : convert(b, given, DType::float64);
  const Lazy shift = each(b, fold_axes(b, Op::max, x, axes),
                          [](Expr peak) { return select(abs(peak) < like(peak, HUGE_VAL), peak, like(peak, 0)); });
  const Lazy total = sum(b, exp(b, centred(b, x, shift)), axes);
  return b.map(total.shape(), [&](Indices at) { return cast(given.type(), log(total(at)) + shift(at)); });
}

Reduction folding(Op combiner) {
  return [=](Builder& b, Lazy x, const Axes& axes) { return fold_axes(b, combiner, x, axes); };
}

auto over_listed_axes(const Reduction& reduction) {
  return [=](const Call& c) -> Results {
    const auto listed = c.known(1, "the axes");
    if (!listed) return unknown("the axes");
    const Axes axes =
        listed->empty() ? Axes(c[0].rank(), !c.flag("noop_with_empty_axes")) : mark_axes(*listed, c[0].rank());
    const Lazy result = reduction(c.b, c[0], axes);
    return c.flag("keepdims") ? result : without(c.b, result, axes);
  };
}

auto over_space(const Reduction& reduction) {
  return [=](const Call& c) { return reduction(c.b, c[0], axes_from(2, c[0].rank())); };
}

auto position_of(Op combiner) {
  return [=](const Call& c) {
    const size_t axis = c.axis(c[0].rank());
    const Lazy position = position_of_extreme(c.b, combiner, c[0], axis, c.flag("select_last_index"));
    return c.flag("keepdims") ? position : without(c.b, position, one_axis(axis, c[0].rank()));
  };
}

Results log_softmax(const Call& c) {
  const Axes axes = one_axis(c.axis(c[0].rank()), c[0].rank());
  const Lazy shifted = centred(c.b, c[0], fold_axes(c.b, Op::max, c[0], axes));
  return centred(c.b, shifted, each(c.b, sum(c.b, exp(c.b, shifted), axes), log));
}

Results hardmax(const Call& c) {
  const size_t axis = c.axis(c[0].rank());
  const Exprs none(c[0].rank(), 0);
  // An empty axis gets an element to choose. One at the end that is never larger changes no other result.
  const Expr spare = c.b.assume(c[0].dim(axis) > 0, "the axis is not empty") ? 0 : 1;
  const Lazy x = pad_with(c.b, c[0], none, with(none, axis, spare), identity_of(Op::max, c[0].type()));
  const Lazy position = position_of_extreme(c.b, Op::max, x, axis, false);
  return c.b.map(c[0].shape(), [&](Indices at) { return cast(c[0].type(), equal(position(at), at[axis])); });
}

Lazy inverse_deviation(const Call& c, Lazy variance) {
  return each(c.b, variance, [&](Expr v) { return like(v, 1) / sqrt(v + like(v, c.real("epsilon"))); });
}

/// x · factor · scale + bias, where the last two broadcast and the bias is optional.
Lazy rescale(Builder& b, Lazy x, Lazy factor, Lazy scale, Lazy bias) {
  scale = broadcast_to(b, convert(b, scale, x.type()), x.shape());
  if (bias) bias = broadcast_to(b, convert(b, bias, x.type()), x.shape());
  return b.map(x.shape(), [&](Indices at) {
    const Expr scaled = x(at) * factor(at) * scale(at);
    return bias ? scaled + bias(at) : scaled;
  });
}

Lazy widened(Builder& b, Lazy x) { return x.type() == DType::float64 ? x : convert(b, x, DType::float32); }

/// Gives the result, the mean and the inverse deviation. Without centring, the mean counts as 0.
Lazies normalise(const Call& c, Lazy x, bool centres, Lazy scale, Lazy bias) {
  const Axes axes = axes_from(resolve_axis(c.integer("axis", -1), x.rank()), x.rank());
  const Lazy average = mean(c.b, x, axes), offset = centres ? centred(c.b, x, average) : x;
  const Lazy factor = inverse_deviation(c, mean(c.b, each(c.b, offset, square), axes));
  return {rescale(c.b, offset, factor, scale, bias),
          centres ? average : filled(c.b, factor.shape(), constant(x.type(), 0)), factor};
}

Results layer_norm(const Call& c) {
  const auto stash = static_cast<DType>(c.integer("stash_type"));
  if (!is_native(stash)) return Refusal{"stash_type is not a native type"};
  const Lazies y = normalise(c, widened(c.b, c[0]), true, c[1], c.optional(2));
  return Lazies{convert(c.b, y[0], c[0].type()), convert(c.b, y[1], stash), convert(c.b, y[2], stash)};
}

Results rms_norm(const Call& c) {
  const Lazies y = normalise(c, widened(c.b, c[0]), false, c[1], {});
  return Lazies{convert(c.b, y[0], c[1].type()), convert(c.b, y[2], DType::float32)};
}

auto skip_norm(bool centres) {
  return [=](const Call& c) {
    Lazies terms{c[0], broadcast_to(c.b, c[1], c[0].shape())};
    if (const Lazy bias = c.optional(centres ? 4 : 3)) terms.push_back(broadcast_to(c.b, bias, c[0].shape()));
    const Lazy x = zip(c.b, terms, [](Indices elements) {
      Expr total;
      for (const Expr element : elements)
        total = total ? total + cast(DType::float32, element) : cast(DType::float32, element);
      return total;
    });
    const Lazies y = normalise(c, x, centres, c[2], centres ? c.optional(3) : Lazy());
    return Lazies{convert(c.b, y[0], c[0].type()), y[1], y[2], convert(c.b, x, c[0].type())};
  };
}

/// A vector with an entry for each channel of the first input, shaped to line up with it.
Lazy per_channel(const Call& c, size_t input) {
  const Lazy x = c[0], vector = convert(c.b, c[input], x.type() == DType::float64 ? x.type() : DType::float32);
  const Expr channels = x.rank() > 1 ? x.dim(1) : Expr(1);
  c.b.require(boolean(vector.rank() == 1) & equal(vector.size(), channels),
              fmt::format("input {} must have one entry for each of {{}} channels, but has {{}}", input),
              {channels, vector.size()});
  if (x.rank() < 2) return c.b.map(Exprs(x.rank(), 1), [&](Indices /*at*/) { return vector({0}); });
  return c.b.map(with(Exprs(x.rank(), 1), 1, channels), [&](Indices at) { return vector({at[1]}); });
}

Results batch_norm(const Call& c) {
  const Lazy x = widened(c.b, c[0]);
  Axes axes(x.rank(), true);
  if (x.rank() > 1) axes[1] = false;
  const bool trains = c.flag("training_mode");
  const Lazy average = trains ? mean(c.b, x, axes) : per_channel(c, 3), offset = centred(c.b, x, average);
  const Lazy variance = trains ? mean(c.b, each(c.b, offset, square), axes) : per_channel(c, 4);
  const Lazy y = convert(
      c.b, rescale(c.b, offset, inverse_deviation(c, variance), per_channel(c, 1), per_channel(c, 2)), c[0].type());
  if (!trains) return y;
  const auto running = [&](size_t input, Lazy current) {
    const Lazy blend = zip(c.b, {per_channel(c, input), current}, [&](Indices both) {
      const Expr momentum = like(both[0], c.real("momentum"));
      return cast(c[input].type(), both[0] * momentum + both[1] * (1 - momentum));
    });
    return reshape(c.b, blend, c[input].shape());
  };
  return Lazies{y, running(3, average), running(4, variance)};
}

Lazy norm(const Call& c, const Axes& axes) {
  const int64_t p = c.integer("p");
  const Lazy total = sum(c.b, each(c.b, c[0], [&](Expr x) { return norm_term(x, p); }), axes);
  return each(c.b, total, [&](Expr x) { return norm_root(x, p); });
}

Results lp_normalise(const Call& c) {
  const Lazy length = norm(c, one_axis(c.axis(c[0].rank()), c[0].rank()));
  return c.b.map(c[0].shape(),
                 [&](Indices at) { return select(equal(length(at), 0), length(at), c[0](at) / length(at)); });
}

Results local_response_norm(const Call& c) {
  const Lazy x = c[0];
  const int64_t size = c.integer("size");
  if (x.rank() < 2) fail("the input must have rank 2 or more, but has rank {}", x.rank());
  if (size < 1 || size > kMaxSize) fail("size must be positive, but is {}", size);
  const Exprs none(x.rank(), 0);
  const Lazy squares = pad_with(c.b, each(c.b, x, square), with(none, 1, (size - 1) / 2), with(none, 1, size / 2),
                                constant(x.type(), 0));
  return c.b.map(x.shape(), [&](Indices at) {
    const Expr total = fold(Op::add, x.type(), {size}, [&](Indices k) { return squares(with(at, 1, at[1] + k[0])); });
    const Expr base = like(total, c.real("bias")) + like(total, c.real("alpha") / static_cast<double>(size)) * total;
    // The usual exponent takes two square roots, which vectorise.
    const float beta = c.real("beta");
    return x(at) / (beta == 0.75F ? sqrt(base) * sqrt(sqrt(base)) : call("pow", base, like(base, beta)));
  });
}

Results instance_norm(const Call& c) {
  const Axes axes = axes_from(2, c[0].rank());
  const Lazy offset = centred(c.b, c[0], mean(c.b, c[0], axes));
  const Lazy factor = inverse_deviation(c, mean(c.b, each(c.b, offset, square), axes));
  return rescale(c.b, offset, factor, per_channel(c, 1), per_channel(c, 2));
}

// ONNX defines the next two by a difference of squares, which cancels when the mean is large.
Results group_norm(const Call& c) {
  const Lazy x = c[0];
  if (x.rank() < 2) fail("the input must have rank 2 or more, but has rank {}", x.rank());
  const Expr groups = groups_of(c, "num_groups", x.dim(1));
  const Exprs shape = concat(Exprs{x.dim(0), groups, floor_div(x.dim(1), groups)}, Indices(x.shape()).subspan(2));
  const Axes axes = axes_from(2, shape.size());
  const Lazy grouped = reshape(c.b, x, shape), offset = centred(c.b, grouped, mean(c.b, grouped, axes));
  const Lazy factor = inverse_deviation(c, mean(c.b, each(c.b, offset, square), axes));
  const auto by_group = [&](size_t i) {
    return reshape(c.b, per_channel(c, i), with(with(Exprs(shape.size(), 1), 1, groups), 2, shape[2]));
  };
  return reshape(c.b, rescale(c.b, offset, factor, by_group(1), by_group(2)), x.shape());
}

Results standardise(const Call& c) {
  const Axes axes = mark_axes(c.integers("axes"), c[0].rank());
  const Lazy offset = centred(c.b, c[0], mean(c.b, c[0], axes));
  const Lazy deviation =
      each(c.b, mean(c.b, each(c.b, offset, square), axes), [](Expr v) { return sqrt(v) + like(v, 1e-9); });
  return c.b.map(offset.shape(), [&](Indices at) { return offset(at) / deviation(at); });
}

}  // namespace

Lazy softmax(Builder& b, Lazy x, size_t axis, Lazy sink) {
  const Axes axes = one_axis(axis, x.rank());
  Lazy peak = fold_axes(b, Op::max, x, axes);
  if (sink) peak = b.map(peak.shape(), [&](Indices at) { return max(peak(at), sink(at)); });
  const Lazy powers = exp(b, centred(b, x, peak)), total = sum(b, powers, axes);
  const Lazy scale = b.map(
      total.shape(), [&](Indices at) { return 1 / (sink ? total(at) + call("exp", sink(at) - peak(at)) : total(at)); });
  return b.map(powers.shape(), [&](Indices at) { return powers(at) * scale(at); });
}

Operators reduction_operators() {
  return {
      {"ReduceSum", over_listed_axes(sum)},
      {"ReduceProd", over_listed_axes(folding(Op::mul))},
      {"ReduceMin", over_listed_axes(folding(Op::min))},
      {"ReduceMax", over_listed_axes(folding(Op::max))},
      {"ReduceMean", over_listed_axes(mean)},
      {"ReduceSumSquare", over_listed_axes(sum_of_squares)},
      {"ReduceL1", over_listed_axes([](Builder& b, Lazy x, const Axes& axes) {
         return sum(b, each(b, x, [](Expr e) { return abs(e); }), axes);
       })},
      {"ReduceL2", over_listed_axes([](Builder& b, Lazy x, const Axes& axes) {
         return each(b, sum_of_squares(b, x, axes), [](Expr e) { return as_real(e, [](Expr r) { return sqrt(r); }); });
       })},
      {"ReduceLogSum", over_listed_axes([](Builder& b, Lazy x, const Axes& axes) {
         return each(b, sum(b, x, axes), [](Expr e) { return as_real(e, log); });
       })},
      {"ReduceLogSumExp", over_listed_axes(log_sum_exp)},
      {"ArgMax", position_of(Op::max)},
      {"ArgMin", position_of(Op::min)},
      {"GlobalAveragePool", over_space(mean)},
      {"GlobalMaxPool", over_space(folding(Op::max))},
      {"GlobalLpPool", [](const Call& c) { return norm(c, axes_from(2, c[0].rank())); }},
      {"Softmax", [](const Call& c) { return softmax(c.b, c[0], c.axis(c[0].rank())); }},
      {"LogSoftmax", log_softmax},
      {"Hardmax", hardmax},
      {"LayerNormalization", layer_norm, Operator::as_they_are},
      {"RMSNormalization", rms_norm, Operator::as_they_are},
      {"SimplifiedLayerNormalization", rms_norm, Operator::as_they_are},
      {"com.microsoft.SkipLayerNormalization", skip_norm(true), Operator::as_they_are},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_norm(false), Operator::as_they_are},
      {"BatchNormalization", batch_norm, Operator::as_they_are},
      {"LpNormalization", lp_normalise},
      {"LRN", local_response_norm},
      {"InstanceNormalization", instance_norm},
      {"GroupNormalization", group_norm},
      {"MeanVarianceNormalization", standardise},
  };
}

}  // namespace clew::native
