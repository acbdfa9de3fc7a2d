#include "frontend/linalg/factors.h"

#include <algorithm>
#include <cmath>

#include "frontend/linalg/steps.h"

namespace clew::frontend {
namespace {

using X = const Expression&;

/// The rows of `m`, weighted by a column and added up. ONNX Runtime's MatMul is wrong for a batch of empty sums.
Expression combined(X weights, X m) { return (weights * m).reduced("ReduceSum", -2, true); }

/// A matrix of no rows.
Expression empty(X model, const Expressions& lengths) {
  return model.like(0).broadcast(with_matrix(lengths, 0, lengths.back()));
}

/// A row of a lower triangular system: its diagonal element, what comes before that, and its right side.
struct Equation {
  Expression diagonal, others, right;
};

/// It is told how many unknowns have been found.
using NextEquation = std::function<Equation(X found)>;

Expression unknown_of(const Equation& row, X rest) { return row.diagonal.has_value() ? rest / row.diagonal : rest; }

/// A few unknowns stay apart until the end, so that none is copied on the way.
Expression substitute_few(X b, int64_t count, const NextEquation& next_equation) {
  Expressions known;
  while (std::ssize(known) < count) {
    const Equation row = next_equation(b.index(known.size()));
    Expression rest = row.right;
    for (size_t i = 0; i < known.size(); ++i) rest = rest - row.others.picked(-1, i) * known[i];
    known.push_back(unknown_of(row, rest));
  }
  return known.empty() ? b : joined(known, -2);
}

Expression substitute(X b, const NextEquation& next_equation) {
  if (const auto count = unrolled_count(b.length(-2))) return substitute_few(b, *count, next_equation);
  const Expressions lengths = b.lengths();
  const auto step = [&](X /*k*/, X known) {
    const Equation row = next_equation(known.length(-2));
    return joined({known, unknown_of(row, row.right - combined(row.others.transposed(), known))}, -2);
  };
  return repeat(b.length(-2), empty(b, lengths), step).reshaped(lengths);
}

/// The row at the position that each item has. Among a few, a masked sum needs no check of the position, and so lets
/// vectors run along a batch.
Expression row_at(X m, X at, X is_there) {
  if (m.length(-2).number()) return select(is_there, m, 0).reduced("ReduceSum", -2, true);
  if (m.rank() == 2) return m("Gather", {at.squeezed({1})});
  return m("GatherElements", {at("Expand", {list_of({m.length(-1)}, m.where)})}, {{"axis", int64_t{-2}}});
}

/// Takes the row with the largest first element out of `m`, and that element out of the other rows.
Expressions eliminate(X m) {
  const Expression at = m.picked(-1, 0)("Abs")("ArgMax", {}, {{"axis", int64_t{-2}}});
  const Expression is_pivot = equal(positions(m.length(-2)).unsqueezed({1}), at), pivot = row_at(m, at, is_pivot);
  const Expression others = select(is_pivot.sliced(-2, 1), m.picked(-2, 0), m.sliced(-2, 1));
  return {others.sliced(-1, 1) - others.picked(-1, 0) / pivot.picked(-1, 0) * pivot.sliced(-1, 1), pivot};
}

/// One step of LAPACK's geqr2: the rest of `m`, a row of R, and the reflector, with tau in place of its leading 1.
Expressions reflect(X m) {
  const Expression column = m.picked(-1, 0).transposed(), magnitudes = column("Abs");
  const Expression scale = safe_scale(magnitudes.reduced("ReduceMax", -1, true)), x = column * scale;
  const Expression head = x.picked(-1, 0), tail = x.sliced(-1, 1);
  // LAPACK leaves a column as it is if all below its head is 0.
  const Expression is_done = equal(magnitudes.sliced(-1, 1).reduced("ReduceSum", -1, true), 0);
  const Expression length = select(is_done, 1, (x * x).reduced("ReduceSum", -1, true))("Sqrt");
  const Expression beta = select((head < 0) | (1 / head < 0), length, length("Neg"));
  const Expression tau = select(is_done, 0, (beta - head) / beta), v = tail / (head - beta);
  const Expression top = m.picked(-2, 0).sliced(-1, 1), below = m.sliced(-2, 1).sliced(-1, 1);
  const Expression change = tau * (top + combined(v.transposed(), below));
  return {below - v.transposed() * change, joined({select(is_done, head, beta) / scale, top - change}, -1),
          joined({tau, v}, -1)};
}

Expression eliminated(X a, X b) {
  const Expression n = b.length(-2), width = b.length(-1);
  const Trapezoid upper = sweep(n, joined({a, b}, -1), 1, eliminate)[0];
  const auto from_the_last = [&](X found) {
    const Expression k = n - 1 - found;
    return Equation{upper.diagonal(k), upper.part(k, k + 1, found).flipped({-1}), upper.part(k, n, width)};
  };
  return substitute(b, from_the_last).flipped({-2});
}

Expression substituted(X lower, X b, bool has_unit_diagonal) {
  return substitute(b, [&](X k) {
    const Expression row = lower.picked(-2, k);
    return Equation{has_unit_diagonal ? Expression() : row.picked(-1, k), columns_of(row, 0, k), b.picked(-2, k)};
  });
}

}  // namespace

Expressions with_matrix(Expressions lengths, const Side& rows, const Side& columns) {
  const Expression height = lengths[0].index(rows), width = lengths[0].index(columns);
  lengths.end()[-2] = height;
  lengths.back() = width;
  return lengths;
}

Expression solved(Form form, X a, X b) {
  if (form.part == Form::whole) return eliminated(a, b);
  if (form.part == Form::lower) return substituted(a, b, form.has_unit_diagonal);
  return substituted(a.flipped({-2, -1}), b.flipped({-2}), form.has_unit_diagonal).flipped({-2});
}

Expression inverted(Form form, X a) {
  const Expression n = a.length(-1);
  return solved(form, a, identity(a.dtype(), n, n).broadcast(a.lengths()));
}

/// Each step appends a row of the transpose, which is a product with the rows before it.
Expression cholesky_factor(X a) {
  const Expressions lengths = a.lengths();
  const auto step = [&](X k, X above) {
    Expression rest = a.picked(-1, k).transposed().sliced(-1, k);
    if (k.number() != 0) rest = rest - combined(above.picked(-1, k), above.sliced(-1, k));
    const Expression row = columns_of((rest / rest.picked(-1, 0)("Sqrt")).padded(-1, k, 0), 0, lengths.back());
    return k.number() == 0 ? row : joined({above, row}, -2);
  };
  const Expression upper = repeat(lengths.back(), empty(a, lengths), step).reshaped(lengths);
  // A pivot that is not positive makes its own element NaN, and so all later ones.
  return select(upper.sliced(-1, -1).sliced(-2, -1) > 0, upper.transposed(), NAN).triangle(false);
}

Expressions qr_factors(X a) {
  const Expressions lengths = a.lengths();
  X rows = lengths.end()[-2];
  const Expression count = smaller(rows, lengths.back());
  const std::vector<Trapezoid> swept = sweep(count, a, 2, reflect);
  // Q grows from its last corner: each reflector acts on a new first row and column of the identity.
  const auto grow = [&](X done, X corner) {
    const Expression k = count - 1 - done, tau = swept[1].diagonal(k), v = swept[1].part(k, k + 1, corner.length(-2));
    const Expression change = done.number() == 0 ? tau : joined({tau, tau * combined(v.transposed(), corner)}, -1);
    const Expression unit = identity(a.dtype(), a.index(1), change.length(-1)), moved = v.transposed() * change;
    return joined({unit - change, (done.number() == 0 ? a.like(0) : corner.padded(-1, 1, 0)) - moved}, -2);
  };
  const Expression q = repeat(count, a.like(0).broadcast(with_matrix(lengths, rows - count, 0)), grow);
  return {q.reshaped(with_matrix(lengths, rows, count)), swept[0].matrix(with_matrix(lengths, count, lengths.back()))};
}

}  // namespace clew::frontend
