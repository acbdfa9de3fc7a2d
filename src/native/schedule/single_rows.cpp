#include "native/schedule/single_rows.h"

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

}  // namespace

Exprs sizes_of_single_rows(const Group& group) {
  for (const PlannedNest& planned : group.nests) {
    const Expr rows = planned.plan.row_axis;
    if (!rows || std::ranges::none_of(reductions_in(planned.nest.exprs()), &Reduction::reuses_all)) continue;
    // The windows of a convolution are counted by a formula, which is seldom 1.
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
  std::erase(group.shared, Expr(0));
  for (FlatNest& nest : group.nests) {
    nest.axes = fix(nest.axes);
    nest.rewrite([&](Expr e) { return fix(e); });
  }
  return group;
}

}  // namespace clew::native
