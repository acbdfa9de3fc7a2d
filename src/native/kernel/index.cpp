#include "native/kernel/index.h"

#include <algorithm>
#include <numeric>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"

namespace clew::native {
namespace {

int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
int64_t wrapping_mul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

bool are_indices(Expr a, Expr b) { return a->type == DType::int64 && b->type == DType::int64; }

Expr monomial_of(Exprs factors) {
  if (factors.size() < 2) return factors.empty() ? Expr(1) : factors[0];
  std::ranges::sort(factors, {}, [](Expr e) { return e->id; });
  return ExprPool::intern({.op = Op::product, .type = DType::int64, .args = {factors.begin(), factors.end()}});
}

Expr add_scaled(Expr a, Expr b, int64_t scale) {
  Terms terms = terms_of(a);
  for (const auto& [monomial, weight] : terms_of(b)) terms.push_back({monomial, wrapping_mul(weight, scale)});
  return sum_of(std::move(terms), wrapping_add(constant_term(a), wrapping_mul(constant_term(b), scale)));
}

/// `monomial` without the given factors; empty unless it has them all.
Expr cancel(Expr monomial, const Exprs& factors) {
  Exprs rest = factors_of(monomial);
  for (const Expr factor : factors) {
    const auto found = std::ranges::find(rest, factor);
    if (found == rest.end()) return {};
    rest.erase(found);
  }
  return monomial_of(std::move(rest));
}

int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

/// The terms of `a` that are multiples of weight × factors, divided by that.
Expr whole_part(Expr a, int64_t weight, const Exprs& factors) {
  Expr whole = factors.empty() ? floor_div(constant_term(a), weight) : 0;
  for (const Term& term : terms_of(a)) {
    const Expr rest = term.weight % weight == 0 ? cancel(term.monomial, factors) : Expr();
    if (rest) whole = add_scaled(whole, rest, term.weight / weight);
  }
  return whole;
}

bool lies_below(Expr a, Expr limit) { return proves_at_most(0, a) && proves_below(a, limit); }

}  // namespace

Terms terms_of(Expr e) {
  Terms terms;
  if (e->op == Op::sum) {
    for (size_t i = 0; i < e->args.size(); ++i) terms.push_back({e->args[i], e->weights[i]});
  } else if (e->op != Op::constant) {
    terms.push_back({e, 1});
  }
  return terms;
}

int64_t constant_term(Expr e) { return e->op == Op::sum || e->op == Op::constant ? e->value : 0; }

Exprs factors_of(Expr monomial) {
  return monomial->op == Op::product ? Exprs(monomial->args.begin(), monomial->args.end()) : Exprs{monomial};
}

Expr sum_of(Terms terms, int64_t constant) {
  std::ranges::sort(terms, {}, [](const Term& term) { return term.monomial->id; });
  ExprNode sum{.op = Op::sum, .type = DType::int64, .value = constant};
  for (size_t i = 0; i < terms.size();) {
    const Expr monomial = terms[i].monomial;
    int64_t weight = 0;
    for (; i < terms.size() && terms[i].monomial == monomial; ++i) weight = wrapping_add(weight, terms[i].weight);
    if (weight == 0) continue;
    sum.args.push_back(monomial);
    sum.weights.push_back(weight);
  }
  if (sum.args.empty()) return constant;
  if (sum.args.size() == 1 && sum.weights[0] == 1 && constant == 0) return sum.args[0];
  return ExprPool::intern(std::move(sum));
}

Expr operator+(Expr a, Expr b) { return are_indices(a, b) ? add_scaled(a, b, 1) : apply(Op::add, a, b); }
Expr operator-(Expr a, Expr b) { return are_indices(a, b) ? add_scaled(a, b, -1) : apply(Op::sub, a, b); }

Expr operator*(Expr a, Expr b) {
  if (!are_indices(a, b)) return apply(Op::mul, a, b);
  Terms terms;
  const Terms right = terms_of(b);
  for (const Term& y : right) terms.push_back({y.monomial, wrapping_mul(y.weight, constant_term(a))});
  for (const Term& x : terms_of(a)) {
    terms.push_back({x.monomial, wrapping_mul(x.weight, constant_term(b))});
    for (const Term& y : right) {
      Exprs factors = factors_of(x.monomial);
      std::ranges::copy(factors_of(y.monomial), std::back_inserter(factors));
      terms.push_back({monomial_of(std::move(factors)), wrapping_mul(x.weight, y.weight)});
    }
  }
  return sum_of(std::move(terms), wrapping_mul(constant_term(a), constant_term(b)));
}

Expr floor_div(Expr a, Expr divisor) {
  if (divisor->bounds.high <= 1 || a.is(0)) return a;
  if (a == divisor) return 1;
  if (lies_below(a, divisor)) return 0;
  const Terms terms = terms_of(divisor);
  const auto fixed = divisor.integer();
  if (fixed && a.integer()) return floor_div(a->value, *fixed);
  if (fixed || (terms.size() == 1 && constant_term(divisor) == 0 && terms[0].weight > 0)) {
    const Expr whole =
        fixed ? whole_part(a, *fixed, {}) : whole_part(a, terms[0].weight, factors_of(terms[0].monomial));
    if (!whole.is(0)) return whole + floor_div(a - whole * divisor, divisor);
  }
  if (fixed) {
    if (a->op == Op::quotient) return floor_div(a->args[0], a->args[1] * divisor);
    // (g·x + r) / (g·d) is x / d when r is below g.
    for (const Term& term : terms_of(a)) {
      const int64_t common = term.weight > 0 ? std::gcd(term.weight, *fixed) : 1;
      if (common == 1) continue;
      const Expr whole = whole_part(a, common, {});
      if (lies_below(a - whole * common, common)) return floor_div(whole, *fixed / common);
    }
  }
  return ExprPool::intern({.op = Op::quotient, .type = DType::int64, .args = {a, divisor}});
}

Expr ceil_div(Expr a, Expr divisor) { return floor_div(a + divisor - 1, divisor); }
Expr floor_mod(Expr a, Expr divisor) { return a - floor_div(a, divisor) * divisor; }

Expr stride_of(Expr index, Expr counter) {
  Expr stride = 0;
  for (const auto& [monomial, weight] : terms_of(index)) {
    if (!monomial.uses(counter)) continue;
    const Expr rest = cancel(monomial, {counter});
    if (!rest || rest.uses(counter)) return {};
    stride = add_scaled(stride, rest, weight);
  }
  return stride;
}

Expr product_of(Indices sizes) { return std::accumulate(sizes.begin(), sizes.end(), Expr(1), std::multiplies()); }

Exprs dense_strides(Indices shape) {
  Exprs strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

Expr dot(Indices indices, Indices strides) {
  return std::inner_product(indices.begin(), indices.end(), strides.begin(), Expr(0));
}

Exprs unravel(Expr position, Indices shape) {
  Exprs indices(shape.size());
  for (size_t i = shape.size(); i-- > 0;) {
    const Expr outer = i == 0 ? Expr(0) : floor_div(position, shape[i]);
    indices[i] = shape[i].is(1) ? Expr(0) : position - outer * shape[i];
    position = outer;
  }
  return indices;
}

}  // namespace clew::native
