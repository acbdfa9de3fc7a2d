// Running sums and products.
#include "native/lower/operators.h"
#include "native/lower/procedure.h"
#include "native/lower/tensors.h"
#include "native/machine/gpu.h"

namespace clew::native {
namespace {

struct Prefix {
  Op combiner;
  size_t axis;
  bool is_exclusive, is_reversed;
  /// Of the type that totals are kept in.
  Expr first;
};

/// For a GPU. Each thread takes a block of a line, and starts from the running sum of the blocks' totals. Products are
/// never cut, as a block alone could overflow where the whole line does not.
Lazy by_blocks(Builder& b, Lazy x, const Prefix& prefix, int cuts) {
  const size_t axis = prefix.axis;
  const Expr size = x.dim(axis);
  const bool is_whole = cuts == 0 || prefix.combiner != Op::add || size->bounds.high <= cost::gpu::kPrefixBlock ||
                        product_of(with(x.shape(), axis, 1))->bounds.low >= cost::gpu::kManyLines;
  const Expr length = is_whole ? size : cost::gpu::kPrefixBlock;
  const Exprs blocks = with(x.shape(), axis, is_whole ? 1 : ceil_div(size, length));
  const auto place = [&](Indices at, Expr step) { return with(at, axis, prefix.is_reversed ? size - 1 - step : step); };
  const auto term = [&](const Exprs& at) { return cast(prefix.first->type, x(at)); };
  Lazy starts;
  if (!is_whole) {
    const Lazy totals = b.map(blocks, [&](Indices at) {
      const Expr i = new_axis(length), step = at[axis] * length + i;
      return reduce(Op::add, select(step < size, term(place(at, min(step, size - 1))), prefix.first), {&i, 1});
    });
    starts = by_blocks(b, totals, {Op::add, axis, true, false, prefix.first}, cuts - 1);
  }
  const Table y(b, x.type(), x.shape());
  for_each_thread(b, blocks, is_whole ? "a thread for each line" : "a thread for each block of a line",
                  [&](Indices at) {
                    const Variable total(b, starts ? starts(at) : prefix.first);
                    for_each_index(b, {min(length, size - at[axis] * length)}, [&](Indices i) {
                      const Exprs here = place(at, at[axis] * length + i[0]);
                      const Expr before = total.get(), after = b.bind(apply(prefix.combiner, before, term(here)));
                      y.set(here, prefix.is_exclusive ? before : after);
                      total.set(after);
                    });
                  });
  return y.result();
}

auto running(Op combiner) {
  return [=](const Call& c) -> Results {
    const Lazy x = c[0];
    const auto given = c.b.known(c.index(1, "the axis"), "the axis");
    if (!given) return unknown("the axis");
    const size_t axis = resolve_axis(*given, x.rank());
    const Expr size = x.dim(axis), identity = identity_of(combiner, x.type());
    // In float, a long running sum would drift.
    const Expr first = is_real(x.type()) ? wide(identity) : identity;
    if (c.b.program().is_for_a_gpu())
      return by_blocks(c.b, x, {combiner, axis, c.flag("exclusive"), c.flag("reverse"), first}, 2);
    const Indices shape = x.shape();
    const Exprs slice(shape.begin() + static_cast<ptrdiff_t>(axis) + 1, shape.end());
    const Table y(c.b, x.type(), x.shape());
    const auto take_step = [&](Indices outer, Expr step, Indices inner, Expr before) {
      const Exprs at = concat(outer, Exprs{c.flag("reverse") ? size - 1 - step : step}, inner);
      const Expr after = apply(combiner, before, cast(before->type, x(at)));
      y.set(at, c.flag("exclusive") ? before : after);
      return after;
    };

    for_each_index(c.b, {shape.begin(), shape.begin() + static_cast<ptrdiff_t>(axis)}, [&](Indices outer) {
      if (product_of(slice).is(1)) {
        const Variable total(c.b, first);
        return for_each_index(c.b, {size}, [&](Indices step) {
          total.set(take_step(outer, step[0], Exprs(slice.size(), 0), total.get()));
        });
      }
      // Along any other axis, whole slices are combined with vectors.
      const Table totals(c.b, filled(c.b, slice, first));
      for_each_vector(c.b, concat(Exprs{size}, slice), [&](Indices at) {
        const Exprs inner(at.begin() + 1, at.end());
        totals.update(inner, [&](Expr before) { return take_step(outer, at[0], inner, before); });
      });
    });
    return y.result();
  };
}

}  // namespace

Operators prefix_operators() { return {{"CumSum", running(Op::add)}, {"CumProd", running(Op::mul)}}; }

}  // namespace clew::native
