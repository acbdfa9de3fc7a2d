#include "native/kernel/index.h"

#include <algorithm>
#include <numeric>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"

namespace clew::native {
namespace {

bool are_indices(Expr a, Expr b) { return a->type == DType::int64 && b->type == DType::int64; }

Expr monomial_of(Exprs factors) {
  if (factors.size() < 2) return factors.empty() ? Expr(1) : factors[0];
  std::ranges::sort(factors, {}, [](Expr e) { return e->id; });
  return ExprPool::intern({.op = Op::product, .type = DType::int64, .args = {factors.begin(), factors.end()}});
}

Expr monomial_of(Expr a, Expr b) {
  Exprs factors = factors_of(a);
  std::ranges::copy(factors_of(b), std::back_inserter(factors));
  return monomial_of(std::move(factors));
}

/// A polynomial being added up. Its coefficients are checked, as one that wrapped would mislead every later division.
class Polynomial {
 public:
  /// Adds `monomial` times the product of two numbers. An empty monomial stands for 1.
  void add(Expr monomial, int64_t a, int64_t b) {
    int64_t weight = 0;
    overflows_ |= __builtin_mul_overflow(a, b, &weight);
    if (!monomial) overflows_ |= __builtin_add_overflow(constant_, weight, &constant_);
    if (monomial) terms_.push_back({monomial, weight});
  }

  /// Empty if a coefficient does not fit.
  Expr normal_form() {
    std::ranges::sort(terms_, {}, [](const Term& term) { return term.monomial->id; });
    ExprNode sum{.op = Op::sum, .type = DType::int64, .value = constant_};
    for (size_t i = 0; i < terms_.size();) {
      const Expr monomial = terms_[i].monomial;
      int64_t weight = 0;
      for (; i < terms_.size() && terms_[i].monomial == monomial; ++i)
        overflows_ |= __builtin_add_overflow(weight, terms_[i].weight, &weight);
      if (weight == 0) continue;
      sum.args.push_back(monomial);
      sum.weights.push_back(weight);
    }
    if (overflows_) return {};
    if (sum.args.empty()) return constant_;
    if (sum.args.size() == 1 && sum.weights[0] == 1 && constant_ == 0) return sum.args[0];
    return ExprPool::intern(std::move(sum));
  }

 private:
  Terms terms_;
  int64_t constant_ = 0;
  bool overflows_ = false;
};

Expr quotient(Expr a, Expr divisor) {
  return ExprPool::intern({.op = Op::quotient, .type = DType::int64, .args = {a, divisor}});
}

/// The same value as a single factor, which is not multiplied out.
Expr bracketed(Expr e) { return e->op == Op::sum || e->op == Op::constant ? quotient(e, 1) : e; }

Expr add_scaled(Expr a, Expr b, int64_t scale) { return sum_of({{a, 1}, {b, scale}}, 0); }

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
  Terms whole;
  for (const Term& term : terms_of(a)) {
    const Expr rest = term.weight % weight == 0 ? cancel(term.monomial, factors) : Expr();
    if (rest) whole.push_back({rest, term.weight / weight});
  }
  return sum_of(whole, factors.empty() ? floor_div(constant_term(a), weight) : 0);
}

/// Whether some of the terms of a sum fit in int64 on their own, where the others may have cancelled them. Each level
/// of division multiplies the terms by a size, so without bounds only those of the first level are trusted.
bool fits_alone(Expr part) { return part->bounds.is_finite() || part->divisions <= 1; }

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

Expr sum_of(const Terms& terms, int64_t constant) {
  Polynomial sum;
  sum.add({}, constant, 1);
  for (const auto& [e, scale] : terms) {
    sum.add({}, constant_term(e), scale);
    for (const auto& [monomial, weight] : terms_of(e)) sum.add(monomial, weight, scale);
  }
  if (const Expr result = sum.normal_form()) return result;
  ExprNode unexpanded{.op = Op::sum, .type = DType::int64, .value = constant};
  for (const auto& [e, scale] : terms) {
    unexpanded.args.push_back(bracketed(e));
    unexpanded.weights.push_back(scale);
  }
  return ExprPool::intern(std::move(unexpanded));
}

Expr operator+(Expr a, Expr b) { return are_indices(a, b) ? add_scaled(a, b, 1) : apply(Op::add, a, b); }
Expr operator-(Expr a, Expr b) { return are_indices(a, b) ? add_scaled(a, b, -1) : apply(Op::sub, a, b); }

Expr operator*(Expr a, Expr b) {
  if (!are_indices(a, b)) return apply(Op::mul, a, b);
  if (b.integer()) return sum_of({{a, b->value}}, 0);
  if (a.integer()) return sum_of({{b, a->value}}, 0);
  Polynomial product;
  product.add({}, constant_term(a), constant_term(b));
  const Terms right = terms_of(b);
  for (const Term& y : right) product.add(y.monomial, y.weight, constant_term(a));
  for (const Term& x : terms_of(a)) {
    product.add(x.monomial, x.weight, constant_term(b));
    for (const Term& y : right) product.add(monomial_of(x.monomial, y.monomial), x.weight, y.weight);
  }
  const Expr result = product.normal_form();
  return result ? result : monomial_of(bracketed(a), bracketed(b));
}

Expr floor_div(Expr a, Expr divisor) {
  if (divisor->bounds.high <= 1 || a.is(0)) return a;
  if (a == divisor) return 1;
  if (lies_below(a, divisor)) return 0;
  const Terms terms = terms_of(divisor);
  const auto fixed = divisor.integer();
  if (fixed && a.integer()) return floor_div(a->value, *fixed);
  // Rounding such a constant down to a multiple could overflow.
  if (constant_term(a) < std::numeric_limits<int64_t>::min() / 2) return quotient(a, divisor);
  if (fixed || (terms.size() == 1 && constant_term(divisor) == 0 && terms[0].weight > 0)) {
    const Expr whole =
        fixed ? whole_part(a, *fixed, {}) : whole_part(a, terms[0].weight, factors_of(terms[0].monomial));
    const Expr rest = a - whole * divisor;
    if (!whole.is(0) && fits_alone(rest)) return whole + floor_div(rest, divisor);
  }
  if (fixed) {
    if (a->op == Op::quotient) {
      const Expr both = a->args[1] * divisor;
      if (both->bounds.is_finite() || !a->args[1].integer()) return floor_div(a->args[0], both);
    }
    // (g·x + r) / (g·d) is x / d when r is below g.
    for (const Term& term : terms_of(a)) {
      const int64_t common = term.weight > 0 ? std::gcd(term.weight, *fixed) : 1;
      if (common == 1) continue;
      const Expr whole = whole_part(a, common, {});
      if (lies_below(a - whole * common, common)) return floor_div(whole, *fixed / common);
    }
  }
  return quotient(a, divisor);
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
