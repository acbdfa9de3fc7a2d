#include "native/schedule/plan.h"

#include <fmt/ranges.h>

#include <cmath>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/reduction.h"
#include "native/machine/costs.h"
#include "native/schedule/axes.h"
#include "native/schedule/vectors.h"

namespace clew::native {
namespace {

/// Things in one step of a tile, counted by which of its sides they are repeated along.
struct TileCounts {
  double once = 0, per_vector = 0, per_row = 0, per_element = 0;

  double in_tile(double rows, double vectors) const {
    return once + per_vector * vectors + per_row * rows + per_element * rows * vectors;
  }
};

/// What a nest's reductions do in a step, for tiles along two given axes.
class TileModel {
 public:
  TileModel(const Reductions& reductions, Expr vector_axis, Expr row_axis, const Machine& machine) : machine_(machine) {
    const auto count_of = [&](TileCounts& counts, Expr e) -> double& {
      const bool by_vector = vector_axis && e.uses(vector_axis), by_row = row_axis && e.uses(row_axis);
      return by_vector ? by_row ? counts.per_element : counts.per_vector : by_row ? counts.per_row : counts.once;
    };
    for (const Reduction& reduction : reductions) {
      count_of(accumulators_, reduction.expr) += 1;
      is_of_integers_ |= !is_real(reduction.expr->type);
      const Expr steps = product_of(extents_of(reduction.axes()));
      steps_ = std::max(steps_, static_cast<double>(steps.integer().value_or(0)));
      // Pairs of products are widened by a multiplication with ones.
      if (reduction.step == Step::dot && reduction.term()->dot() == Dot::small_bytes) constants_ = 1;
      count_of(operations_, reduction.term()) += reduction.step == Step::fold ? 1 : 0;
      visit(reduction.expr->operands().first(1), [&](Expr e) {
        if (!reduction.varies(e)) return false;
        e->op == Op::load ? count_of(loads_, e) += 1 : count_of(operations_, e) += cost_of(e);
        return e->op != Op::load;
      });
    }
  }

  double cycles(double rows, double vectors) const {
    return cost::step_cycles(machine_, {operations_.in_tile(rows, vectors), loads_.in_tile(rows, vectors),
                                        vectors * (loads_.per_vector + rows * loads_.per_element),
                                        rows > 1 ? vectors * loads_.per_vector * steps_ : 0});
  }

  bool is_plain() const { return operations_.in_tile(1, 1) <= 2 * accumulators_.in_tile(1, 1); }

  bool fits(double rows, double vectors) const {
    const double shared = rows > 1 ? vectors * loads_.per_vector : 0;
    const double held_vectors = constants_ + (machine_.loads_first ? loads_.in_tile(rows, vectors) : shared);
    return cost::tile_fits(machine_, accumulators_.in_tile(rows, vectors), held_vectors, is_plain(), is_of_integers_);
  }

  /// How many chains of dependent operations the tile has under way, or as many as would take the same time.
  double chains(double rows, double vectors) const {
    return std::max(accumulators_.in_tile(rows, vectors), operations_.in_tile(rows, vectors) / machine_.fma_pipes);
  }

 private:
  const Machine& machine_;
  TileCounts loads_, operations_, accumulators_;
  double constants_ = 0, steps_ = 0;
  bool is_of_integers_ = false;
};

/// Tiles of one size along an axis, and how many of them there are for each of its steps.
struct TileShare {
  double size, per_step;
};

/// The steps that an axis mostly has, if it is fixed, is a block of a shared loop, or is open only in a batch that is
/// likely to be one.
std::optional<int64_t> usual_extent(Expr axis) {
  const Expr extent = axis->extent;
  if (extent.integer() || (!extent->axes.empty() && extent->bounds.high < kMaxSize)) return extent->bounds.high;
  const bool is_known = std::ranges::all_of(collect(extent, Op::symbol), [](Expr size) { return size->guess == 1; });
  return is_known ? std::optional(static_cast<int64_t>(estimate(extent))) : std::nullopt;
}
bool has_few_steps(Expr axis) {
  return !axis->extent.integer() && usual_extent(axis).value_or(kMaxSize) < cost::kFewRows;
}

/// The whole tiles of `size` units that cover an axis, and those that cover the remainder.
std::array<TileShare, 2> tiles_along(Expr axis, int unit, int size) {
  if (!axis) return {{{1, 1}, {1, 0}}};
  const auto extent = has_few_steps(axis) ? std::nullopt : usual_extent(axis);
  if (!extent) {
    const double lower = unit > 1 ? 1 : Plan::rows_of_a_remainder(size);
    return {{{static_cast<double>(size), 1.0 / size}, {lower, cost::open_remainder(size, unit > 1)}}};
  }
  // The remainder of an open number of rows takes a tile of half the height, or a whole one.
  if (unit == 1 && !axis->extent.integer()) {
    const int64_t half = Plan::rows_of_a_remainder(size), rest = *extent % size;
    const auto count = static_cast<double>(*extent);
    return {{{static_cast<double>(size), std::floor(count / size + (rest > half ? 1 : 0)) / count},
             {static_cast<double>(half), rest > 0 && rest <= half ? 1 / count : 0}}};
  }
  const double units = std::ceil(static_cast<double>(*extent) / unit), rest = std::fmod(units, size);
  return {{{static_cast<double>(size), std::floor(units / size) / units}, {rest, rest > 0 ? 1 / units : 0}}};
}

/// How many units of an axis a tile can have.
int most_units(Expr axis, int unit, int limit) {
  return static_cast<int>(std::min<int64_t>((std::min(axis->extent->bounds.high, kMaxSize) + unit - 1) / unit, limit));
}

int most_rows(Expr axis, const Plan& plan, const Reductions& reductions, const Machine& machine) {
  bool has_fixed_distance = true, conflicts = false;
  for (const Reduction& reduction : reductions) {
    for (const Expr operand : reduction.operands) {
      const Expr stride = stride_of(operand->args[0], axis);
      has_fixed_distance = has_fixed_distance && stride && stride.integer();
      conflicts |=
          has_fixed_distance && !stride.is(0) && stride->value * bits_of(operand->type) % (8 * cost::kCacheWay) == 0;
    }
  }
  const int limit = conflicts ? cost::kMaxConflictingRows
                              : cost::most_rows(machine, has_fixed_distance, axis->extent.integer().has_value());
  return most_units(axis, 1, plan.vector_axis ? limit : cost::kMaxFoldedRows);
}

/// Tries each axis for the rows, and each size that fits the registers.
void tile_reductions(Plan& plan, const FlatNest& nest, const Reductions& reductions, const Machine& machine) {
  Exprs candidates{Expr()};
  std::ranges::remove_copy(nest.axes.rbegin(), nest.axes.rend(), std::back_inserter(candidates), plan.vector_axis);
  const int most_vectors = plan.vector_axis ? most_units(plan.vector_axis, plan.lanes, cost::in_flight(machine)) : 1;
  double best = HUGE_VAL, chains = 1;
  for (const Expr axis : candidates) {
    const TileModel model(reductions, plan.vector_axis, axis, machine);
    int row_limit = axis ? most_rows(axis, plan, reductions, machine) : 1, vector_limit = most_vectors;
    if (!model.is_plain()) {
      vector_limit = std::min(vector_limit, cost::kMaxLongSteps);
      if (axis && !usual_extent(axis)) row_limit = std::min(row_limit, cost::kMaxLongSteps);
    }
    for (int rows = 1; rows <= row_limit; ++rows) {
      for (int vectors = 1; vectors <= vector_limit && (rows * vectors == 1 || model.fits(rows, vectors)); ++vectors) {
        double cycles = 0;
        for (const TileShare down : tiles_along(axis, 1, rows)) {
          for (const TileShare across : tiles_along(plan.vector_axis, plan.lanes, vectors))
            cycles += model.cycles(down.size, across.size) * down.per_step * across.per_step;
        }
        const auto columns = plan.vector_axis ? plan.vector_axis->extent.integer() : std::nullopt;
        if (columns > vectors * plan.lanes && *columns % (vectors * plan.lanes) != 0) cycles *= cost::kRemainderMargin;
        if (axis && has_few_steps(axis)) cycles *= cost::kUnlikelyRowsMargin;
        if (cycles * cost::kTileMargin >= best) continue;
        best = cycles;
        plan.row_axis = rows > 1 ? axis : Expr();
        plan.rows = rows;
        plan.vectors = vectors;
        chains = model.chains(rows, vectors);
      }
    }
  }
  plan.ways = std::clamp(static_cast<int>(cost::in_flight(machine) / chains), 1, cost::kMaxWays);
}

void tile_map(Plan& plan, const FlatNest& nest, const Machine& machine) {
  // Fusion counts on short loops being unrolled.
  for (const Expr axis : nest.axes) {
    const int64_t extent = axis->extent.integer().value_or(0);
    const bool is_short = extent >= 1 && extent <= cost::kShortLoop && nest.stores.size() <= cost::kMaxUnrolledStores;
    if (is_short && axis != plan.vector_axis) plan.row_axis = axis, plan.rows = static_cast<int>(extent);
  }
  if (!plan.row_axis) tile_for_transposing(plan, nest);
  if (!plan.vector_axis || nest.stores.size() > cost::kMaxRepeatedStores) return;
  double operations = 0;
  visit(nest.exprs(), [&](Expr e) { return operations += cost_of(e), true; });
  const int64_t whole_vectors = plan.vector_axis->extent->bounds.high / plan.lanes;
  const auto wanted = static_cast<int>(std::min<int64_t>(cost::map_vectors(machine, operations), whole_vectors));
  plan.vectors = std::max(wanted / plan.rows, 1);
}

/// The operand that the tiles of a row share, if it is too large to stay in cache. Where the lanes run along the
/// reduction, it is any such operand.
Expr uncached_operand(const Plan& plan, const Reductions& reductions, const Machine& machine) {
  Expr largest;
  double most = 0;
  for (const Reduction& reduction : reductions) {
    for (const Expr operand : reduction.operands) {
      const Expr across = plan.vector_axis ? plan.vector_axis : plan.row_axis;
      if (!operand.uses(across) || (plan.vector_axis && operand.uses(plan.row_axis))) continue;
      double bytes = estimate(across->extent) * bits_of(operand->type) / 8;
      for (const Expr axis : reduction.axes()) bytes *= operand.uses(axis) ? estimate(axis->extent) : 1;
      if (const auto* weights = operand->buffer().as<place::Constant>())
        bytes = static_cast<double>(weights->array.bytes());
      const bool is_fixed = across->extent.integer() && reduction.axes().back()->extent.integer();
      if (bytes > std::max(most, cost::cached_operand_bytes(machine, is_fixed))) largest = operand, most = bytes;
    }
  }
  return largest;
}

void order_loops(Plan& plan, const FlatNest& nest, const Reductions& reductions, const Machine& machine) {
  plan.order = nest.axes;
  const auto move_last = [&](const auto& moves) {
    std::ranges::stable_partition(plan.order, [&](Expr axis) { return !moves(axis); });
  };
  move_last([&](Expr axis) { return axis == plan.row_axis; });
  move_last([&](Expr axis) { return axis == plan.vector_axis; });
  const Expr large = plan.row_axis ? uncached_operand(plan, reductions, machine) : Expr();
  if (large) move_last([&](Expr axis) { return !large.uses(axis); });
  plan.is_by_panels = static_cast<bool>(large);
  if (!large || !plan.vector_axis) return;
  const double elements =
      estimate(product_of(extents_of(reductions[0].axes()))) + static_cast<double>(plan.step(plan.vector_axis));
  const double rows = cost::rows_in_a_block(machine, elements * bits_of(reductions[0].expr->type) / 8);
  if (static_cast<double>(plan.row_axis->extent->bounds.high) > 2 * rows)
    plan.block = static_cast<int64_t>(rows) / plan.rows;
}

bool has_long_epilogue(const FlatNest& nest, const Reduction& reduction) {
  double operations = 0;
  visit(nest.exprs(), [&](Expr e) {
    operations += e->op == Op::load ? 1 : cost_of(e);
    return e->op != Op::reduce;
  });
  return cost::rolls_epilogue(operations, estimate(product_of(extents_of(reduction.axes()))));
}

/// One of the nest's axes, or none.
Expr pick_axis(Picker& picker, const Exprs& axes, Expr preferred) {
  const size_t i = picker.number<size_t>(std::ranges::find(axes, preferred) - axes.begin(), 0, axes.size());
  return i < axes.size() ? axes[i] : Expr();
}

/// Any tile and any order is right, so the picker may have others.
void vary(Plan& plan, const FlatNest& nest, Picker& picker) {
  if (const Expr axis = pick_axis(picker, nest.axes, plan.row_axis); axis != plan.vector_axis) plan.row_axis = axis;
  plan.rows = plan.row_axis ? picker.number(plan.rows, 1, 5) : 1;
  if (plan.vector_axis) plan.vectors = picker.number(plan.vectors, 1, 3);
  plan.ways = picker.number(plan.ways, 1, cost::kMaxWays);
  for (size_t i = 1; i < plan.order.size(); ++i) std::swap(plan.order[i], plan.order[picker.number<size_t>(i, 0, i)]);
  const auto level_of = [&](Expr axis) { return std::ranges::find(plan.order, axis); };
  const bool has_rows_inside = plan.row_axis && level_of(plan.vector_axis) < level_of(plan.row_axis);
  plan.block = has_rows_inside ? picker.number<int64_t>(plan.block, 0, 3) : 0;
}

std::string extents_text(Indices axes) {
  std::vector<std::string> texts;
  for (const Expr extent : extents_of(axes)) {
    const bool is_block = !extent->axes.empty() && extent->bounds.high < kMaxSize;
    texts.push_back(extent.integer() ? std::to_string(extent->value)
                    : is_block       ? fmt::format("up to {}", extent->bounds.high)
                                     : "?");
  }
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

}  // namespace

void tile_for_transposing(Plan& plan, const FlatNest& nest) {
  if (!plan.vector_axis) return;
  Exprs positions;
  for (const Expr e : collect(nest.exprs(), Op::load)) positions.push_back(e->args[0]);
  positions.push_back(nest.stores[0].position);
  for (const Expr position : positions) {
    const Expr axis = axis_to_transpose(position, nest, plan.vector_axis, plan.lanes);
    if (!axis) continue;
    const bool is_long_copy = nest.stores[0].value->op == Op::load && estimate(axis->extent) >= 2 * cost::kCopiedRows;
    plan.row_axis = axis;
    plan.rows = is_long_copy ? cost::kCopiedRows : cost::kTransposedRows;
    return;
  }
}

Plan plan_nest(const FlatNest& nest, const Machine& machine, Picker& picker) {
  const Vectorisation best = choose_vectorisation(nest, machine);
  Plan plan{.lanes = best.lanes, .vector_axis = pick_axis(picker, nest.axes, best.axis)};
  if (plan.vector_axis != best.axis) plan.lanes = lanes_along(plan.vector_axis, nest, machine);
  const Reductions reductions = reductions_in(nest.exprs());
  reductions.empty() ? tile_map(plan, nest, machine) : tile_reductions(plan, nest, reductions, machine);
  order_loops(plan, nest, reductions, machine);
  vary(plan, nest, picker);
  if (reductions.size() == 1 && plan.ways == 1 && plan.rows > 2 && plan.vector_axis) {
    // Rows whose stores are transposed have to be side by side.
    const bool transposes =
        axis_to_transpose(nest.stores[0].position, nest, plan.vector_axis, plan.lanes) == plan.row_axis;
    plan.rolls_epilogue = picker.decide(!transposes && has_long_epilogue(nest, reductions[0]));
  }
  return plan;
}

std::optional<Plan> plan_in_registers(const FlatNest& nest, int lanes) {
  Exprs axes = nest.axes;
  for (const Reduction& reduction : reductions_in(nest.exprs()))
    axes.insert(axes.end(), reduction.axes().begin(), reduction.axes().end());
  const int64_t extent = axes.empty() ? 0 : axes[0]->extent.integer().value_or(0);
  if (extent == 0 || lanes == 0 || extent % lanes != 0 || extent / lanes > cost::kMaxStripVectors) return {};
  const auto vectors = static_cast<int>(extent / lanes);
  if (nest.axes.empty()) return Plan{.lanes = lanes, .ways = vectors};
  if (axes.size() > 1) return {};
  return Plan{.lanes = lanes, .vector_axis = axes[0], .vectors = vectors, .order = axes};
}

std::string Plan::describe(const FlatNest& nest) const {
  std::string text = "loops " + extents_text(order);
  for (const Reduction& reduction : reductions_in(nest.exprs()))
    text += " reducing " + extents_text(reduction.axes()) + (reduction.step == Step::dot ? " by dots" : "");
  if (vector_axis) {
    text += fmt::format(", {} lanes along loop {}", lanes, std::ranges::find(order, vector_axis) - order.begin());
  } else if (lanes > 1) {
    text += fmt::format(", {} lanes along the reduction", lanes);
  }
  if (rows * vectors > 1) text += fmt::format(", tile {} x {}", rows, vector_axis ? vectors * lanes : 1);
  if (block > 0) text += fmt::format(", blocks of {} rows", block * rows);
  return ways > 1 && !collect(nest.exprs(), Op::reduce).empty() ? text + fmt::format(", {} ways", ways) : text;
}

}  // namespace clew::native
