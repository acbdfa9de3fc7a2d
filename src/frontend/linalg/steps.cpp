#include "frontend/linalg/steps.h"

#include <algorithm>

#include "clew/control.h"

namespace clew::frontend {
namespace {

using Step = std::function<Expressions(const Expression& k, const Expression& state)>;

/// The last state, then what else the steps give, stacked.
std::vector<Value> loop(const Expression& count, const Expression& state, bool has_rows, const Step& step) {
  const Location where = state.where;
  const auto body = [&](const Value* inputs) {
    const Expressions results = step({inputs[0], where}, {inputs[2], where});
    return detail::Trip{{}, {results[0]}, {results.begin() + 1, results.end()}};
  };
  return detail::run_loop(&count, nullptr, {state}, body, has_rows, where);
}

}  // namespace

std::optional<int64_t> unrolled_count(const Expression& count) {
  const std::optional<int64_t> fixed = count.number();
  return fixed && *fixed <= kMostUnrolled ? fixed : std::nullopt;
}

Expression columns_of(const Expression& m, const Side& start, const Expression& count) {
  const Expression first = m.index(start);
  if (first.number() && count.number() && m.length(-1).number()) return m.sliced(-1, first, first + count);
  return m("Gather", {positions(count) + first}, {{"axis", int64_t{-1}}});
}

Expression Trapezoid::part(const Expression& k, const Expression& start, const Expression& count) const {
  if (rows_.empty()) return columns_of(stacked_("Gather", {k}), start, count);
  return columns_of(rows_[k.number().value()], start - k, count);
}

Expression Trapezoid::diagonal(const Expression& k) const {
  return rows_.empty() ? stacked_("Gather", {k}).picked(-1, k) : rows_[k.number().value()].picked(-1, 0);
}

Expression Trapezoid::matrix(const Expressions& lengths) const {
  if (rows_.empty()) {
    std::vector<int64_t> order = stacked_.axes(none);
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    return stacked_.permuted(order).reshaped(lengths);
  }
  Expressions whole;
  for (const Expression& row : rows_) whole.push_back(row.padded(-1, whole.size(), 0));
  return joined(whole, -2).reshaped(lengths);
}

Expression repeat(const Expression& count, Expression state,
                  const std::function<Expression(const Expression& k, const Expression& state)>& step) {
  const std::optional<int64_t> fixed = unrolled_count(count);
  if (!fixed) {
    const auto only = [&](const Expression& k, const Expression& current) { return Expressions{step(k, current)}; };
    return {loop(count, state, false, only)[0], state.where};
  }
  for (int64_t k = 0; k < *fixed; ++k) state = step(state.index(k), state);
  return state;
}

std::vector<Trapezoid> sweep(const Expression& count, Expression state, size_t results,
                             const std::function<Expressions(const Expression& state)>& step) {
  std::vector<Trapezoid> all;
  if (const std::optional<int64_t> fixed = unrolled_count(count)) {
    std::vector<Expressions> rows(results);
    for (int64_t k = 0; k < *fixed; ++k) {
      const Expressions given = step(state);
      state = given[0];
      for (size_t i = 0; i < results; ++i) rows[i].push_back(given[i + 1]);
    }
    // Where there is no step, the state has no elements either.
    for (Expressions& each : rows)
      all.push_back(each.empty() ? Trapezoid(state.unsqueezed({0})) : Trapezoid(std::move(each)));
    return all;
  }
  const Expression rows = state.length(-2), columns = state.length(-1);
  const std::vector<Value> stacked = loop(count, state, true, [&](const Expression& k, const Expression& current) {
    // The slices take all there is, and show how large that can be to whoever plans the memory.
    Expressions given = step(current.sliced(-2, 0, larger(rows - k, 0)).sliced(-1, 0, larger(columns - k, 0)));
    for (size_t i = 1; i <= results; ++i) given[i] = given[i].padded(-1, k, 0);
    return given;
  });
  for (size_t i = 1; i <= results; ++i) all.emplace_back(Expression(stacked[i], state.where));
  return all;
}

}  // namespace clew::frontend
