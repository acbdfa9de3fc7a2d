// Running sums and products.
#include "native/lower/loop.h"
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

    if (product_of(Indices(slice).subspan(axis)).is(1)) {
      const Table y(c.b, x.type(), x.shape());
      for_each_index(c.b, slice, [&](Indices row) {
        const Variable total(c.b, identity);
        for_each_index(c.b, {size}, [&](Indices step) {
          const Exprs at = with(row, axis, place(step[0]));
          const Expr before = total.get(), after = c.b.bind(apply(combiner, before, x(at)));
          y.set(at, is_exclusive ? before : after);
          total.set(after);
        });
      });
      return y.result();
    }
    // Along any other axis, whole slices are combined with vectors.
    const Lazy stacked =
        lower_loop(c.b, size, boolean(true), {filled(c.b, slice, identity)}, [&](Expr step, const Lazies& state) {
          const Lazy after =
              c.b.map(slice, [&](Indices at) { return apply(combiner, state[0](at), x(with(at, axis, place(step)))); });
          return Trip{boolean(true), {after}, {is_exclusive ? state[0] : after}};
        })[1];
    return c.b.map(x.shape(), [&](Indices at) { return stacked(concat(Exprs{place(at[axis])}, at)); });
  };
}

}  // namespace

Operators prefix_operators() { return {{"CumSum", running(Op::add)}, {"CumProd", running(Op::mul)}}; }

}  // namespace clew::native
