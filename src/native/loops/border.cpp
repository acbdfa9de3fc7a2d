#include "native/loops/border.h"

#include <algorithm>

#include "native/kernel/arithmetic.h"
#include "native/schedule/axes.h"

namespace clew::native {
namespace {

/// The least value over the given counters, if it is linear in them.
Expr least(Expr value, const Exprs& counters) {
  for (const Expr counter : counters) {
    const Expr stride = stride_of(value, counter);
    if (!stride || !stride.integer()) return {};
    value = value - stride * counter + (stride->value < 0 ? stride * (counter->extent - 1) : Expr(0));
  }
  return std::ranges::any_of(counters, [&](Expr counter) { return value.uses(counter); }) ? Expr() : value;
}

}  // namespace

Loop split_border(Stores stores) {
  const Exprs values = stores.values();
  int lanes = 1;
  for (const Expr e : collect(values, Op::load)) lanes = std::max(lanes, e->lanes);
  if (lanes == 1) return stores;

  Exprs counters{lane(lanes)};
  for (const Expr reduction : collect(values, Op::reduce)) {
    std::ranges::copy(reduction->reduced_axes(), std::back_inserter(counters));
  }
  Expr is_interior = boolean(true);
  Rewriter unclamp = unclamper(counters[0], [&](Expr margin) {
    const Expr worst = least(margin, counters);
    const Expr holds = worst ? worst >= 0 : boolean(false);
    if (!holds.is(0)) is_interior = is_interior & holds;
    return !holds.is(0);
  });
  Stores interior = stores;
  for (Store& store : interior.stores) store.position = unclamp(store.position), store.value = unclamp(store.value);
  if (is_interior.is(1)) return interior;
  return When{is_interior, {std::move(interior)}, {std::move(stores)}};
}

}  // namespace clew::native
