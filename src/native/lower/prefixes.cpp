// Running sums and products.
#include "native/lower/operators.h"
#include "native/lower/procedure.h"
#include "native/lower/tensors.h"

namespace clew::native {
namespace {

auto running(Op combiner) {
  return [=](const Call& c) {
    const Lazy x = c[0];
    const size_t axis = resolve_axis(c.b.known(c.index(1, "the axis"), "the axis"), x.rank());
    const Expr size = x.dim(axis), identity = identity_of(combiner, x.type());
    const Exprs slice = with(x.shape(), axis, 1);
    const auto place = [&](Expr step) { return c.flag("reverse") ? size - 1 - step : step; };
    const bool is_exclusive = c.flag("exclusive");

    const Table y(c.b, x.type(), x.shape());
    if (product_of(Indices(slice).subspan(axis)).is(1)) {
      for_each_index(c.b, slice, [&](Indices row) {
        // In float, a long running sum would drift.
        const Variable total(c.b, is_real(x.type()) ? wide(identity) : identity);
        for_each_index(c.b, {size}, [&](Indices step) {
          const Exprs at = with(row, axis, place(step[0]));
          const Expr before = total.get(), after = c.b.bind(apply(combiner, before, cast(before->type, x(at))));
          y.set(at, is_exclusive ? before : after);
          total.set(after);
        });
      });
      return y.result();
    }
    // Along any other axis, whole slices are combined with vectors.
    for_each_vector(c.b, x.shape(), [&](Indices counters) {
      const Expr step = counters[axis];
      const Exprs at = with(counters, axis, place(step)), before = with(counters, axis, place(max(step - 1, 0)));
      const Expr total = apply(combiner, y.result()(before), x(is_exclusive ? before : at));
      y.set(at, select(step > 0, total, is_exclusive ? identity : x(at)));
    });
    return y.result();
  };
}

}  // namespace

Operators prefix_operators() { return {{"CumSum", running(Op::add)}, {"CumProd", running(Op::mul)}}; }

}  // namespace clew::native
