#include "native/kernel/bounds.h"

#include <algorithm>
#include <cmath>

#include "native/kernel/index.h"

namespace clew::native {
namespace {

constexpr Interval kAny;

// Long double holds every int64 exactly on the hosts that Clew runs on, and has infinities.
using Wide = long double;

Wide widen(int64_t bound) {
  if (bound == kAny.low) return -std::numeric_limits<Wide>::infinity();
  return bound == kAny.high ? std::numeric_limits<Wide>::infinity() : static_cast<Wide>(bound);
}

int64_t narrow(Wide bound) { return static_cast<int64_t>(std::clamp<Wide>(bound, kAny.low, kAny.high)); }

Interval plus(Interval a, Interval b) {
  return {a.low == kAny.low || b.low == kAny.low ? kAny.low : narrow(static_cast<Wide>(a.low) + b.low),
          a.high == kAny.high || b.high == kAny.high ? kAny.high : narrow(static_cast<Wide>(a.high) + b.high)};
}

Interval times(Interval a, Interval b) {
  const auto corner = [](int64_t x, int64_t y) { return x == 0 || y == 0 ? 0 : widen(x) * widen(y); };
  const auto [low, high] =
      std::minmax({corner(a.low, b.low), corner(a.low, b.high), corner(a.high, b.low), corner(a.high, b.high)});
  return {narrow(low), narrow(high)};
}

Interval quotient_bounds(Interval a, Interval divisor) {
  const Wide least = std::max<int64_t>(divisor.low, 1), most = std::max<int64_t>(divisor.high, 1);
  return {narrow(std::floor(widen(a.low) / (a.low < 0 ? least : most))),
          narrow(std::floor(widen(a.high) / (a.high < 0 ? most : least)))};
}

/// Whether a subtraction of this cannot overflow in its constant term.
bool has_modest_constant(Expr e) {
  return (e->op != Op::sum && e->op != Op::constant) || (e->value > -kMaxSize && e->value < kMaxSize);
}

/// Puts each counter at the end of its range that makes the sum largest, so that symbolic extents can cancel.
Expr at_largest(Expr e) {
  Expr largest = constant_term(e);
  for (const auto& [term, weight] : terms_of(e)) {
    const Exprs factors = factors_of(term);
    const bool is_monotonic = std::ranges::all_of(factors, [](Expr factor) { return factor->bounds.low >= 0; });
    Expr product = weight;
    for (const Expr factor : factors) {
      const bool is_counter = is_monotonic && factor->extent;
      product = product * (!is_counter ? factor : weight > 0 ? factor->extent - 1 : Expr(0));
    }
    largest = largest + product;
  }
  return largest;
}

bool proves_difference_at_most(Expr a, Expr b, int64_t limit) {
  if (a->bounds.high != kAny.high && b->bounds.low != kAny.low &&
      static_cast<Wide>(a->bounds.high) - b->bounds.low <= limit) {
    return true;
  }
  if (!has_modest_constant(a) || !has_modest_constant(b)) return false;
  const Expr difference = a - b;
  if (difference->bounds.high <= limit) return true;
  if (!difference->axes.empty() && at_largest(difference)->bounds.high <= limit) return true;
  // One level only: a search through nested minima would take exponential time.
  const auto shallow = [&](Expr x, Expr y) {
    return has_modest_constant(x) && has_modest_constant(y) && (x - y)->bounds.high <= limit;
  };
  if (a->op == Op::min && (shallow(a->args[0], b) || shallow(a->args[1], b))) return true;
  return b->op == Op::max && (shallow(a, b->args[0]) || shallow(a, b->args[1]));
}

double estimate(Expr size, int depth) {
  const auto of = [&](size_t i) { return estimate(size->args[i], depth + 1); };
  double value = 128;
  switch (depth < 6 || size->op == Op::constant ? size->op : Op::read) {
    case Op::constant: return static_cast<double>(size->value);
    case Op::symbol: return static_cast<double>(size->guess);
    case Op::sum:
      value = static_cast<double>(size->value);
      for (size_t i = 0; i < size->args.size(); ++i) value += static_cast<double>(size->weights[i]) * of(i);
      break;
    case Op::product:
      value = 1;
      for (size_t i = 0; i < size->args.size(); ++i) value *= of(i);
      break;
    // Whatever the strides of a network, its input is large enough to leave a few steps of each.
    case Op::quotient: value = std::max(of(0) / std::max(of(1), 1.0), size->args[1].integer() ? 8.0 : 0.0); break;
    case Op::min: value = std::min(of(0), of(1)); break;
    case Op::max: value = std::max(of(0), of(1)); break;
    default: break;
  }
  return std::clamp(value, static_cast<double>(size->bounds.low), static_cast<double>(size->bounds.high));
}

}  // namespace

Interval derive_bounds(const ExprNode& node) {
  const auto of = [&](size_t i) { return node.args[i]->bounds; };
  Interval result = node.bounds;
  switch (node.op) {
    case Op::constant: return {node.value, node.value};
    case Op::sum:
      result = {node.value, node.value};
      for (size_t i = 0; i < node.args.size(); ++i) {
        result = plus(result, times(of(i), {node.weights[i], node.weights[i]}));
      }
      return result;
    case Op::product:
      result = {1, 1};
      for (const Expr factor : node.args) result = times(result, factor->bounds);
      return result;
    case Op::add:
    case Op::sub:
    case Op::mul: {
      // Arithmetic on data wraps, unless it stays well within int64.
      const Interval other = node.op == Op::sub ? times(of(1), {-1, -1}) : of(1);
      const Interval exact = node.op == Op::mul ? times(of(0), other) : plus(of(0), other);
      return exact.is_finite() && of(0).is_finite() && other.is_finite() ? exact : result;
    }
    case Op::quotient: return quotient_bounds(of(0), of(1));
    case Op::min: return {std::min(of(0).low, of(1).low), std::min(of(0).high, of(1).high)};
    case Op::max: return {std::max(of(0).low, of(1).low), std::max(of(0).high, of(1).high)};
    case Op::select: return {std::min(of(1).low, of(2).low), std::max(of(1).high, of(2).high)};
    case Op::cast: {
      const DType from = node.args[0]->type;
      if (from == DType::boolean) return {0, 1};
      if (!is_integer(from) || bits_of(from) == 64) return kAny;
      const int64_t span = int64_t{1} << bits_of(from);
      return is_signed(from) ? Interval{-span / 2, span / 2 - 1} : Interval{0, span - 1};
    }
    default: return result;
  }
}

bool proves_at_most(Expr a, Expr b) {
  return a == b || a->bounds.high <= b->bounds.low || proves_difference_at_most(a, b, 0);
}

bool proves_below(Expr a, Expr b) { return a->bounds.high < b->bounds.low || proves_difference_at_most(a, b, -1); }

double estimate(Expr size) { return size.is(0) ? 0 : std::max(estimate(size, 0), 1.0); }

}  // namespace clew::native
