// The steps of a factorisation: written out if they are few, and otherwise a Loop.
#pragma once

#include <functional>

#include "frontend/numpy/expression.h"

namespace clew::frontend {

/// The most steps that are written out.
inline constexpr int64_t kMostUnrolled = 12;
/// Nothing if the steps make a Loop.
std::optional<int64_t> unrolled_count(const Expression& count);

/// `count` columns from `start` on. Unlike a slice's, their number is seen to be `count` where it is open, so that
/// nothing may broadcast and the state of a loop keeps its width.
Expression columns_of(const Expression& m, const Side& start, const Expression& count);

/// Rows of which the k-th starts in column k, as the steps leave them.
class Trapezoid {
 public:
  explicit Trapezoid(Expressions rows) : rows_(std::move(rows)) {}
  /// Whole rows, along the first axis.
  explicit Trapezoid(Expression stacked) : stacked_(std::move(stacked)) {}

  /// Of row k, as a matrix of one row.
  Expression part(const Expression& k, const Expression& start, const Expression& count) const;
  Expression diagonal(const Expression& k) const;
  /// All the rows, with zeros before each.
  Expression matrix(const Expressions& lengths) const;

 private:
  Expressions rows_;
  Expression stacked_;
};

/// The last state of `count` steps. The state may change its sizes.
Expression repeat(const Expression& count, Expression state,
                  const std::function<Expression(const Expression& k, const Expression& state)>& step);

/// Each step gives the next state, which has a row and a column less, then a row for each of `results` trapezoids.
std::vector<Trapezoid> sweep(const Expression& count, Expression state, size_t results,
                             const std::function<Expressions(const Expression& state)>& step);

}  // namespace clew::frontend
