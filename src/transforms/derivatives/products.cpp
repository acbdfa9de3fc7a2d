// Derivatives of MatMul and Einsum.
#include <algorithm>

#include "transforms/derivatives/rules.h"
#include "transforms/equations.h"

namespace clew::transforms {
namespace {

/// Zeros the entries that are not finite in those lines of a factor that meet only the zeros of a masked adjoint.
Term without_idle_nans(const Pull& p, Term factor, Term g, int64_t axis) {
  return p.is_masked ? without_idle_factors(factor, any(~equal(g, 0), {axis}, true)) : factor;
}

/// Whether an entry of a factor with these letters meets any but zeros of `g`, which has those of `result`.
Term is_met(const std::string& letters, Term g, const std::string& result) {
  std::string shared;
  Integers lacking;
  for (const int64_t axis : range(0, std::ssize(letters))) {
    const bool is_shared =
        result.find(letters[axis]) != std::string::npos && shared.find(letters[axis]) == std::string::npos;
    is_shared ? shared.push_back(letters[axis]) : lacking.push_back(axis);
  }
  return unsqueeze(Equation({result}, shared).apply({cast(~equal(g, 0), DType::float32)}) > 0, lacking);
}

void matrix_product(const Pull& p) {
  const bool has_rows = p[0].rank() > 1, has_columns = p[1].rank() > 1;
  const Term a = has_rows ? p[0] : unsqueeze(p[0], {0}), b = has_columns ? p[1] : unsqueeze(p[1], {1});
  const auto as_matrices = [&](Term y) {
    if (!has_columns) y = unsqueeze(y, {y.rank()});
    return has_rows ? y : unsqueeze(y, {y.rank() - 1});
  };
  const Term g = as_matrices(p.g[0]), y = as_matrices(p.result());
  // Which factor a masked adjoint guards: one that has a matrix for each item, or else the data, on the left.
  const Term right = b.rank() > 2 || !has_columns ? without_idle_nans(p, b, g, -2) : b;
  const Term left = a.rank() > 2 || b.rank() == 2 ? without_idle_nans(p, a, g, -1) : a;
  if (p.wants(0) && a.rank() == 2 && has_rows && (b.rank() > 2 || !has_columns)) {
    p.to(0).products.push_back({transposed(g), transposed(right), p.result(), p[1]});
  } else {
    p.give(0, [&] { return reshape_like(sum_to(op("MatMul", {g, transposed(right)}), y, a, 2), p[0]); });
  }
  if (p.wants(1) && b.rank() == 2) {
    p.to(1).products.push_back({left, g, p[0], p.result()});
  } else {
    p.give(1, [&] { return sum_to(op("MatMul", {transposed(left), g}), y, b, 2); });
  }
}

Term contraction_by(const Pull& p, size_t input) {
  Equation equation(p);
  Terms operands = p.inputs();
  for (size_t i = 0; p.is_masked && i < operands.size(); ++i) {
    if (i != input) operands[i] = without_idle_factors(p[i], is_met(equation.inputs[i], p.g[0], equation.result));
  }
  const std::string own = std::exchange(equation.inputs[input], equation.result);
  const Term x = std::exchange(operands[input], p.g[0]);
  // A letter that only this input has was summed over. One that it repeats picks a diagonal.
  equation.result.clear();
  Integers lacking;
  Term on_diagonal;
  for (const int64_t axis : range(0, x.rank())) {
    const auto first = static_cast<int64_t>(own.find(own[axis]));
    const auto has_letter = [&](const std::string& other) { return other.find(own[axis]) != std::string::npos; };
    const auto places = [&](int64_t along) { return iota(size(x, along), x.rank() - 1 - along); };
    if (first != axis) on_diagonal = on_diagonal & equal(places(first), places(axis));
    if (first == axis && std::ranges::any_of(equation.inputs, has_letter)) {
      equation.result += own[axis];
    } else {
      lacking.push_back(axis);
    }
  }
  const Term g = broadcast_like(unsqueeze(equation.apply(operands), lacking), x), total = sum_to(g, g, x);
  return on_diagonal ? where(on_diagonal, total, 0) : total;
}

void contraction(const Pull& p) {
  for (size_t i = 0; i < p.node.inputs.size(); ++i) p.give(i, [&] { return contraction_by(p, i); });
}

}  // namespace

Rows<Derivative> product_derivatives() {
  return {{"MatMul", multilinear(matrix_product)}, {"Einsum", multilinear(contraction)}};
}

}  // namespace clew::transforms
