// Chooses the axis along which a nest's lanes run.
#pragma once

#include "native/machine/machine.h"
#include "native/schedule/nest.h"

namespace clew::native {

struct Vectorisation {
  /// Empty if the lanes run along each reduction's last axis instead, or if there is nothing to vectorise.
  Expr axis;
  int lanes = 1;
  /// In operations, for the whole nest.
  double cost = 0;
};

/// The nest must be normalised.
Vectorisation choose_vectorisation(const FlatNest& nest, const Machine& machine);
/// The lanes that a nest would have along one of its axes, or along its reductions if `axis` is empty.
int lanes_along(Expr axis, const FlatNest& nest, const Machine& machine);
/// The axis along which the neighbours of a position lie, if its lanes lie so far apart that it is best transposed.
Expr axis_to_transpose(Expr position, const FlatNest& nest, Expr vector_axis, int lanes);

}  // namespace clew::native
