#include "native/schedule/single_rows.h"

#include "native/kernel/bounds.h"
#include "native/kernel/index.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"

namespace clew::native {
namespace {

Rewriter making_one(const Exprs& sizes) {
  return Rewriter([&sizes](Expr e, Rewriter& self) -> Expr {
    if (e->op == Op::symbol) return std::ranges::count(sizes, e) > 0 ? 1 : e;
    if (e->op != Op::axis) return {};
    const Expr extent = self(e->extent);
    return extent == e->extent ? e : new_axis(extent);
  });
}

/// Whether neighbouring rows read some of the same data, as the windows of a convolution do.
bool slides_along(Expr rows, const Reduction& sum) {
  return std::ranges::any_of(sum.operands, [&](Expr operand) {
    const Expr apart = operand.uses(rows) ? stride_of(operand->args[0], rows) : Expr();
    return apart && std::ranges::any_of(sum.axes(), [&](Expr axis) {
             const Expr step = stride_of(operand->args[0], axis);
             return step && proves_at_most(step, apart) && proves_below(apart, step * axis->extent);
           });
  });
}

}  // namespace

Exprs sizes_of_single_rows(const Group& group) {
  for (const PlannedNest& planned : group.nests) {
    const Expr rows = planned.plan.row_axis;
    const auto is_product = [&](const Reduction& sum) { return sum.reuses_all() && !slides_along(rows, sum); };
    // An image or a signal is seldom one step long. The sizes of its later layers are quotients.
    if (!rows || std::ranges::none_of(reductions_in(planned.nest.exprs()), is_product)) continue;
    const Exprs sizes = collect(rows->extent, Op::symbol);
    if (sizes.empty() || rows->extent->divisions > 0 || product_of(sizes)->bounds.low > 1) continue;
    const int64_t count = making_one(sizes)(rows->extent).integer().value_or(0);
    if (count > 0 && count < cost::kFewRows) return sizes;
  }
  return {};
}

bool holds_for_single_rows(Expr condition) {
  return condition->is_size && making_one(collect(condition, Op::symbol))(condition).is(1);
}

FlatGroup with_sizes_of_one(FlatGroup group, const Exprs& sizes) {
  Rewriter fix = making_one(sizes);
  group.shared = fix(group.shared);
  group.drop_single_trips();
  for (FlatNest& nest : group.nests) {
    nest.axes = fix(nest.axes);
    nest.rewrite([&](Expr e) { return fix(e); });
  }
  return group;
}

}  // namespace clew::native
