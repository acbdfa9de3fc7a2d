#include "native/kernel/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>
#include <string_view>

#include "native/kernel/bounds.h"
#include "native/kernel/narrow.h"
#include "native/kernel/storage.h"
#include "types/fail.h"

namespace clew::native {
namespace {

bool is_comparison(Op op) { return op == Op::equal || op == Op::less || op == Op::less_equal; }

void unify(Expr& a, Expr& b) {
  if (a->type == b->type) return;
  Expr& literal = b->type == DType::int64 && b.integer() ? b : a;
  ensure(literal->type == DType::int64 && literal.integer(), "operands of different types");
  literal = constant((&literal == &a ? b : a)->type, literal->value);
}

Expr fold_reals(Op op, DType type, double a, double b) {
  switch (op) {
    case Op::add: return real_constant(type, a + b);
    case Op::sub: return real_constant(type, a - b);
    case Op::mul: return real_constant(type, a * b);
    case Op::div: return real_constant(type, a / b);
    case Op::min: return real_constant(type, a < b || std::isnan(a) ? a : b);
    case Op::max: return real_constant(type, a > b || std::isnan(a) ? a : b);
    case Op::equal: return boolean(a == b);
    case Op::less: return boolean(a < b);
    case Op::less_equal: return boolean(a <= b);
    default: return {};
  }
}

Expr fold_integers(Op op, DType type, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
  const auto wrapped = [&](uint64_t value) { return constant(type, static_cast<int64_t>(value)); };
  const bool less = is_signed(type) ? a < b : x < y;
  switch (op) {
    case Op::add: return wrapped(x + y);
    case Op::sub: return wrapped(x - y);
    case Op::mul: return wrapped(x * y);
    case Op::div: return b <= 0 ? Expr() : is_signed(type) ? constant(type, a / b) : wrapped(x / y);
    case Op::rem: return b <= 0 ? Expr() : is_signed(type) ? constant(type, a % b) : wrapped(x % y);
    case Op::min: return wrapped(less ? x : y);
    case Op::max: return wrapped(less ? y : x);
    case Op::bit_and: return wrapped(x & y);
    case Op::bit_or: return wrapped(x | y);
    case Op::bit_xor: return wrapped(x ^ y);
    case Op::shift_left: return y < 64 ? wrapped(x << y) : Expr();
    case Op::shift_right: return y >= 64 ? Expr() : is_signed(type) ? constant(type, a >> b) : wrapped(x >> y);
    case Op::equal: return boolean(a == b);
    case Op::less: return boolean(less);
    case Op::less_equal: return boolean(less || a == b);
    default: return {};
  }
}

/// Shapes pass through tensors as int64 data. While they cannot overflow, they keep their normal form.
bool is_safe_size(Expr e) {
  return e->is_size && (e->op == Op::constant ? e->value > -kMaxSize && e->value < kMaxSize : e->op != Op::cast);
}

/// Empty if the polynomial may have to wrap, as a hash of positions does. Sizes are trusted beyond their bounds, as a
/// product of those of one tensor is a size again.
Expr unless_it_wraps(Expr e) {
  const auto is_small = [](const Term& term) { return term.weight == static_cast<int32_t>(term.weight); };
  return e->bounds.is_finite() || (e->axes.empty() && std::ranges::all_of(terms_of(e), is_small)) ? e : Expr();
}

Expr simplify_int64(Op op, Expr a, Expr b) {
  const bool are_sizes = is_safe_size(a) && is_safe_size(b);
  const bool divides_sizes = are_sizes && a->bounds.low >= 0 && b->bounds.low >= 0;
  switch (op) {
    case Op::add: return are_sizes ? unless_it_wraps(a + b) : Expr();
    case Op::sub: return are_sizes ? unless_it_wraps(a - b) : Expr();
    case Op::mul: return are_sizes ? unless_it_wraps(a * b) : Expr();
    case Op::div: return divides_sizes ? floor_div(a, b) : Expr();
    case Op::rem: return divides_sizes ? floor_mod(a, b) : Expr();
    case Op::min: return proves_at_most(a, b) ? a : proves_at_most(b, a) ? b : Expr();
    case Op::max: return proves_at_most(a, b) ? b : proves_at_most(b, a) ? a : Expr();
    case Op::equal: return a == b ? boolean(true) : proves_below(a, b) || proves_below(b, a) ? boolean(false) : Expr();
    case Op::less: return proves_below(a, b) ? boolean(true) : proves_at_most(b, a) ? boolean(false) : Expr();
    case Op::less_equal: return proves_at_most(a, b) ? boolean(true) : proves_below(b, a) ? boolean(false) : Expr();
    default: return {};
  }
}

Expr simplify(Op op, Expr a, Expr b) {
  const DType type = a->type;
  if (const auto x = a.real(), y = b.real(); x && y) return fold_reals(op, type, *x, *y);
  if (a.integer() && b.integer()) return fold_integers(op, type, a->value, b->value);
  const auto is_one = [](Expr e) { return e.is(1) || e.real() == 1.0; };
  if ((op == Op::mul || op == Op::div) && is_one(b)) return a;
  if (op == Op::mul && is_one(a)) return b;
  if ((op == Op::add || op == Op::sub || op == Op::shift_right) && b.is(0)) return a;
  if ((op == Op::min || op == Op::max) && a == b) return a;
  if (op == Op::equal && a == b && !is_real(type)) return boolean(true);
  if (type == DType::boolean && (op == Op::bit_and || op == Op::bit_or)) {
    const int64_t neutral = op == Op::bit_and ? 1 : 0;
    if (a.integer()) return a.is(neutral) ? b : a;
    if (b.integer()) return b.is(neutral) ? a : b;
  }
  return type == DType::int64 ? simplify_int64(op, a, b) : Expr();
}

Expr fold_cast(DType type, Expr a) {
  if (type == DType::float16 || type == DType::bfloat16) return {};
  if (is_real(a->type) && !a.real())
    return cast(type, real_constant(DType::float32, Array::copy_of(a->type, {}, &a->value).real_at(0)));
  if (a.integer()) return a->type == DType::uint64 && is_real(type) ? Expr() : constant(type, a->value);
  const auto real = a.real();
  if (!real) return {};
  if (is_real(type)) return real_constant(type, *real);
  if (type == DType::boolean) return boolean(*real != 0);
  const double limit = std::ldexp(1.0, bits_of(type) - 1);
  const bool fits = *real < limit && *real > (is_signed(type) ? -limit : -1);
  return fits ? constant(type, static_cast<int64_t>(*real)) : Expr();
}

/// One address for each name, as nodes compare their targets by address.
const char* canonical(const char* function) {
  static std::mutex mutex;
  static std::set<std::string_view> names;
  const std::scoped_lock lock(mutex);
  return names.emplace(function).first->data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
}

}  // namespace

Expr apply(Op op, Expr a) {
  const DType type = a->type;
  if (const auto x = a.real()) {
    switch (op) {
      case Op::neg: return real_constant(type, -*x);
      case Op::abs: return real_constant(type, std::abs(*x));
      case Op::sqrt: return real_constant(type, std::sqrt(*x));
      case Op::floor: return real_constant(type, std::floor(*x));
      case Op::ceil: return real_constant(type, std::ceil(*x));
      default: break;
    }
  }
  if (!is_real(type)) {
    if (op == Op::neg) return apply(Op::sub, constant(type, 0), a);
    if (op == Op::abs) return is_signed(type) ? max(a, -a) : a;
    if (op == Op::bit_not && a.integer()) return type == DType::boolean ? boolean(a.is(0)) : constant(type, ~a->value);
  }
  if (op == Op::bit_not && a->op == op) return a->args[0];
  return ExprPool::intern({.op = op, .type = type, .args = {a}});
}

Expr apply(Op op, Expr a, Expr b) {
  unify(a, b);
  if (const Expr simpler = simplify(op, a, b)) return simpler;
  return ExprPool::intern({.op = op, .type = is_comparison(op) ? DType::boolean : a->type, .args = {a, b}});
}

Expr like(Expr model, double value) { return cast(model->type, real_constant(DType::float64, value)); }

Expr fma(Expr a, Expr b, Expr c) { return ExprPool::intern({.op = Op::fma, .type = a->type, .args = {a, b, c}}); }

Expr dot(Dot kind, Expr sum, Expr a, Expr b) {
  return ExprPool::intern({.op = Op::dot, .type = sum->type, .value = static_cast<int64_t>(kind), .args = {sum, a, b}});
}

Expr pick(Expr index, Indices values) {
  if (index.integer()) return values[index->value];
  ExprNode node{.op = Op::pick, .type = values[0]->type, .args = {index}};
  node.args.insert(node.args.end(), values.begin(), values.end());
  return ExprPool::intern(std::move(node));
}

Expr select(Expr condition, Expr then, Expr otherwise) {
  unify(then, otherwise);
  if (condition.integer()) return condition.is(1) ? then : otherwise;
  if (then == otherwise) return then;
  return ExprPool::intern({.op = Op::select, .type = then->type, .args = {condition, then, otherwise}});
}

Expr cast(DType type, Expr a) {
  if (a->type == unpacked(type)) return a;
  if (is_narrow(a->type)) return cast(type, from_narrow(a));
  if (is_narrow(type)) return to_narrow(type, a);
  if (a->op == Op::constant) {
    if (const Expr folded = fold_cast(type, a)) return folded;
  }
  const auto is_half = [](DType t) { return t == DType::float16 || t == DType::bfloat16; };
  if ((is_half(type) || is_half(a->type)) && type != DType::float32 && a->type != DType::float32) {
    return cast(type, cast(DType::float32, a));
  }
  if (type == DType::boolean) return ~equal(a, 0);
  // A size that passes through int32, as in models from TensorFlow, where it is known to fit.
  if (const Expr size = a->op == Op::cast && a->type == DType::int32 ? a->args[0] : Expr();
      size && type == DType::int64 && size->type == type && size->bounds.low >= 0 && size->bounds.high <= INT32_MAX)
    return size;
  // A small code that is cut down to a byte and widened again.
  if (a->op == Op::cast && a->type == DType::uint8 && type == DType::int32 && a->args[0]->type == type)
    return a->args[0] & 0xff;
  return ExprPool::intern({.op = Op::cast, .type = type, .args = {a}});
}

Expr bit_cast(DType type, Expr a) {
  if (a->type == type) return a;
  if (a->op == Op::bit_cast) return bit_cast(type, a->args[0]);
  if (a->op == Op::constant) return from_bits(type, &a->value);
  return ExprPool::intern({.op = Op::bit_cast, .type = type, .args = {a}});
}

Expr call(const char* function, Expr a, Expr b) {
  ExprNode node{.op = Op::call, .type = a->type, .target = canonical(function), .args = {a}};
  if (b) node.args.push_back(b);
  return ExprPool::intern(std::move(node));
}

Expr identity_of(Op combiner, DType type) {
  if (combiner == Op::add || combiner == Op::mul) return constant(type, combiner == Op::mul ? 1 : 0);
  const bool wants_highest = combiner == Op::min;
  if (is_real(type)) return real_constant(type, wants_highest ? HUGE_VAL : -HUGE_VAL);
  if (!is_signed(type)) return constant(type, wants_highest ? -1 : 0);
  const auto highest = static_cast<int64_t>((uint64_t{1} << (bits_of(type) - 1)) - 1);
  return constant(type, wants_highest ? highest : ~highest);
}

Expr reduce(Op combiner, Expr body, Indices axes) {
  ExprNode node{.op = Op::reduce, .type = body->type, .value = static_cast<int64_t>(combiner), .args = {body}};
  for (const Expr axis : axes) {
    if (axis->op != Op::axis) continue;
    if (axis->extent.is(0)) return identity_of(combiner, body->type);
    node.args.push_back(axis);
  }
  return node.args.size() == 1 ? body : ExprPool::intern(std::move(node));
}

Expr reduce_lanes(Op combiner, Expr body, int lanes) {
  return ExprPool::intern({.op = Op::reduce_lanes,
                           .type = body->type,
                           .value = static_cast<int64_t>(combiner),
                           .args = {body, lane(lanes)}});
}

Expr load(Buffer& buffer, Expr position) { return load(buffer.type, buffer, position); }

Expr load(DType type, Buffer& buffer, Expr position, Expr mask) {
  ExprNode node{.op = Op::load, .type = type, .target = &buffer, .args = {position}};
  if (mask && !mask.is(1) && position->lanes > 1) node.args.push_back(mask);
  return ExprPool::intern(std::move(node));
}

}  // namespace clew::native
