// Stages: tensors as definitions, which say what each element is and nothing about where it lies.
#pragma once

#include <set>

#include "clew/array.h"
#include "native/kernel/expr.h"

namespace clew::native {

/// A box of a stage's elements: at `offset + axes`, the stage holds `value`.
struct Piece {
  Exprs offset, axes;
  Expr value;
};

struct Stage {
  int id = 0;
  /// Undefined if only the host can look into the value, as with a string.
  DType type{};
  Exprs shape;
  /// They tile the shape. None if the elements come from outside, or if statements set them.
  std::vector<Piece> pieces;
  /// The elements of a weight.
  Array literal;
  /// For a small tensor such as a shape: its elements in row-major order, free of reads.
  Exprs elements;
  /// Whether the shape and the elements are the same in every call.
  bool is_constant = false;
  /// Whether readers work the elements out themselves, however often they need them, as with compressed weights.
  bool stays_inline = false;
  /// Whether it is one of the many that unrolling small axes makes, which are meant to share a nest.
  bool is_component = false;
  /// Tells apart the blocks that define stages.
  int scope = 0;
  /// The graph's nodes whose work this is, as indices into `Program::origins`.
  std::set<int> origins;

  Exprs values() const;
  /// What `is_constant` may be, going by the formulas.
  bool is_same_in_every_call() const;
};

/// An element of a stage. Folds if it is known.
Expr read(Stage& stage, Indices indices);
/// The int32 that starts at an element. The stage must have a place, in which that lies on a word's boundary.
Expr read_word(Stage& stage, Indices indices);
/// What a read of a stage of one piece stands for.
Expr definition_of(Expr read);
/// The stages that these expressions read, in order of first mention.
std::vector<Stage*> stages_read_by(Indices roots);

}  // namespace clew::native
