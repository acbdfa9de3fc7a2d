// Step-by-step scalar code, for the operators that no formula describes: scatters, prefixes, sorts and searches.
// It is not fused and seldom vectorised, so whatever can be a map or a fold should be one, before or after.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// A scalar that is assigned again and again.
class Variable {
 public:
  Variable(Builder& b, Expr initial);
  /// The value at this point, which later assignments leave alone.
  Expr get() const;
  void set(Expr value) const;

 private:
  Builder& b_;
  Expr symbol_;
};

/// A tensor whose elements are assigned one at a time. Indices are not checked.
class Table {
 public:
  Table(Builder& b, Lazy initial);
  /// With elements that are undefined until they are set.
  Table(Builder& b, DType type, const Exprs& shape);

  /// The element at this point, which later assignments leave alone.
  Expr get(const Exprs& indices) const;
  /// `atomic` is as in a `Store`.
  void set(const Exprs& indices, Expr value, std::optional<Op> atomic = {}) const;
  /// Sets an element to a function of what it holds.
  void update(const Exprs& indices, const std::function<Expr(Expr)>& change) const {
    set(indices, change(stored_(indices)));
  }
  /// The contents, once nothing more will be set.
  Lazy result() const { return stored_; }
  Lazy first_rows(Expr count) const { return b_.map(with(stored_.shape(), 0, count), stored_); }

 private:
  Builder& b_;
  Lazy stored_;
};

/// `condition` is evaluated before each trip.
void repeat_while(Builder& b, const std::function<Expr()>& condition, const std::function<void()>& body);
/// Visits a box of indices in row-major order.
void for_each_index(Builder& b, const Exprs& extents, const std::function<void(Indices)>& body);
/// As `for_each_index`, but the last index may be a vector. The body may only set elements that differ along that.
void for_each_vector(Builder& b, const Exprs& extents, const std::function<void(Indices)>& body);
/// Visits a box of indices on many threads, in about `work` cycles in all. The body makes no stage, table or check, and
/// its variables are its own. It may index memory by `Program::worker`, which is below the number of visits.
void for_each_task(Builder& b, const Exprs& extents, Expr work, std::string note,
                   const std::function<void(Indices)>& body);
/// The same with a thread of a GPU for each visit, which has no vectors and no `worker`.
void for_each_thread(Builder& b, const Exprs& extents, std::string note, const std::function<void(Indices)>& body);
/// Visits the positions below `count` at which a rare condition holds. It is also asked of vectors of positions.
void for_each_where(Builder& b, Expr count, const std::function<Expr(Expr)>& holds,
                    const std::function<void(Expr)>& body);
void when(Builder& b, Expr condition, const std::function<void()>& then, const std::function<void()>& otherwise = {});
/// Computes just one of two tensors, whose type and shape are the same and do not depend on what either emits.
Lazy either(Builder& b, Expr condition, const std::function<Lazy()>& then, const std::function<Lazy()>& otherwise);

}  // namespace clew::native
