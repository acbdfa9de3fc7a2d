#include "native/schedule/packing.h"

#include <cmath>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/reduction.h"
#include "native/machine/costs.h"
#include "native/schedule/axes.h"
#include "native/schedule/layout.h"

namespace clew::native {
namespace {

/// How many times each element of a constant is read, as those of windows and of blocks' scales are.
double reuse_of(Expr weights) {
  const double reads = estimate(product_of(extents_of({weights->axes.data(), weights->axes.size()})));
  return reads / static_cast<double>(weights->buffer().as<place::Constant>()->array.size());
}

/// The counts and strides by which panels of some width go through their source, with runs that continue each other
/// joined. Copies with equal walks are equal.
std::vector<int64_t> walk_of(Expr source, const Panels& panels, int64_t width) {
  const Expr position = source->args[0];
  const int64_t columns = panels.axis->extent->value, across = stride_of(position, panels.axis)->value;
  std::vector<int64_t> walk{constant_term(position), columns % width, across};
  const auto add = [&, start = walk.size()](int64_t count, int64_t stride) {
    if (count == 1) return;
    if (walk.size() > start && walk.back() == count * stride) {
      walk.end()[-2] *= count, walk.back() = stride;
    } else {
      walk.insert(walk.end(), {count, stride});
    }
  };
  for (const Expr axis : panels.outer) add(axis->extent->value, stride_of(position, axis)->value);
  add(ceil_div(columns, width)->value, across * width);
  for (const Expr axis : panels.steps) add(axis->extent->value, stride_of(position, axis)->value);
  // The padding of a last panel is no part of the source, so it has to fall in the same places.
  if (columns % width != 0) walk.insert(walk.end(), {columns, product_of(extents_of(panels.steps))->value});
  return walk;
}

const PackedWeights* earlier_copy(Expr operand, const Panels& panels, int lanes, const Scheduling& s) {
  for (auto [entry, end] = s.packed.equal_range(&operand->buffer()); entry != end; ++entry) {
    const PackedWeights& old = entry->second;
    const int64_t width = old.panels.width;
    if (width % lanes == 0 && walk_of(old.source, old.panels, width) == walk_of(operand, panels, width)) return &old;
  }
  return nullptr;
}

/// Whether a copy would be the same in each trip of the last shared loop.
bool can_hoist(Expr operand, const Panels& panels, const Group& group) {
  const auto writes_it = [&](const PlannedNest& planned) {
    return std::ranges::any_of(collect(operand, Op::load), [&](Expr source) {
      return std::ranges::count(planned.nest.stores, &source->buffer(), &Store::buffer) > 0;
    });
  };
  return !group.shared.empty() && !operand.uses(group.shared.back()) &&
         !product_of(panels.shape()).uses(group.shared.back()) && std::ranges::none_of(group.nests, writes_it);
}

/// Whether a copy at run time pays: the operand is read for many rows, and is scattered or has its steps far apart.
bool is_worth_copying(Expr operand, const Panels& panels, const PlannedNest& planned, const Group& group) {
  const Plan& plan = planned.plan;
  if (!plan.row_axis || operand.uses(plan.row_axis)) return false;
  if (is_weights(operand) && reuse_of(operand) > cost::kMaxCopiedGrowth) return false;
  double rows = 1;
  for (const Expr axis : planned.nest.axes) {
    if (!operand.uses(axis)) rows *= axis->extent.integer() ? estimate(axis->extent) : 2 * cost::kLeastRowsToCopy;
  }
  if (can_hoist(operand, panels, group)) rows *= estimate(extents_of(group.shared).back());
  if (stride_of(operand->args[0], panels.axis) != Expr(1)) return rows > plan.rows;
  const Expr step = stride_of(operand->args[0], panels.steps.back());
  return rows >= cost::kLeastRowsToCopy && step && estimate(step) >= 2.0 * static_cast<double>(panels.width);
}

PackedWeights pack_for_tiles(Expr operand, Panels panels, const Reduction& reduction, const Plan& plan, Scheduling& s) {
  const size_t bytes = operand->buffer().as<place::Constant>()->array.bytes();
  const bool is_read_once = !plan.row_axis && cost::is_streamed(s.machine, bytes, s.program.weight_bytes);
  // Memory serves a few streams faster than one.
  if (is_read_once && reduction.operands.size() <= 2 && plan.vectors % 2 == 0)
    panels.width /= plan.vectors % 4 == 0 ? 4 : 2;
  PackedWeights packed = pack_ahead(operand, std::move(panels), plan.lanes, s);
  packed.is_streamed = s.picker.decide(plan.is_by_panels || is_read_once);
  return packed;
}

/// A tile of one row takes whole panels of weights that were packed for many.
void fit_to_earlier_copies(Plan& plan, const Reductions& reductions, const Scheduling& s) {
  for (const Reduction& reduction : reductions) {
    for (const Expr operand : reduction.operands) {
      const Panels panels = panels_for(operand, reduction.axes(), plan);
      if (plan.row_axis || !operand.uses(plan.vector_axis) || !can_pack_ahead(operand, panels)) continue;
      if (const PackedWeights* old = earlier_copy(operand, panels, plan.lanes, s)) {
        const auto in_a_panel = static_cast<int>(old->panels.width / plan.lanes);
        plan.vectors = std::max((plan.vectors + in_a_panel / 2) / in_a_panel, 1) * in_a_panel;
        return;
      }
    }
  }
}

/// The factor of a product that an operand is in, if the copy can hold all of that. Else the operand itself.
Expr what_to_copy(Expr operand, const Reduction& reduction) {
  if (reduction.step != Step::multiply_add) return operand;
  const auto found = std::ranges::find_if(reduction.term()->args, [&](Expr factor) {
    const Exprs loads = collect(factor, Op::load);
    return factor->axes == operand->axes && loads == Exprs{operand} && bits_of(factor->type) <= bits_of(operand->type);
  });
  return found == reduction.term()->args.end() ? operand : *found;
}

PlannedNest copy_into(Buffer& buffer, Expr position, Expr operand, Expr value, const Panels& panels, int lanes) {
  Exprs axes = panels.outer;
  axes.insert(axes.end(), panels.steps.begin(), panels.steps.end());
  // A scattered operand is read down its steps, so that each cache line is used up while it is at hand.
  const bool is_contiguous = stride_of(operand->args[0], panels.axis) == Expr(1);
  axes.insert(is_contiguous ? axes.end() : axes.begin() + std::ssize(panels.outer), panels.axis);
  PlannedNest copy{.nest = {axes, {{&buffer, position, value}}},
                   .plan = {.lanes = lanes, .vector_axis = panels.axis, .order = axes},
                   .is_packing = true};
  tile_for_transposing(copy.plan, copy.nest);
  return copy;
}

/// The operand that is broadcast has panels too, along its steps, if a long sum would else take a cache line for each
/// element, and do so again for the next tile.
std::optional<Panels> panels_along_steps(Expr operand, const Reduction& reduction, const PlannedNest& planned,
                                         const Machine& machine) {
  const Expr step = reduction.axes().back(), position = operand->args[0];
  if (!operand.uses(step) || !step->extent.integer() || is_weights(operand) || position->has_reads) return {};
  Panels panels{.axis = step, .width = step->extent->value};
  double passes = 1;
  for (const Expr axis : planned.plan.order) {
    if (operand.uses(axis)) panels.outer.push_back(axis);
    if (!operand.uses(axis)) passes *= std::ceil(estimate(axis->extent) / static_cast<double>(planned.plan.step(axis)));
  }
  double lines = estimate(step->extent);
  for (const Expr axis : reduction.axes().first(reduction.axes().size() - 1)) {
    if (operand.uses(axis)) panels.outer.push_back(axis), lines *= estimate(axis->extent);
  }
  const auto stride = [&](Expr axis) { return stride_of(position, axis) ? estimate(stride_of(position, axis)) : 0; };
  const auto is_far = [&](Expr axis) { return stride(axis) * bits_of(operand->type) >= 8.0 * machine.cache_line; };
  // Windows overlap, and a copy would hold each of their elements many times.
  const auto slides = [&](Expr axis) {
    return std::ranges::any_of(planned.plan.order, [&](Expr other) {
      return operand.uses(other) && operand.uses(axis) && stride(other) == stride(axis);
    });
  };
  const bool rows_share_lines =
      planned.plan.row_axis && operand.uses(planned.plan.row_axis) && !is_far(planned.plan.row_axis);
  const bool pays = is_far(step) && !rows_share_lines && passes > 1 &&
                    lines * machine.cache_line > static_cast<double>(machine.level2_cache);
  return pays && std::ranges::none_of(reduction.axes(), slides) ? std::optional(panels) : std::nullopt;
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

Panels panels_for(Expr operand, Indices steps, const Plan& plan) {
  Panels panels{.axis = plan.vector_axis, .width = plan.step(plan.vector_axis)};
  const auto is_used = [&](Expr axis) { return operand.uses(axis) && axis != plan.vector_axis; };
  std::ranges::copy_if(plan.order, std::back_inserter(panels.outer), is_used);
  std::ranges::copy_if(steps, std::back_inserter(panels.steps), is_used);
  return panels;
}

bool can_pack_ahead(Expr operand, const Panels& panels) {
  const auto is_fixed_walk = [](const Term& term) {
    return term.monomial->op == Op::axis && term.monomial->extent.integer();
  };
  return is_weights(operand) && !panels.steps.empty() &&
         operand->axes.size() == panels.outer.size() + panels.steps.size() + 1 &&
         std::ranges::all_of(terms_of(operand->args[0]), is_fixed_walk) && reuse_of(operand) <= cost::kMaxPackedGrowth;
}

PackedWeights pack_ahead(Expr operand, Panels panels, int lanes, Scheduling& s) {
  if (const PackedWeights* old = earlier_copy(operand, panels, lanes, s)) {
    panels.width = old->panels.width;
    return {operand, std::move(panels), old->buffer};
  }
  Buffer& buffer = s.program.add_buffer(operand->type, place::Constant{});
  return s.packed.emplace(&operand->buffer(), PackedWeights{operand, std::move(panels), &buffer})->second;
}

Expr reserve_panels(Buffer& buffer, const Panels& panels, const Group& group, Scheduling& s, Schedule& out) {
  // The first of a shared loop's blocks is the largest.
  const Expr size = substitution(group.shared, Exprs(group.shared.size(), 0))(product_of(panels.shape()));
  if (!group.shared.empty()) return reserve_for_each_thread(buffer, size, s, out);
  out.emplace_back(Reserve{&buffer, {size}});
  return 0;
}

void add_with_packing(PlannedNest planned, Group& group, Scheduling& s, Schedule& out) {
  const Plan& plan = planned.plan;
  const Reductions reductions = plan.vector_axis ? reductions_in(planned.nest.exprs()) : Reductions();
  fit_to_earlier_copies(planned.plan, reductions, s);
  std::unordered_map<Expr, Expr> packed;
  for (const Reduction& reduction : reductions) {
    for (const Expr operand : reduction.operands) {
      const bool has_vectors = operand.uses(plan.vector_axis);
      const auto wanted = has_vectors ? panels_for(operand, reduction.axes(), plan)
                                      : panels_along_steps(operand, reduction, planned, s.machine);
      if (!wanted || packed.contains(operand)) continue;
      const Panels& panels = *wanted;
      if (has_vectors && can_pack_ahead(operand, panels) && s.picker.decide(true)) {
        const PackedWeights& weights =
            planned.weights.emplace_back(pack_for_tiles(operand, panels, reduction, plan, s));
        packed.emplace(operand, load(*weights.buffer, weights.panels.position()));
      } else if (!has_vectors || s.picker.decide(is_worth_copying(operand, panels, planned, group))) {
        const Expr value = what_to_copy(operand, reduction);
        Buffer& buffer = s.program.add_buffer(value->type);
        const Expr within = panels.position(), position = reserve_panels(buffer, panels, group, s, out) + within;
        const size_t place = can_hoist(operand, panels, group) ? group.hoisted++ : group.nests.size();
        group.nests.insert(group.nests.begin() + static_cast<ptrdiff_t>(place),
                           copy_into(buffer, position, operand, value, panels, plan.lanes));
        packed.emplace(value, load(buffer, position));
      }
    }
  }
  planned.nest.rewrite(replacing_reads(std::move(packed)));
  if (plan.vector_axis) merge_reduced_axes(planned.nest);
  group.nests.push_back(std::move(planned));
}

}  // namespace clew::native
