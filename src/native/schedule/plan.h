// Chooses how a nest is vectorised and tiled, by a cost model.
#pragma once

#include <string>

#include "native/kernel/target.h"
#include "native/schedule/nest.h"

namespace clew::native {

/// A register tile is `rows` steps of one axis by `vectors` vectors along another. With a sum of products for a body,
/// that is the micro-kernel of a matrix product or a convolution.
struct Plan {
  int lanes = 1;
  /// Empty if the lanes run along each reduction's last axis instead, or if there is nothing to vectorise.
  Expr vector_axis;
  int vectors = 1;
  Expr row_axis;
  int rows = 1;
  /// How many partial results each reduction keeps, to hide the latency of its operator.
  int ways = 1;
  /// The loops, outermost first.
  Exprs order;
  /// Whether the loops are ordered so that one panel of a large operand stays in cache.
  bool is_by_panels = false;
  /// Packed weights that are likely to come from memory, with the elements in each of their panels.
  std::vector<std::pair<Buffer*, int64_t>> streamed;

  /// How far one trip moves along an axis.
  int64_t step(Expr axis) const { return axis == vector_axis ? vectors * lanes : axis == row_axis ? rows : 1; }
  std::string describe(const FlatNest& nest) const;
};

struct Vectorisation {
  Expr axis;
  int lanes = 1;
  double cost = 0;
  /// Whether the lanes of a store lie apart.
  bool is_scattered = false;
};

/// The nest must be normalised.
Vectorisation choose_vectorisation(const FlatNest& nest, const Target& target);
/// If a load runs across the vectors, takes rows along it: the loads of a tile are then transposed in registers.
void tile_for_transposing(Plan& plan, const FlatNest& nest);
Plan plan_nest(const FlatNest& nest, const Target& target);

/// The cycles that a nest takes, roughly.
Expr work_of(const FlatNest& nest, const Plan& plan);

}  // namespace clew::native
