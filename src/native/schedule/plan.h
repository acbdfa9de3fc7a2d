// Chooses a nest's register tile and the order of its loops.
#pragma once

#include <string>

#include "native/kernel/picker.h"
#include "native/machine/machine.h"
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
  /// If not 0, the rows go in blocks of this many tiles, and each block passes all the panels while it is in cache.
  int64_t block = 0;
  /// Whether a tile stores its sums, and a loop over its rows does the rest. That makes far less code.
  bool rolls_epilogue = false;

  /// How far one trip moves along an axis.
  int64_t step(Expr axis) const { return axis == vector_axis ? vectors * lanes : axis == row_axis ? rows : 1; }
  /// What is left of an open number of rows is done in tiles of this height.
  static int rows_of_a_remainder(int rows) { return (rows + 1) / 2; }
  std::string describe(const FlatNest& nest) const;
};

/// The nest must be normalised.
Plan plan_nest(const FlatNest& nest, const Machine& machine, Picker& picker);
/// One tile of whole vectors for a nest of a strip, if it is a short map or a short reduction to a scalar.
std::optional<Plan> plan_in_registers(const FlatNest& nest, int lanes);

/// If a load or the store runs across the vectors, takes rows along it: those of a tile are then transposed in
/// registers.
void tile_for_transposing(Plan& plan, const FlatNest& nest);

}  // namespace clew::native
