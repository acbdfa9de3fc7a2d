#include "frontend/linalg/derivatives.h"

#include "clew/transforms.h"

namespace clew::frontend::differentiable {
namespace {

using X = const Expression&;
using Xs = const Expressions&;

/// The rule takes the arguments, the results and the seeds. Rules are traced at once, so none may call its own
/// function.
Expressions with_rule(Mode mode, Xs arguments, const std::function<Expressions(Xs)>& function,
                      const std::function<Expressions(Xs x, Xs y, Xs seeds)>& rule) {
  const Location where = arguments[0].where;
  const auto take = [&](const Value*& next, size_t count) {
    Expressions taken;
    while (taken.size() < count) taken.emplace_back(*next++, where);
    return taken;
  };
  size_t results = 0;
  const auto body = [&](const Value* next) {
    const Expressions y = function(take(next, arguments.size()));
    results = y.size();
    return std::vector<Value>(y.begin(), y.end());
  };
  const auto derivative = [&](const Value* next) {
    const Expressions x = take(next, arguments.size()), y = take(next, results);
    const Expressions given = rule(x, y, take(next, mode == Mode::forward ? x.size() : y.size()));
    return std::vector<Value>(given.begin(), given.end());
  };
  const std::vector<Value> all =
      detail::run_with_rule(mode, {arguments.begin(), arguments.end()}, body, derivative, where);
  const Value* next = all.data();
  return take(next, results);
}

/// What is not read has no derivative.
Expression read_part(Form form, X a) {
  if (form.part == Form::whole) return a;
  const int64_t beside = form.has_unit_diagonal ? 1 : 0;
  return form.part == Form::upper ? a.triangle(true, beside) : a.triangle(false, -beside);
}

/// Its rule needs no other solve, which ends the chain of rules.
Expression solve_by_inverse_rule(Form form, X a, X b) {
  return with_rule(
      Mode::forward, {a, b}, [&](Xs x) { return Expressions{solved(form, x[0], x[1])}; },
      [&](Xs x, Xs y, Xs dx) {
        return Expressions{product(inverse(form, x[0]), dx[1] - product(read_part(form, dx[0]), y[0]))};
      })[0];
}

}  // namespace

Expression solve(Form form, X a, X b) {
  return with_rule(
      Mode::reverse, {a, b}, [&](Xs x) { return Expressions{solved(form, x[0], x[1])}; },
      [&](Xs x, Xs y, Xs dy) {
        const Expression db = solve_by_inverse_rule(form.transposed(), x[0].transposed(), dy[0]);
        return Expressions{read_part(form, product(db("Neg"), y[0].transposed())), db};
      })[0];
}

Expression inverse(Form form, X a) {
  return with_rule(
      Mode::forward, {a}, [&](Xs x) { return Expressions{inverted(form, x[0])}; },
      [&](Xs /*x*/, Xs y, Xs dx) {
        return Expressions{product(product(y[0], read_part(form, dx[0])), y[0])("Neg")};
      })[0];
}

/// L⁻¹ dA L⁻ᵀ is L⁻¹ dL, which is lower triangular, plus the transpose of that.
Expression cholesky(X a) {
  return with_rule(
      Mode::forward, {a}, [](Xs x) { return Expressions{cholesky_factor(x[0])}; },
      [](Xs /*x*/, Xs y, Xs dx) {
        const Expression undo = inverse({Form::lower}, y[0]);
        const Expression both =
            product(product(undo, dx[0].triangle(false) + dx[0].triangle(false, -1).transposed()), undo.transposed());
        return Expressions{product(y[0], (both.triangle(false) + both.triangle(false, -1)) * 0.5).triangle(false)};
      })[0];
}

/// Qᵀ dQ is antisymmetric and dR R⁻¹ upper triangular, and they add up to Qᵀ dA R⁻¹. Of a wide matrix, only the first
/// columns decide Q.
Expressions qr(X a) {
  return with_rule(
      Mode::forward, {a}, [](Xs x) { return qr_factors(x[0]); },
      [](Xs /*x*/, Xs y, Xs dx) {
        const Expression &q = y[0], &r = y[1];
        const Expression count = q.length(-1);
        const auto leading = [&](X m) {
          Expressions lengths = m.lengths();
          lengths.back() = count;
          return m.sliced(-1, 0, count).reshaped(lengths);
        };
        const Expression moved = product(leading(dx[0]), inverse({Form::upper}, leading(r)));
        const Expression inside = product(q.transposed(), moved), below = inside.triangle(false, -1);
        const Expression turn = below - below.transposed();
        return Expressions{product(q, turn - inside) + moved,
                           (product(q.transposed(), dx[0]) - product(turn, r)).triangle(true)};
      });
}

}  // namespace clew::frontend::differentiable
