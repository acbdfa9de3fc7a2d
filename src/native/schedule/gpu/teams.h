// The schedule of a kernel on a GPU. Each trip of its shared loops is an *item*, and a *team* of threads runs all the
// nests of one item. A map has teams of one; a softmax has a team for each row.
#pragma once

#include "native/kernel/picker.h"
#include "native/schedule/nest.h"

namespace clew::native {

/// A sum of products whose first factor is the same for all columns, and its second for all rows.
struct Product {
  Expr sum, left, right;
  Exprs batch, rows, columns;
};
/// Empty unless the formulas have one reduction, and it is such a sum.
std::optional<Product> as_product(Indices axes, Indices values);

struct Teams {
  /// Both are powers of two.
  int size = 1, per_group = 1;
  /// Which of its group's teams this is.
  Expr number = 0;
  /// Whether neighbouring threads are in neighbouring teams, and not in one.
  bool lie_across = false;
  /// The items that a team of one takes together, so that their loads overlap.
  int items_at_once = 1;
  /// In place of all that: whether it is one product, of which each group takes a tile.
  bool are_tiles = false;

  std::string describe() const;
};

/// Finds room for what only the nests of one item use: in a thread's registers, or in the memory of its group.
class TeamMemory {
 public:
  explicit TeamMemory(const Teams& teams) : teams_(teams) {}
  /// The position at which this team's elements start. Empty if there is no room.
  Expr operator()(Buffer& buffer, Expr elements);

 private:
  const Teams& teams_;
  int64_t bytes_taken_ = 0;
};

/// The product of the axes' extents, with an open one taken to be large.
double likely_count(Indices axes);

/// A product of reals may overflow in another order, so threads never share one.
inline bool keeps_its_order(Expr reduction) { return reduction->combiner() == Op::mul && is_real(reduction->type); }

/// A reduction's term at a row-major position of its axes, which is below `limit`. Past its end, one that changes
/// nothing.
Expr term_at(Expr reduction, Expr position, Expr limit);

/// Nests that follow each other, and how many of their first axes make an item.
struct TeamWork {
  std::vector<Nest> nests;
  size_t depth = 0;
};
std::vector<TeamWork> group_for_teams(std::vector<Nest> nests, const Program& program, Picker& picker);

/// For several nests.
Teams choose_teams(const TeamWork& work, Picker& picker);
/// For a nest by itself, whose elements are the items. It must be normalised.
Teams choose_teams(const FlatNest& nest, Picker& picker);

}  // namespace clew::native
