// Putting elements in order, as scalar procedures.
#pragma once

#include "native/lower/procedure.h"

namespace clew::native {

/// An integer that orders as the element does. NaN is the largest, and the two zeros are equal.
Expr sort_key(Expr element);

/// Orders positions by their keys, and equal keys by position.
Expr by_key(Expr key, Expr position, Expr other_key, Expr other_position);

/// A strict order on positions. It may emit statements.
using Precedes = std::function<Expr(Expr, Expr)>;

/// Positions, with the one that precedes all others on top.
class Heap {
 public:
  /// With `rows`, there is one for each index of that shape, and `use_row` picks it.
  Heap(Builder& b, Expr capacity, Precedes precedes, const Exprs& rows = {});

  void use_row(Indices row) { row_.assign(row.begin(), row.end()); }

  /// Starts again with those positions below `count` that are wanted, for which there must be room.
  void fill(Expr count, const std::function<Expr(Expr)>& is_wanted = {}) const;
  Expr size() const { return size_.get(); }
  Expr at(Expr place) const { return entries_.get(indices_of(place)); }
  void replace_top(Expr position) const { sink(0, position); }
  /// Moves the top to just behind the end, and gives it.
  Expr pop() const;
  /// Pops all, which leaves them in reverse order.
  void drain() const;

 private:
  Exprs indices_of(Expr place) const;
  void sink(Expr place, Expr position) const;

  Builder& b_;
  Precedes precedes_;
  Table entries_;
  Variable size_;
  Exprs row_;
};

/// Sorts positions by their keys, a byte at a time, and leaves those with equal keys in order.
class RadixSort {
 public:
  RadixSort(Builder& b, Expr count, DType key_type);

  void sort(const std::function<Expr(Expr position)>& key) const;
  Expr at(Expr rank) const { return positions_.get({passes_ % 2, rank}); }

 private:
  Builder& b_;
  Expr count_;
  int passes_;
  /// Each pass reads one row of the first two, and writes the other.
  Table keys_, positions_, starts_;
};

}  // namespace clew::native
