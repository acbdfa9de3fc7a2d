#include "native/loops/tiling.h"

#include <algorithm>
#include <bit>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/loops/border.h"
#include "native/machine/costs.h"

namespace clew::native {
namespace {

/// Keeps the lanes past the end of an axis from touching memory.
Expr masked(Expr value, Expr mask) {
  if (!mask) return value;
  return Rewriter([&](Expr e, Rewriter& self) -> Expr {
    if (!e->has_reads || e->lanes == 1) return e;
    return e->op == Op::load ? load(e->type, e->buffer(), self(e->args[0]), mask) : Expr();
  })(value);
}

/// Empty if every lane is within the extent.
Expr mask_from(Expr first, Expr extent, int lanes) {
  const Expr mask = lane(lanes) < extent - first;
  return lanes == 1 || mask.is(1) ? Expr() : mask;
}

/// Rewrites a reduction to take `ways` vectors of its last axis in a step. All the tile's copies get the same new axes,
/// so that they can share loops.
Expr in_vectors(Expr reduction, int lanes, int ways) {
  const Expr body = reduction->args[0], last = reduction->args.back(), extent = last->extent;
  const Op combiner = reduction->combiner();
  const int64_t most = std::clamp<int64_t>(extent->bounds.high, 1, 1024);
  lanes = std::min(lanes, static_cast<int>(std::bit_ceil(static_cast<uint64_t>(most))));
  ways = static_cast<int>(std::clamp<int64_t>(most / lanes / (lanes == 1 ? 4 : 1), 1, ways));
  if (lanes * ways == 1 || !body.uses(last)) return reduction;

  Exprs axes(reduction->args.begin() + 1, reduction->args.end());
  const Expr steps = floor_div(extent, lanes * ways), done = steps * lanes * ways;
  Exprs parts;
  axes.back() = new_axis(steps);
  for (int way = 0; way < ways && !steps.is(0); ++way) {
    parts.push_back(reduce(combiner, substitute(body, last, (axes.back() * ways + way) * lanes + lane(lanes)), axes));
  }
  if (done != extent) {
    axes.back() = new_axis(min(ceil_div(extent - done, lanes), ways));
    const Expr first = done + axes.back() * lanes, mask = mask_from(first, extent, lanes);
    const Expr value = masked(substitute(body, last, first + lane(lanes)), mask);
    parts.push_back(reduce(combiner, mask ? select(mask, value, identity_of(combiner, body->type)) : value, axes));
  }
  for (size_t i = 0; i + 1 < parts.size(); i += 2) parts.push_back(apply(combiner, parts[i], parts[i + 1]));
  return lanes > 1 ? reduce_lanes(combiner, parts.back(), lanes) : parts.back();
}

class Tiler {
 public:
  Tiler(const PlannedNest& planned, const Machine& machine, const Share& share)
      : nest_(planned.nest),
        plan_(planned.plan),
        weights_(planned.weights),
        upcoming_(planned.upcoming),
        sums_(planned.sums),
        cache_line_(machine.cache_line),
        is_map_(collect(nest_.exprs(), Op::reduce).empty()) {
    for (const Expr axis : plan_.order) ranges_.push_back(share(ceil_div(axis->extent, plan_.step(axis))));
    Rewriter vectorise([&](Expr e, Rewriter& /*self*/) -> Expr {
      if (e->op != Op::reduce) return e->has_reduce ? Expr() : e;
      return in_vectors(e, plan_.vector_axis ? 1 : plan_.lanes, plan_.ways);
    });
    nest_.rewrite([&](Expr e) { return vectorise(e); });
  }

  Loops loops(size_t level) {
    if (level == plan_.order.size()) return tile();
    if (plan_.block == 0 || plan_.order[level] != plan_.vector_axis) return loops_over_axis(level);
    auto& rows = ranges_[level_of(plan_.row_axis)];
    const auto [begin, end] = rows;
    const Expr block = new_axis(kMaxSize);
    rows = {max(begin, block * plan_.block), min(end, (block + 1) * plan_.block)};
    Loops body = loops_over_axis(level);
    rows = {begin, end};
    return {For{block, floor_div(begin, plan_.block), ceil_div(end, plan_.block), std::move(body)}};
  }

 private:
  Loops loops_over_axis(size_t level) {
    const Expr axis = plan_.order[level], extent = axis->extent;
    const auto [begin, end] = ranges_[level];
    const int64_t step = plan_.step(axis), unit = axis == plan_.vector_axis ? plan_.lanes : 1;
    const Expr whole = floor_div(extent, step), rest = extent - whole * step;
    Loops block;
    if (axis == plan_.row_axis && step >= 4 && !rest.integer()) return rows_of_unknown_count(level);
    add_loop(block, level, whole, begin, min(end, whole), step, false);
    if (rest.is(0)) return block;
    if (rest.integer()) {
      cursors_.push_back({whole * step, ceil_div(rest, unit)->value, true});
      add_if(block, end > whole, loops(level + 1));
      cursors_.pop_back();
    } else {
      const Expr units = ceil_div(extent, unit);
      add_loop(block, level, units, max(begin, whole) * (step / unit), min(end * (step / unit), units), unit, true);
    }
    return block;
  }

  /// Where the tile starts along an axis, and how many rows or vectors it has there.
  struct Cursor {
    Expr first;
    int64_t count;
    bool may_overrun;
    bool repeats_the_last = false;
  };

  /// A large remainder is done as one more whole tile, moved back to fit, and a small one by lower tiles whose last
  /// rows may be the same. The rows done twice get the same values.
  Loops rows_of_unknown_count(size_t level) {
    const Expr extent = plan_.row_axis->extent;
    const auto [begin, end] = ranges_[level];
    const int64_t step = plan_.rows, lower = is_map_ ? 1 : Plan::rows_of_a_remainder(plan_.rows);
    const Expr whole = select(extent < step, 0, floor_div(extent + step - std::max<int64_t>(lower, 2) - 1, step));
    const Expr counter = new_axis(kMaxSize), rest = new_axis(kMaxSize), first = max(begin, whole) * step;
    cursors_.push_back({min(counter * step, extent - step), step, false});
    Loops block{For{counter, begin, min(end, whole), loops(level + 1)}};
    cursors_.back() = {first + rest * lower, lower, false, lower > 1};
    block.emplace_back(For{rest, 0, ceil_div(min(end * step, extent) - first, lower), loops(level + 1)});
    cursors_.pop_back();
    return block;
  }

  static void add_if(Loops& block, Expr condition, Loops body) {
    if (condition.is(1)) {
      std::ranges::move(body, std::back_inserter(block));
    } else {
      block.emplace_back(When{condition, std::move(body), {}});
    }
  }

  void add_loop(Loops& block, size_t level, Expr limit, Expr begin, Expr end, int64_t step, bool may_overrun) {
    if (limit.is(0)) return;
    const Expr counter = new_axis(limit);
    cursors_.push_back(
        {counter * step, step / (plan_.order[level] == plan_.vector_axis ? plan_.lanes : 1), may_overrun});
    if (counter->op == Op::axis) {
      block.emplace_back(For{counter, begin, end, loops(level + 1)});
    } else {
      add_if(block, begin < end, loops(level + 1));
    }
    cursors_.pop_back();
  }

  size_t level_of(Expr axis) const { return std::ranges::find(plan_.order, axis) - plan_.order.begin(); }
  int64_t count_along(Expr axis) const { return axis ? cursors_[level_of(axis)].count : 1; }

  /// Gives `visitor` what places the nest's formulas at each vector of a row of the tile, and that vector's mask.
  void for_each_vector(Expr row, const std::function<void(Rewriter& place, Expr mask, int64_t vector)>& visitor) const {
    Exprs at;
    for (const Cursor& cursor : cursors_) at.push_back(cursor.first);
    if (plan_.row_axis) at[level_of(plan_.row_axis)] = row;
    for (int64_t vector = 0; vector < count_along(plan_.vector_axis); ++vector) {
      Expr mask;
      if (plan_.vector_axis) {
        const Cursor& cursor = cursors_[level_of(plan_.vector_axis)];
        const Expr first = cursor.first + vector * plan_.lanes;
        at[level_of(plan_.vector_axis)] = first + lane(plan_.lanes);
        if (cursor.may_overrun) mask = mask_from(first, plan_.vector_axis->extent, plan_.lanes);
      }
      Rewriter place = substitution(plan_.order, at);
      visitor(place, mask, vector);
    }
  }

  Expr place_of_sum(Expr row, int64_t vector) const {
    return row * plan_.step(plan_.vector_axis) + vector * plan_.lanes + lane(plan_.lanes);
  }

  Loops tile() {
    const Cursor rows = plan_.row_axis ? cursors_[level_of(plan_.row_axis)] : Cursor{0, 1, false};
    const Expr sum = sums_ ? collect(nest_.exprs(), Op::reduce)[0] : Expr();
    Stores tile;
    for (int64_t i = 0; i < rows.count; ++i) {
      const Expr row =
          rows.repeats_the_last && i > 0 ? min(rows.first + i, plan_.row_axis->extent - 1) : rows.first + i;
      for_each_vector(row, [&](Rewriter& place, Expr mask, int64_t vector) {
        if (sums_) return tile.stores.push_back({sums_, place_of_sum(i, vector), masked(place(sum), mask)});
        for (const Store& store : nest_.stores)
          tile.stores.push_back({store.buffer, place(store.position), masked(place(store.value), mask), mask});
      });
    }
    for (const PackedWeights& packed : weights_) {
      if (packed.is_streamed) add_prefetches(tile, packed);
    }
    Loops loops = fetch_upcoming();
    loops.push_back(split_border(std::move(tile)));
    if (sums_) add_epilogue(loops, rows, sum);
    return loops;
  }

  void add_epilogue(Loops& loops, const Cursor& rows, Expr sum) const {
    const Expr i = new_axis(rows.count);
    Stores row;
    for_each_vector(rows.first + i, [&](Rewriter& place, Expr mask, int64_t vector) {
      Rewriter with_sum([&](Expr e, Rewriter& /*self*/) {
        return e == sum ? load(*sums_, place_of_sum(i, vector)) : e->has_reduce ? Expr() : e;
      });
      for (const Store& store : nest_.stores)
        row.stores.push_back({store.buffer, place(store.position), masked(place(with_sum(store.value)), mask), mask});
    });
    const Expr count = rows.repeats_the_last ? min(plan_.row_axis->extent - rows.first, rows.count) : rows.count;
    Loop body = split_border(std::move(row));
    loops.push_back(i.is(0) ? std::move(body) : For{i, 0, count, {std::move(body)}});
  }

  /// How many tiles there are inside a loop, and which of them this is.
  std::pair<Expr, Expr> tiles_from(size_t first_level) const {
    Expr tiles = 1, this_tile = 0;
    for (size_t level = first_level; level < cursors_.size(); ++level) {
      const int64_t step = plan_.step(plan_.order[level]);
      Expr count = ceil_div(plan_.order[level]->extent, step), index = floor_div(cursors_[level].first, step);
      if (plan_.block > 0 && plan_.order[level] == plan_.row_axis)
        count = min(count, plan_.block), index = floor_mod(index, plan_.block);
      tiles = tiles * count;
      this_tile = this_tile * count + index;
    }
    return {tiles, this_tile};
  }

  /// Each tile asks for its share of the lines.
  Loops fetch_upcoming() const {
    Loops loops;
    const auto [tiles, this_tile] = tiles_from(0);
    for (const auto& [first, count] : upcoming_) {
      const int64_t line = cache_line_ * 8 / bits_of(first->type);
      const Expr share = ceil_div(ceil_div(count, line), tiles), i = new_axis(kMaxSize);
      loops.emplace_back(
          For{i, 0, share, {Stores{{}, {load(first->buffer(), first->args[0] + (this_tile * share + i) * line)}}}});
    }
    return loops;
  }

  /// The tiles that use one panel of weights fetch the next between them, so that memory and arithmetic overlap.
  void add_prefetches(Stores& tile, const PackedWeights& packed) const {
    const auto [tiles, this_tile] = tiles_from(level_of(plan_.vector_axis) + 1);
    Buffer& weights = *packed.buffer;
    const int64_t line = cache_line_ * 8 / bits_of(weights.type);
    if (tiles.is(1)) return fetch_ahead(tile, weights, line);

    // A step reads `width` weights, so each tile fetches its share of as many: several lines, or a part of one.
    const int64_t width = packed.panels.width, steps = product_of(extents_of(packed.panels.steps))->value;
    const int64_t lines = tiles.integer() ? ceil_div(width, tiles * line)->value : 1;
    const Expr share = min(ceil_div(width, tiles), lines * line);
    std::optional<int64_t> last;
    for (const Reduction& reduction : reductions_in({&tile.stores[0].value, 1})) {
      for (const Expr operand : reduction.operands) {
        if (&operand->buffer() != &weights) continue;
        const Expr position = operand->args[0] - lane(plan_.lanes);
        if (last && constant_term(position) < *last + width) continue;
        last = constant_term(position);
        Expr within_panel = 0;
        for (const Expr axis : reduction.axes()) within_panel = within_panel + stride_of(position, axis) * axis;
        const Expr next_panel = position - within_panel + steps * width;
        const Expr fetched_before = (this_tile * steps + floor_div(within_panel, width)) * share;
        for (int64_t i = 0; i < lines; ++i)
          tile.prefetches.push_back(load(weights, next_panel + fetched_before + i * line));
      }
    }
  }

  /// Weights that are read once are fetched a little ahead of each line that the tile reads.
  void fetch_ahead(Stores& tile, Buffer& weights, int64_t line) const {
    for (const Expr operand : collect(tile.values(), Op::load)) {
      if (&operand->buffer() != &weights) continue;
      const Expr position = operand->args[0] - lane(plan_.lanes);
      const Expr ahead = load(weights, position - constant_term(position) % line + cost::kPrefetchLines * line);
      if (std::ranges::find(tile.prefetches, ahead) == tile.prefetches.end()) tile.prefetches.push_back(ahead);
    }
  }

  FlatNest nest_;
  const Plan& plan_;
  std::span<const PackedWeights> weights_;
  std::span<const std::pair<Expr, int64_t>> upcoming_;
  Buffer* sums_;
  int64_t cache_line_;
  bool is_map_;
  std::vector<std::pair<Expr, Expr>> ranges_;
  std::vector<Cursor> cursors_;
};

}  // namespace

Loops tile_nest(const PlannedNest& planned, const Machine& machine, const Share& share) {
  return Tiler(planned, machine, share).loops(0);
}

}  // namespace clew::native
