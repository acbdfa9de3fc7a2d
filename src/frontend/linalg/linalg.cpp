// The checks of `linalg`, and its plain calls.
#include "clew/linalg.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "clew/trace.h"
#include "frontend/linalg/derivatives.h"
#include "frontend/linalg/steps.h"
#include "os/locks.h"

namespace clew::detail::linear {
namespace {

using frontend::Expression;
using frontend::Expressions;
using frontend::Form;
namespace differentiable = frontend::differentiable;
using X = const Expression&;
using Function = std::function<Expressions(const Expressions&)>;

bool differ(const Dim& a, const Dim& b) { return a.is_fixed() && b.is_fixed() && a != b; }

Expression matrix(const char* function, const Value& given, Location where) {
  Expression a(given, where);
  if (a.rank() < 2) a.fail("{} takes matrices, but this is {}", function, a.type().str());
  return a;
}

Expression square(const char* function, const Value& given, Location where) {
  Expression a = matrix(function, given, where);
  std::vector<Dim> dims = a.dims();
  if (differ(dims.back(), dims.end()[-2])) a.fail("{} takes square matrices, but this is {}", function, a.type().str());
  if (dims.back().is_fixed() && dims.end()[-2].is_fixed()) return a;
  // The Reshape checks open sizes when the model runs.
  Expressions lengths = a.lengths();
  const int64_t known = dims.back().is_fixed() ? -1 : -2;
  lengths.end()[-3 - known] = lengths.end()[known];
  dims.end()[-3 - known] = dims.end()[known];
  return a.reshaped(lengths).known_as(dims);
}

/// The sizes of `b`, with batch axes that both broadcast to.
Expressions common_lengths(X a, X b) {
  const Expressions of_a = a.lengths();
  Expressions lengths = b.lengths();
  while (lengths.size() < of_a.size()) lengths.insert(lengths.begin(), a.index(1));
  for (int64_t back = 3; back <= std::ssize(of_a); ++back) {
    Expression& own = lengths.end()[-back];
    X other = of_a.end()[-back];
    if (own.number() == 1 || (!own.number() && other.number().value_or(1) != 1)) {
      own = other;
    } else if (!own.number() && !other.number()) {
      own = select(equal(own, 1), other, own);
    }
  }
  return lengths;
}

/// Each broadcast also checks the sizes that are open.
Expression solve_matrices(Form form, X a, X b) {
  const Expression n = b.length(-2).number() ? b.length(-2) : a.length(-1);
  const Expressions lengths = with_matrix(common_lengths(a, b), n, b.length(-1));
  const auto fitted = [](X x, const Expressions& wanted) {
    const Expressions own = with_matrix(x.lengths(), wanted.end()[-2], wanted.back());
    return (x.length(-2).number() ? x : x.reshaped(own)).broadcast(wanted);
  };
  return differentiable::solve(form, fitted(a, with_matrix(lengths, n, n)), fitted(b, lengths));
}

/// One matrix is factored once for a whole batch of right sides, which become its columns.
Expression solve_columns(Form form, X a, X b) {
  if (b.rank() == 1) return solve_matrices(form, a, b.unsqueezed({1})).squeezed({-1});
  if (a.rank() > 2 || b.rank() == 2) return solve_matrices(form, a, b);
  std::vector<int64_t> order = b.axes(none);
  std::swap(order[0], order.end()[-2]);
  const Expression rows_first = b.permuted(order);
  const Expressions lengths = rows_first.lengths();
  const Expression columns = std::accumulate(lengths.begin() + 1, lengths.end(), a.index(1), std::multiplies());
  return solve_matrices(form, a, rows_first.reshaped({lengths[0], columns})).reshaped(lengths).permuted(order);
}

/// What a plain call's model may assume: the sizes of small matrices, and which batch axes broadcast.
std::vector<Dim> built_in(X x) {
  std::vector<Dim> dims = x.dims();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const bool is_small = axis + 2 >= dims.size() && dims[axis].size <= frontend::kMostUnrolled;
    if (!is_small && dims[axis].size != 1) dims[axis] = {};
  }
  return dims;
}

/// Records the function, or runs it as one model. `name` tells it from all others.
Expressions run(std::string name, const Function& function, const Expressions& operands) {
  if (is_tracing()) return function(operands);
  std::vector<Value> inputs;
  for (X operand : operands) {
    const std::vector<Dim> dims = built_in(operand);
    name += inputs.emplace_back(placeholder("", Type::tensor(operand.dtype()), &dims)).type().str();
  }
  const auto untyped = [&](const std::vector<Value>& values) {
    Expressions given;
    for (const Value& value : values) given.emplace_back(value, Location());
    const Expressions results = function(given);
    return std::vector<Value>(results.begin(), results.end());
  };
  static os::Mutex mutex;
  static std::map<std::string, Model> models;
  std::unique_lock lock(mutex);
  auto found = models.find(name);
  if (found == models.end()) found = models.emplace(name, trace(untyped, inputs)).first;
  lock.unlock();

  const Location where = operands[0].where;
  for (X operand : operands) operand.datum(where);
  Expressions results;
  for (const Value& result :
       frontend::located(where, [&] { return found->second.call({operands.begin(), operands.end()}); }))
    results.emplace_back(result, where);
  return results;
}

Expression checked_solve(const char* function, Form form, X a, const Value& right) {
  const Expression b(right, a.where);
  const std::vector<Dim> of_a = a.dims(), of_b = b.dims();
  bool fits = !of_b.empty() && !differ(of_a.back(), of_b.end()[of_b.size() == 1 ? -1 : -2]);
  for (int64_t back = 3; back <= std::min(a.rank(), b.rank()); ++back) {
    const Dim &x = of_a.end()[-back], &y = of_b.end()[-back];
    fits &= !differ(x, y) || x.size == 1 || y.size == 1;
  }
  if (!fits) {
    a.fail("{}: the right side {} does not fit the matrix {}{}", function, b.type().str(), a.type().str(),
           b.rank() > 1 && b.rank() == a.rank() - 1 ? "; for a batch of vectors, write b[{ellipsis, new_axis}]" : "");
  }
  const auto solver = [&](const Expressions& given) { return Expressions{solve_columns(form, given[0], given[1])}; };
  return run(fmt::format("solve{}{}", static_cast<int>(form.part), form.has_unit_diagonal), solver, {a, b})[0];
}

}  // namespace

Value solve(const Value& a, const Value& b, Location where) {
  return checked_solve("solve", {}, square("solve", a, where), b);
}

Value solve_triangular(const Value& a, const Value& b, linalg::TriangularOptions options, Location where) {
  const Form form{options.lower ? Form::lower : Form::upper, options.unit_diagonal};
  const Expression triangle = square("solve_triangular", a, where);
  return checked_solve("solve_triangular", options.transpose ? form.transposed() : form,
                       options.transpose ? triangle.transposed() : triangle, b);
}

Value inverse(const Value& a, Location where) {
  const auto invert = [](const Expressions& given) {
    return Expressions{differentiable::inverse({}, given[0]).known_as(given[0].dims())};
  };
  return run("inverse", invert, {square("inverse", a, where)})[0];
}

Value cholesky(const Value& a, Location where) {
  const auto factor = [](const Expressions& given) {
    return Expressions{differentiable::cholesky(given[0]).known_as(given[0].dims())};
  };
  return run("cholesky", factor, {square("cholesky", a, where)})[0];
}

std::vector<Value> qr(const Value& a, Location where) {
  const Expressions factors =
      run("qr", [](const Expressions& given) { return differentiable::qr(given[0]); }, {matrix("qr", a, where)});
  return {factors.begin(), factors.end()};
}

}  // namespace clew::detail::linear
