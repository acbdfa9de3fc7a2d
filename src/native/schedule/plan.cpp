#include "native/schedule/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/rewrite.h"
#include "native/schedule/axes.h"
#include "native/schedule/border.h"

namespace clew::native {
namespace {

/// An operand larger than this is walked a panel at a time, so that the panel stays in the second-level cache.
constexpr double kCachedBytes = 128 * 1024;
/// Independent operations that keep two pipes of latency 4 busy.
constexpr int kInFlight = 8;
constexpr int kCopiedRows = 8;
/// A map with more stores than this keeps its short loops.
constexpr size_t kMaxUnrolledStores = 4;
constexpr int64_t kStreamedBytesACycle = 8;
/// Of a load that is transposed in registers, in plain loads.
constexpr double kTransposedCost = 5;

int full_lanes(const FlatNest& nest, const Target& target) {
  int bytes = 1;
  visit(nest.exprs(), [&](Expr e) {
    if (e->type == DType::float64 && e->op == Op::load) bytes = 8;
    if (!e->is_size || is_real(e->type)) bytes = std::max(bytes, std::min(bits_of(e->type) / 8, 4));
    return e->op != Op::load;
  });
  return target.vector_bytes / bytes;
}

/// Whether most loads are at positions that other such loads give, as in a walk down a tree. Scalar loads that overlap
/// then beat a chain of gathers.
bool chases_positions(const FlatNest& nest) {
  const auto is_indirect = [](Expr load) { return load->args[0]->has_reads; };
  const Exprs loads = collect(nest.exprs(), Op::load);
  return 2 * std::ranges::count_if(loads,
                                   [&](Expr load) {
                                     return is_indirect(load) &&
                                            std::ranges::any_of(collect(load->args[0], Op::load), is_indirect);
                                   }) >
         std::ssize(loads);
}

int lanes_along(Expr axis, int full) {
  const auto most = static_cast<uint64_t>(std::clamp<int64_t>(axis->extent->bounds.high, 1, full));
  return static_cast<int>(std::bit_ceil(most));
}

double vectors_along(Expr axis, int lanes) {
  const double count = estimate(axis->extent) / lanes;
  return axis->extent.integer() ? std::ceil(count) : std::max(count + 0.25, 1.0);
}

double access_cost(Expr position, Expr axis, int lanes) {
  const Expr stride = stride_of(without_clamps(position, axis), axis);
  if (stride && stride->bounds.low >= 0 && stride->bounds.high <= 1) return 1;
  const int64_t step = stride ? std::abs(stride.integer().value_or(lanes)) : lanes;
  return static_cast<double>(std::min<int64_t>(step <= kMaxShuffledStride ? step + 1 : lanes, lanes));
}

/// The axis along which the neighbours of a load lie, if its lanes lie far apart.
Expr axis_to_transpose(Expr load, const FlatNest& nest, Expr vector_axis, int lanes) {
  const Expr stride = stride_of(load->args[0], vector_axis);
  if (!stride || stride->bounds.high <= kMaxShuffledStride || lanes < kTransposedRows || nest.stores.size() > 2)
    return {};
  const auto found = std::ranges::find_if(nest.axes, [&](Expr axis) {
    return stride_of(load->args[0], axis) == Expr(1) && axis->extent->bounds.high >= kTransposedRows;
  });
  return found == nest.axes.end() ? Expr() : *found;
}

/// Whether a short loop of a map fills the gaps between the lanes of a store. Its rows are then stored as one.
bool is_woven(Expr position, const FlatNest& nest, Expr vector_axis) {
  const Expr row = nest.axes.back();
  return row->extent->bounds.high <= kMaxShuffledStride && row->extent.integer() &&
         nest.stores.size() <= kMaxUnrolledStores && stride_of(position, row) == Expr(1) &&
         stride_of(position, vector_axis) == row->extent;
}

bool is_weights(Expr operand) { return operand->buffer().kind == Buffer::Kind::constant; }

/// The cost of one step of a reduction, by how close to full speed its tiles can run.
double step_cost(Expr reduction, const Exprs& operands, Expr vector_axis) {
  if (!vector_axis) {
    // With lanes along the reduction, a product of two matrices has to load an operand for each step.
    const auto is_reused = [&](Expr x) {
      return std::ranges::any_of(reduction->axes, [&](Expr axis) { return !x.uses(axis); });
    };
    return std::ranges::all_of(operands, is_reused) ? 3 : 1;
  }
  // Vectors of data, unlike packed weights, are often unaligned or need a copy.
  const bool has_weight_vectors =
      std::ranges::any_of(operands, [&](Expr x) { return is_weights(x) && x.uses(vector_axis); });
  return !has_weight_vectors && std::ranges::any_of(operands, is_weights) ? 2 : 1;
}

/// Each node counts once for each value of the axes that it depends on, as if all reuse were had.
double cost_with(const FlatNest& nest, const Exprs& along, int full) {
  const auto vector_axis = [&](Expr e) {
    const auto found = std::ranges::find_if(along, [&](Expr axis) { return e.uses(axis); });
    return found == along.end() ? Expr() : *found;
  };
  const auto count = [&](const auto& axes) {
    double product = 1;
    for (const Expr axis : axes) {
      const bool is_vector = std::ranges::find(along, axis) != along.end();
      product *= is_vector ? vectors_along(axis, lanes_along(axis, full)) : estimate(axis->extent);
    }
    return product;
  };
  const bool is_map = collect(nest.exprs(), Op::reduce).empty();
  std::unordered_set<Expr> packable;
  double total = 0;
  visit(nest.exprs(), [&](Expr e) {
    double cost = cost_of(e);
    const Expr axis = vector_axis(e);
    if (e->op == Op::reduce) {
      const Exprs operands = loads_in(e);
      total += count(e->args[0]->axes) * step_cost(e, operands, axis);
      const Expr last = e->args.back();
      cost = std::ranges::find(along, last) == along.end() ? 0 : 2 * std::log2(lanes_along(last, full));
      for (const Expr operand : operands) {
        if (is_weights(operand) && axis && !operand->args[0]->has_reads) packable.insert(operand);
      }
    } else if (e->op == Op::load) {
      cost = axis && !packable.contains(e) ? access_cost(e->args[0], axis, lanes_along(axis, full)) : 1;
      if (cost > kTransposedCost && is_map && axis_to_transpose(e, nest, axis, lanes_along(axis, full)))
        cost = kTransposedCost;
    }
    total += cost * count(e->axes);
    return !e->is_size;
  });
  for (const Store& store : nest.stores) {
    const Expr axis = vector_axis(store.position);
    const bool is_scattered = axis && stride_of(store.position, axis) != Expr(1);
    const bool is_shuffled = is_scattered && is_map && is_woven(store.position, nest, axis);
    total += count(nest.axes) * (is_shuffled ? kTransposedCost : is_scattered ? 1.5 * lanes_along(axis, full) : 1);
  }
  return total;
}

/// The nodes in a nest's innermost loops, counted by which sides of a tile they depend on.
class TileModel {
 public:
  TileModel(const Exprs& reductions, Expr vector_axis, Expr row_axis) {
    const auto side = [&](Expr e) {
      return (vector_axis && e.uses(vector_axis) ? 1 : 0) + (row_axis && e.uses(row_axis) ? 2 : 0);
    };
    for (const Expr reduction : reductions) {
      const Expr body = reduction->args[0];
      accumulators_[side(reduction)] += 1;
      // A product is fused with its sum.
      const bool is_product = body->op == Op::mul || body->op == Op::dot_bytes;
      operations_[side(body)] += reduction->combiner() == Op::add && is_product ? 0 : 1;
      visit({&body, 1}, [&](Expr e) {
        const bool varies = std::ranges::any_of(reduction->reduced_axes(), [&](Expr axis) { return e.uses(axis); });
        if (varies) (e->op == Op::load ? loads_ : operations_)[side(e)] += e->op == Op::load ? 1 : cost_of(e);
        return varies && e->op != Op::load;
      });
    }
  }

  /// The cycles of one step of the reductions.
  double cycles(double rows, double vectors) const {
    const double loads = total(loads_, rows, vectors), streamed = vectors * (loads_[1] + rows * loads_[3]);
    return std::max({total(operations_, rows, vectors) / 2, loads / 2, 2.5 * streamed, 4.0}) + 0.5 + 0.05 * loads;
  }
  double operations(double rows, double vectors) const { return total(operations_, rows, vectors); }
  double accumulators(double rows, double vectors) const { return total(accumulators_, rows, vectors); }
  bool fits(double rows, double vectors, int registers) const {
    const bool is_plain = total(operations_, 1, 1) <= 2 * total(accumulators_, 1, 1);
    if (!is_plain) return accumulators(rows, vectors) <= registers / 4.0;
    return accumulators(rows, vectors) + (rows > 1 ? vectors * loads_[1] : 0) + 2 <= registers;
  }

 private:
  using Counts = std::array<double, 4>;
  static double total(const Counts& c, double rows, double vectors) {
    return c[0] + c[1] * vectors + c[2] * rows + c[3] * rows * vectors;
  }
  Counts loads_{}, operations_{}, accumulators_{};
};

/// The tiles that cover `count` steps, as pairs of a size and how many there are of it for each step.
std::array<std::pair<double, double>, 2> cover(Expr axis, int unit, int size) {
  if (!axis) return {{{1, 1}, {1, 0}}};
  const auto extent = axis->extent.integer();
  // An unknown extent is taken to be long, and likelier to be a multiple of a power of two.
  if (!extent)
    return {{{size, 1.0 / size},
             {1, std::has_single_bit(static_cast<unsigned>(size)) ? 0
                 : unit > 1                                       ? 0.05
                                                                  : 0.002 * size}}};
  const int64_t count = (*extent + unit - 1) / unit, whole = count / size, rest = count % size;
  const auto share = [&](int64_t tiles) { return static_cast<double>(tiles) / static_cast<double>(count); };
  return {{{size, share(whole)}, {rest, share(rest > 0 ? 1 : 0)}}};
}

/// Rows at run-time distances each take an address register.
int max_rows(const Exprs& reductions, Expr axis) {
  for (const Expr reduction : reductions) {
    for (const Expr e : loads_in(reduction)) {
      const Expr stride = stride_of(e->args[0], axis);
      if (!stride || !stride.integer()) return 8;
    }
  }
  return axis->extent.integer() ? 14 : 12;
}

void choose_tile(Plan& plan, const FlatNest& nest, const Exprs& reductions, const Target& target) {
  const auto most = [](Expr axis, int unit, int limit) {
    return axis ? static_cast<int>(
                      std::min<int64_t>((std::min(axis->extent->bounds.high, kMaxSize) + unit - 1) / unit, limit))
                : 1;
  };
  Exprs candidates{Expr()};
  std::ranges::remove_copy(nest.axes.rbegin(), nest.axes.rend(), std::back_inserter(candidates), plan.vector_axis);
  double best = HUGE_VAL, busy = 1;
  for (const Expr axis : candidates) {
    const TileModel model(reductions, plan.vector_axis, axis);
    const int row_limit = axis ? most(axis, 1, plan.vector_axis ? max_rows(reductions, axis) : 4) : 1;
    for (int rows = 1; rows <= row_limit; ++rows) {
      for (int vectors = 1; vectors <= most(plan.vector_axis, plan.lanes, kInFlight); ++vectors) {
        if (rows * vectors > 1 && !model.fits(rows, vectors, target.vector_registers)) break;
        double cycles = 0;
        for (const auto& [r, row_share] : cover(axis, 1, rows)) {
          for (const auto& [v, vector_share] : cover(plan.vector_axis, plan.lanes, vectors)) {
            cycles += model.cycles(r, v) * row_share * vector_share;
          }
        }
        if (cycles >= 0.99 * best) continue;
        best = cycles;
        plan.row_axis = rows > 1 ? axis : Expr();
        plan.rows = rows;
        plan.vectors = vectors;
        busy = std::max(model.accumulators(rows, vectors), model.operations(rows, vectors) / 2);
      }
    }
  }
  plan.ways = std::clamp(static_cast<int>(kInFlight / busy), 1, 4);
}

void order_loops(Plan& plan, const FlatNest& nest, const Exprs& reductions) {
  plan.order = nest.axes;
  const auto move_last = [&](const auto& moves) {
    std::ranges::stable_partition(plan.order, [&](Expr axis) { return !moves(axis); });
  };
  move_last([&](Expr axis) { return axis == plan.row_axis; });
  move_last([&](Expr axis) { return axis == plan.vector_axis; });
  if (!plan.vector_axis || !plan.row_axis) return;
  for (const Expr reduction : reductions) {
    for (const Expr e : loads_in(reduction)) {
      double bytes = estimate(plan.vector_axis->extent) * bits_of(e->type) / 8;
      for (const Expr axis : reduction->reduced_axes()) bytes *= e.uses(axis) ? estimate(axis->extent) : 1;
      if (is_weights(e)) bytes = static_cast<double>(e->buffer().constant.bytes());
      const bool is_known = plan.vector_axis->extent.integer() && reduction->args.back()->extent.integer();
      if (!e.uses(plan.vector_axis) || e.uses(plan.row_axis) || bytes <= (is_known ? kCachedBytes : kCachedBytes / 4))
        continue;
      move_last([&](Expr axis) { return !e.uses(axis); });
      plan.is_by_panels = true;
      return;
    }
  }
}

std::string extent_text(Expr axis) { return axis->extent.integer() ? std::to_string(axis->extent->value) : "?"; }

std::string extents_text(Indices axes) {
  std::vector<std::string> texts(axes.size());
  std::ranges::transform(axes, texts.begin(), extent_text);
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

}  // namespace

Vectorisation choose_vectorisation(const FlatNest& nest, const Target& target) {
  if (chases_positions(nest)) return {{}, 1, cost_with(nest, {}, 1)};
  const int full = full_lanes(nest, target);
  Exprs innermost;
  for (const Expr reduction : collect(nest.exprs(), Op::reduce)) innermost.push_back(reduction->args.back());
  Vectorisation best{{}, innermost.empty() ? 1 : full, cost_with(nest, innermost, full)};
  for (const Expr axis : nest.axes) {
    const double cost = cost_with(nest, {axis}, full);
    if (cost <= best.cost && lanes_along(axis, full) > 1) best = {axis, lanes_along(axis, full), cost};
  }
  best.is_scattered = best.axis && stride_of(nest.stores[0].position, best.axis) != Expr(1);
  return best;
}

void tile_for_transposing(Plan& plan, const FlatNest& nest) {
  if (!plan.vector_axis) return;
  for (const Expr e : collect(nest.exprs(), Op::load)) {
    const Expr axis = axis_to_transpose(e, nest, plan.vector_axis, plan.lanes);
    if (!axis) continue;
    plan.row_axis = axis;
    // More rows use more of each cache line at once, but only a plain copy is short enough to repeat so often.
    plan.rows = nest.stores[0].value == e && estimate(axis->extent) >= 16 ? kCopiedRows : kTransposedRows;
    return;
  }
}

Plan plan_nest(const FlatNest& nest, const Target& target) {
  const Vectorisation vectorisation = choose_vectorisation(nest, target);
  Plan plan{.lanes = vectorisation.lanes, .vector_axis = vectorisation.axis};
  const Exprs reductions = collect(nest.exprs(), Op::reduce);
  if (!reductions.empty()) {
    choose_tile(plan, nest, reductions, target);
  } else {
    double cost = 0;
    visit(nest.exprs(), [&](Expr e) { return cost += cost_of(e), true; });
    // A long formula is a chain of dependent steps, which several vectors can take side by side.
    const int64_t vectors = plan.vector_axis ? plan.vector_axis->extent->bounds.high / plan.lanes : 1;
    if (cost >= 16 && nest.stores.size() <= 2)
      plan.vectors = static_cast<int>(std::clamp<int64_t>(vectors, 1, cost > 200 ? 1 : target.vector_registers / 8));
    // Fusion counts on short loops being unrolled.
    for (const Expr axis : nest.axes) {
      const int64_t extent = axis->extent.integer().value_or(5);
      if (axis != plan.vector_axis && extent >= 1 && extent <= 4 && nest.stores.size() <= kMaxUnrolledStores)
        plan.row_axis = axis, plan.rows = static_cast<int>(extent);
    }
    if (!plan.row_axis) tile_for_transposing(plan, nest);
    plan.vectors = std::max(plan.vectors / plan.rows, 1);
  }
  order_loops(plan, nest, reductions);
  return plan;
}

Expr work_of(const FlatNest& nest, const Plan& plan) {
  const auto cost = [](Indices roots) {
    double sum = 1;
    visit(roots, [&](Expr e) {
      sum += e->op == Op::load ? 1 : cost_of(e);
      return e->op != Op::reduce;
    });
    return static_cast<int64_t>(sum);
  };
  // Counted in units of one lane of one operation, of which two vectors' worth run in a cycle.
  Expr each = cost(nest.exprs()) + 2 * nest.stores.size();
  for (const Expr reduction : collect(nest.exprs(), Op::reduce)) {
    const int64_t step = plan.rows > 1 ? std::max<int64_t>(cost(reduction->operands().first(1)) - 3, 1)
                                       : cost(reduction->operands().first(1));
    each = each + product_of(extents_of(reduction->reduced_axes())) * step;
  }
  int64_t streamed = 0;
  for (const auto& [weights, panel] : plan.streamed) streamed += static_cast<int64_t>(weights->constant.bytes());
  return max(ceil_div(product_of(extents_of(nest.axes)) * each, 2 * plan.lanes), streamed / kStreamedBytesACycle);
}

std::string Plan::describe(const FlatNest& nest) const {
  std::string text = "loops " + extents_text(order);
  for (const Expr reduction : collect(nest.exprs(), Op::reduce))
    text += " reducing " + extents_text(reduction->reduced_axes());
  if (vector_axis) {
    text += fmt::format(", {} lanes along loop {}", lanes, std::ranges::find(order, vector_axis) - order.begin());
  } else if (lanes > 1) {
    text += fmt::format(", {} lanes along the reduction", lanes);
  }
  if (rows * vectors > 1) text += fmt::format(", tile {} x {}", rows, vector_axis ? vectors * lanes : 1);
  return text;
}

}  // namespace clew::native
