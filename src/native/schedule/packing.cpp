#include "native/schedule/packing.h"

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/reduction.h"
#include "native/machine/costs.h"
#include "native/schedule/axes.h"
#include "native/schedule/layout.h"

namespace clew::native {
namespace {

Panels panels_for(Expr operand, const Reduction& reduction, const Plan& plan) {
  Panels panels{.axis = plan.vector_axis, .width = plan.step(plan.vector_axis)};
  const auto is_used = [&](Expr axis) { return operand.uses(axis) && axis != plan.vector_axis; };
  std::ranges::copy_if(plan.order, std::back_inserter(panels.outer), is_used);
  std::ranges::copy_if(reduction.axes(), std::back_inserter(panels.steps), is_used);
  return panels;
}

/// How many times each element of a constant is read, as those of windows and of blocks' scales are.
double reuse_of(Expr weights) {
  const double reads = estimate(product_of(extents_of({weights->axes.data(), weights->axes.size()})));
  return reads / static_cast<double>(weights->buffer().as<place::Constant>()->array.size());
}

/// Whether a load walks a constant with fixed strides and sizes, along the axes of the panels alone.
bool can_pack_ahead(Expr operand, const Panels& panels) {
  const auto is_fixed_walk = [](const Term& term) {
    return term.monomial->op == Op::axis && term.monomial->extent.integer();
  };
  return is_weights(operand) && operand->axes.size() == panels.outer.size() + panels.steps.size() + 1 &&
         std::ranges::all_of(terms_of(operand->args[0]), is_fixed_walk) && reuse_of(operand) <= cost::kMaxPackedGrowth;
}

/// Whether a copy at run time pays: the operand is read for many rows, and is scattered or has its steps far apart.
bool is_worth_copying(Expr operand, const Panels& panels, const PlannedNest& planned) {
  const Plan& plan = planned.plan;
  if (!plan.row_axis || operand.uses(plan.row_axis)) return false;
  if (is_weights(operand) && reuse_of(operand) > cost::kMaxCopiedGrowth) return false;
  double rows = 1;
  for (const Expr axis : planned.nest.axes) {
    if (!operand.uses(axis)) rows *= axis->extent.integer() ? estimate(axis->extent) : 2 * cost::kLeastRowsToCopy;
  }
  if (stride_of(operand->args[0], panels.axis) != Expr(1)) return rows > plan.rows;
  const Expr step = stride_of(operand->args[0], panels.steps.back());
  return rows >= cost::kLeastRowsToCopy && step && estimate(step) >= 2.0 * static_cast<double>(panels.width);
}

PackedWeights pack_ahead(Expr operand, Panels panels, const Reduction& reduction, const Plan& plan, Scheduling& s) {
  const size_t bytes = operand->buffer().as<place::Constant>()->array.bytes();
  const bool is_read_once = !plan.row_axis && cost::is_streamed(s.machine, bytes, s.program.weight_bytes);
  // Memory serves a few streams faster than one.
  if (is_read_once && reduction.operands.size() <= 2 && plan.vectors % 2 == 0)
    panels.width /= plan.vectors % 4 == 0 ? 4 : 2;
  return {operand, std::move(panels), &s.program.add_buffer(operand->type, place::Constant{}),
          s.picker.decide(plan.is_by_panels || is_read_once)};
}

PlannedNest copy_into(Buffer& buffer, Expr position, Expr operand, const Panels& panels, int lanes) {
  Exprs axes = panels.outer;
  axes.insert(axes.end(), panels.steps.begin(), panels.steps.end());
  // A scattered operand is read down its steps, so that each cache line is used up while it is at hand.
  const bool is_contiguous = stride_of(operand->args[0], panels.axis) == Expr(1);
  axes.insert(is_contiguous ? axes.end() : axes.begin() + std::ssize(panels.outer), panels.axis);
  PlannedNest copy{.nest = {axes, {{&buffer, position, operand}}},
                   .plan = {.lanes = lanes, .vector_axis = panels.axis, .order = axes},
                   .is_packing = true};
  tile_for_transposing(copy.plan, copy.nest);
  return copy;
}

}  // namespace

Exprs Panels::shape() const {
  Exprs sizes = extents_of(outer);
  sizes.push_back(ceil_div(axis->extent, width));
  std::ranges::copy(extents_of(steps), std::back_inserter(sizes));
  sizes.emplace_back(width);
  return sizes;
}

Expr Panels::position() const {
  Exprs indices = outer;
  indices.push_back(floor_div(axis, width));
  indices.insert(indices.end(), steps.begin(), steps.end());
  indices.push_back(floor_mod(axis, width));
  return dot(indices, dense_strides(shape()));
}

void add_with_packing(PlannedNest planned, Group& group, Scheduling& s, Schedule& out) {
  const Plan& plan = planned.plan;
  std::unordered_map<Expr, Expr> packed;
  for (const Reduction& reduction : plan.vector_axis ? reductions_in(planned.nest.exprs()) : Reductions()) {
    for (const Expr operand : reduction.operands) {
      if (!operand.uses(plan.vector_axis) || packed.contains(operand)) continue;
      const Panels panels = panels_for(operand, reduction, plan);
      if (can_pack_ahead(operand, panels) && s.picker.decide(true)) {
        const PackedWeights& weights = planned.weights.emplace_back(pack_ahead(operand, panels, reduction, plan, s));
        packed.emplace(operand, load(*weights.buffer, weights.panels.position()));
      } else if (s.picker.decide(is_worth_copying(operand, panels, planned))) {
        Buffer& buffer = s.program.add_buffer(operand->type);
        const Expr size = product_of(panels.shape());
        if (group.shared.empty()) out.emplace_back(Reserve{&buffer, {size}});
        const Expr position =
            (group.shared.empty() ? 0 : reserve_for_each_thread(buffer, size, s, out)) + panels.position();
        group.nests.push_back(copy_into(buffer, position, operand, panels, plan.lanes));
        packed.emplace(operand, load(buffer, position));
      }
    }
  }
  Rewriter replace([&](Expr e, Rewriter& /*self*/) {
    const auto found = packed.find(e);
    return found != packed.end() ? found->second : e->has_reads ? Expr() : e;
  });
  planned.nest.rewrite([&](Expr e) { return replace(e); });
  if (plan.vector_axis) merge_reduced_axes(planned.nest);
  group.nests.push_back(std::move(planned));
}

}  // namespace clew::native
