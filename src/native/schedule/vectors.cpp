#include "native/schedule/vectors.h"

#include <bit>
#include <cmath>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/reduction.h"
#include "native/machine/costs.h"
#include "native/schedule/axes.h"

namespace clew::native {
namespace {

/// By the widest element, though integers of 64 bits are rare enough to take two vectors.
int full_lanes(const FlatNest& nest, const Machine& machine) {
  int bytes = 1;
  visit(nest.exprs(), [&](Expr e) {
    if (e->type == DType::float64 && e->op == Op::load) bytes = 8;
    if (!e->is_size || is_real(e->type)) bytes = std::max(bytes, std::min(bits_of(e->type) / 8, 4));
    return e->op != Op::load || e->args[0]->has_reads;
  });
  return machine.vector_bytes / bytes;
}

int fitted_lanes(Expr axis, int full) {
  const auto most = static_cast<uint64_t>(std::clamp<int64_t>(axis->extent->bounds.high, 1, full));
  return static_cast<int>(std::bit_ceil(most));
}

/// The operations of a nest with lanes along some axes. Each node counts once for each value of the axes that it
/// depends on, as if all reuse were had.
class NestCost {
 public:
  NestCost(const FlatNest& nest, Exprs along, int full)
      : nest_(nest), along_(std::move(along)), full_(full), is_map_(collect(nest.exprs(), Op::reduce).empty()) {}

  double total() {
    double sum = 0;
    visit(nest_.exprs(), [&](Expr e) {
      const double each = e->op == Op::load ? load(e) : cost_of(e);
      sum += e->op == Op::reduce ? reduction(Reduction(e)) : each * trips(e->axes);
      return !e->is_size;
    });
    for (const Store& each : nest_.stores) sum += store(each) * trips(nest_.axes);
    return sum;
  }

 private:
  Expr vector_axis(Expr e) const {
    const auto found = std::ranges::find_if(along_, [&](Expr axis) { return e.uses(axis); });
    return found == along_.end() ? Expr() : *found;
  }
  int lanes(Expr axis) const { return std::ranges::count(along_, axis) > 0 ? fitted_lanes(axis, full_) : 1; }

  double trips(const auto& axes) const {
    double product = 1;
    for (const Expr axis : axes) {
      const double count = estimate(axis->extent) / lanes(axis);
      const bool has_open_tail = !axis->extent.integer() && std::ranges::count(along_, axis) > 0;
      product *= has_open_tail ? std::max(count + cost::kOpenTail, 1.0) : lanes(axis) > 1 ? std::ceil(count) : count;
    }
    return product;
  }

  double reduction(const Reduction& r) {
    const Expr axis = vector_axis(r.expr);
    const auto has_vectors = [&](Expr x) { return is_weights(x) && x.uses(axis); };
    // Weights that a loop chooses among cannot be packed ahead.
    const auto is_fixed = [](Expr position) { return !position->has_reads && collect(position, Op::symbol).empty(); };
    double step = 1;
    if (!axis && r.reuses_all()) step = cost::kStepWithoutTile;
    if (axis && std::ranges::any_of(r.operands, is_weights) && std::ranges::none_of(r.operands, has_vectors))
      step = cost::kStepOnUnpackedVectors;
    for (const Expr operand : r.operands) {
      if (axis && is_weights(operand) && is_fixed(operand->args[0])) packable_.insert(operand);
    }
    return step * trips(r.term()->axes) + cost::kLaneFold * std::log2(lanes(r.axes().back())) * trips(r.expr->axes);
  }

  double load(Expr e) const {
    const Expr axis = vector_axis(e);
    if (!axis || packable_.contains(e)) return 1;
    if (e->args[0]->has_reads && table_bytes(e->buffer()) > 0) return cost::kTransposedAccess;
    const Expr interior = unclamper(axis, [](Expr /*margin*/) { return true; })(e->args[0]);
    const Expr stride = stride_of(interior, axis);
    if (stride && stride->bounds.low >= 0 && stride->bounds.high <= 1) return 1;
    const int64_t count = lanes(axis), step = stride ? std::abs(stride.integer().value_or(count)) : count;
    const auto plain = static_cast<double>(step <= cost::kMaxShuffledStride ? std::min(step + 1, count) : count);
    const bool transposes = is_map_ && axis_to_transpose(e->args[0], nest_, axis, lanes(axis));
    return transposes ? std::min(plain, cost::kTransposedAccess) : plain;
  }

  double store(const Store& store) const {
    const Expr position = store.position, axis = vector_axis(position);
    if (!axis || stride_of(position, axis) == Expr(1)) return 1;
    // A short inner loop may fill the gaps between the lanes. It is unrolled, and its rows are stored as one.
    const Expr row = nest_.axes.back();
    const bool is_unrolled = is_map_ && nest_.stores.size() <= cost::kMaxUnrolledStores &&
                             row->extent.integer().value_or(kMaxSize) <= cost::kMaxShuffledStride;
    const bool is_interleaved = stride_of(position, row) == Expr(1) && stride_of(position, axis) == row->extent;
    if (is_unrolled && is_interleaved) return cost::kTransposedAccess;
    const Expr stride = stride_of(position, axis);
    const bool conflicts =
        stride && !stride.is(0) && floor_mod(stride * bits_of(store.buffer->type), 8 * cost::kCacheWay).is(0);
    return (conflicts ? cost::kConflictingLane : cost::kScatteredLane) * lanes(axis);
  }

  const FlatNest& nest_;
  Exprs along_;
  int full_;
  bool is_map_;
  std::unordered_set<Expr> packable_;
};

}  // namespace

int lanes_along(Expr axis, const FlatNest& nest, const Machine& machine) {
  const int full = full_lanes(nest, machine);
  return axis ? fitted_lanes(axis, full) : collect(nest.exprs(), Op::reduce).empty() ? 1 : full;
}

Expr axis_to_transpose(Expr position, const FlatNest& nest, Expr vector_axis, int lanes) {
  const Expr stride = stride_of(position, vector_axis);
  const bool lie_apart = stride && stride->bounds.high > cost::kMaxShuffledStride && lanes >= cost::kTransposedRows;
  if (!lie_apart || nest.stores.size() > cost::kMaxRepeatedStores) return {};
  const auto found = std::ranges::find_if(nest.axes, [&](Expr axis) {
    return stride_of(position, axis) == Expr(1) && axis->extent->bounds.high >= cost::kTransposedRows;
  });
  return found == nest.axes.end() ? Expr() : *found;
}

Vectorisation choose_vectorisation(const FlatNest& nest, const Machine& machine) {
  const int full = full_lanes(nest, machine);
  Exprs innermost;
  for (const Expr reduction : collect(nest.exprs(), Op::reduce)) innermost.push_back(reduction->args.back());
  Vectorisation best{{}, innermost.empty() ? 1 : full, NestCost(nest, innermost, full).total()};
  for (const Expr axis : nest.axes) {
    const double cost = NestCost(nest, {axis}, full).total();
    if (cost <= best.cost && fitted_lanes(axis, full) > 1) best = {axis, fitted_lanes(axis, full), cost};
  }
  return best;
}

}  // namespace clew::native
