#include "native/schedule/border.h"

#include <algorithm>

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

/// Drops each clamp of a linear function of `counter` by a limit. `accept` gets what must not be negative for that.
Rewriter unclamper(Expr counter, const std::function<bool(Expr margin)>& accept) {
  return Rewriter([=](Expr e, Rewriter& self) -> Expr {
    if (!e.uses(counter) && !e->has_reads) return e;
    if ((e->op != Op::min && e->op != Op::max) || e->type != DType::int64 || e->has_reads || !e.uses(counter))
      return {};
    Expr value = self(e->args[0]), limit = self(e->args[1]);
    if (limit.uses(counter)) std::swap(value, limit);
    const Expr stride = stride_of(value, counter);
    const auto is_modest = [](Expr x) {
      return x->bounds.low > -4 * kMaxSize * 1024 && x->bounds.high < 4 * kMaxSize * 1024;
    };
    if (limit.uses(counter) || !stride || !stride.integer() || !is_modest(value) || !is_modest(limit)) return {};
    return accept(e->op == Op::max ? value - limit : limit - value) ? value : Expr();
  });
}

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

Expr without_clamps(Expr position, Expr axis) {
  return unclamper(axis, [](Expr /*margin*/) { return true; })(position);
}

Statement split_border(Stores stores) {
  Exprs values;
  for (const Store& store : stores.stores) values.push_back(store.value);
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
  for (Store& store : interior.stores) store.value = unclamp(store.value);
  if (is_interior.is(1)) return interior;
  return Branch{is_interior, {std::move(interior)}, {std::move(stores)}};
}

}  // namespace clew::native
