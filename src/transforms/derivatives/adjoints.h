// What reverse mode has found so far of the derivative by each value.
#pragma once

#include "transforms/shapes.h"

namespace clew::transforms {

/// A sum of contributions. Those to a part of the value wait as they are, so that each costs only its own size.
struct Adjoint {
  /// To the places from `start` along an axis whose size is fixed.
  struct Piece {
    int64_t axis, start, length;
    Term g;
  };
  /// To the places that a Gather read. Those axes are the first of `g`.
  struct Rows {
    int64_t axis;
    Term indices, g;
  };
  /// To a matrix: the outer products of the last axes of two tensors, summed over their others.
  struct Product {
    Term left, right;
    /// Values of the function that have their shapes, or those transposed.
    Term like_left, like_right;
  };
  using Update = std::function<Term(Term total)>;

  Term whole;
  std::vector<Piece> pieces;
  std::vector<Rows> rows;
  std::vector<Product> products;
  std::vector<Update> updates;
  /// Whether all of it comes through choices, such as Where. Its zeros then belong to what was not chosen.
  bool is_masked = true;

  void add(Term g);
  bool is_empty() const { return !whole && pieces.empty() && rows.empty() && products.empty() && updates.empty(); }
  /// The sum, in the shape of `x`. None if there is nothing.
  Term total(Term x) const;
};

/// ScatterElements that adds, also for halves. ONNX Runtime's ScatterND is no use here: its threads race for a place
/// that is named twice.
Term scatter_add(Term total, Term places, Term g, int64_t axis);
/// The same for rows along an axis. `g` has the axes of the indices first.
Term add_rows(Term total, const Adjoint::Rows& rows);

class Adjoints {
 public:
  /// For adding a contribution.
  Adjoint& of(Term x, bool is_masked);
  /// Removes it. It is empty if there was none.
  Adjoint take(Term x);
  /// Those that remain, in a fixed order.
  Terms values() const;

 private:
  std::unordered_map<const ir::Value*, Adjoint> adjoints_;
  Terms order_;
};

}  // namespace clew::transforms
