#include "native/schedule/unpacking.h"

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/reduction.h"
#include "native/machine/costs.h"
#include "native/schedule/axes.h"
#include "native/schedule/packing.h"

namespace clew::native {
namespace {

/// Whether a factor is worked out from weights alone, at a cost that a tile could not hide.
bool is_encoded(Expr factor) {
  double operations = 0;
  visit({&factor, 1}, [&](Expr e) { return operations += cost_of(e), e->op != Op::load; });
  return operations > 1 && factor->has_reads && std::ranges::all_of(collect(factor, Op::load), is_weights) &&
         std::ranges::all_of(factor->axes, [](Expr axis) { return axis->extent.integer().has_value(); });
}

double rows_that_read(Expr factor, const FlatNest& nest) {
  double rows = 1;
  for (const Expr axis : nest.axes) {
    if (!factor.uses(axis)) rows *= static_cast<double>(axis->extent->bounds.high);
  }
  return rows;
}

/// The nest that decodes all the panels, to one place.
PlannedNest decoder_of(Expr factor, const Panels& panels, Store target, const Plan& product, Scheduling& s) {
  target.value = factor;
  PlannedNest decoder{.nest = {panels.outer, {target}}, .is_packing = true};
  decoder.nest.axes.insert(decoder.nest.axes.end(), panels.steps.begin(), panels.steps.end());
  decoder.nest.axes.push_back(panels.axis);
  for (const Expr operand : collect(factor, Op::load)) {
    const Panels own = panels_for(operand, panels.steps, product);
    if (!operand.uses(panels.axis) || !can_pack_ahead(operand, own)) continue;
    const PackedWeights& packed = decoder.weights.emplace_back(pack_ahead(operand, own, product.lanes, s));
    decoder.nest.rewrite(replacing_reads({{operand, load(*packed.buffer, packed.panels.position())}}));
  }
  return decoder;
}

}  // namespace

bool try_add_with_unpacking(FlatNest nest, Group& group, Scheduling& s, Schedule& out) {
  const Reductions reductions = reductions_in(nest.exprs());
  if (reductions.size() != 1 || reductions[0].step != Step::multiply_add) return false;
  const Reduction& sum = reductions[0];
  const Expr factor = sum.term()->args[is_encoded(sum.term()->args[0]) ? 0 : 1];
  if (!is_encoded(factor) || !sum.varies(factor) ||
      !s.picker.decide(rows_that_read(factor, nest) >= cost::kLeastRowsToUnpack))
    return false;
  const auto last = std::find_if(nest.axes.rbegin(), nest.axes.rend(), [&](Expr axis) { return factor.uses(axis); });
  if (last == nest.axes.rend()) return false;

  // The product is planned as if all its weights were decoded already.
  const Expr columns = *last;
  Exprs axes;
  std::ranges::remove_copy(factor->axes, std::back_inserter(axes), columns);
  axes.push_back(columns);
  const Expr plain = load(s.program.add_buffer(factor->type), dot(axes, dense_strides(extents_of(axes))));
  nest.rewrite(replacing_reads({{factor, plain}}));
  Plan plan = plan_nest(nest, s.machine, s.picker);
  if (plan.vector_axis != columns) return false;

  const Panels panels = panels_for(factor, sum.axes(), plan);
  group.shared = new_axes(extents_of(panels.outer));
  const Expr which = new_axis(ceil_div(columns->extent, panels.width)), first = which * panels.width;
  if (!which.is(0)) group.shared.push_back(which);
  const Panels one{{}, panels.steps, new_axis(panels.width), panels.width};
  const Expr position = reserve_panels(plain->buffer(), one, group, s, out) +
                        dot(panels.steps, dense_strides(extents_of(panels.steps))) * panels.width + columns - first;
  PlannedNest decoder = decoder_of(factor, panels, {&plain->buffer(), position}, plan, s);
  nest.rewrite(replacing_reads({{plain, load(plain->buffer(), position)}}));

  const auto in_one_trip = [&](FlatNest& each) {
    for (size_t i = 0; i < panels.outer.size(); ++i) each.narrow(panels.outer[i], group.shared[i], 1);
    return each.narrow(columns, first, panels.width);
  };
  in_one_trip(decoder.nest);
  normalise_axes(decoder.nest);
  decoder.plan = plan_nest(decoder.nest, s.machine, s.picker);
  plan.vector_axis = in_one_trip(nest);
  if (plan.vector_axis.is(0)) plan.vector_axis = {};
  if (std::ranges::count(nest.axes, plan.row_axis) == 0) plan.row_axis = {}, plan.rows = 1;
  plan.order = nest.axes, plan.is_by_panels = false, plan.block = 0;
  merge_reduced_axes(nest);
  PlannedNest product{std::move(nest), plan};
  for (const PackedWeights& packed : decoder.weights) {
    const Panels& own = packed.panels;
    // Of the stored panels, which may have another width, this is the one that the next trip ends in.
    const Expr start = substitution(own.steps, Exprs(own.steps.size(), 0))(own.position());
    if (!which.is(0) && own.outer.empty())
      product.upcoming.emplace_back(
          load(*packed.buffer,
               substitute(start, columns, floor_div(first + 2 * panels.width - 1, own.width) * own.width)),
          product_of(extents_of(own.steps))->value * own.width);
  }
  group.nests = {std::move(decoder), std::move(product)};
  return true;
}

}  // namespace clew::native
