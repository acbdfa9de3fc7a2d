// Running sums and products.
#include "native/lower/operators.h"
#include "native/lower/procedure.h"
#include "native/lower/tensors.h"

namespace clew::native {
namespace {

auto running(Op combiner) {
  return [=](const Call& c) -> Results {
    const Lazy x = c[0];
    const auto given = c.b.known(c.index(1, "the axis"), "the axis");
    if (!given) return unknown("the axis");
    const size_t axis = resolve_axis(*given, x.rank());
    const Expr size = x.dim(axis), identity = identity_of(combiner, x.type());
    // In float, a long running sum would drift.
    const Expr first = is_real(x.type()) ? wide(identity) : identity;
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
