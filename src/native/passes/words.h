// Gives a factor of a sum as words, each of which holds several steps of that sum.
#pragma once

#include <map>

#include "native/kernel/program.h"

namespace clew::native {

/// An element as another type. Between the two types of byte its top bit flips, which moves all values alike.
Expr recoded(DType type, Expr element);

/// Adds the stages that it needs to a block, which is being built.
class Words {
 public:
  Words(Program& program, Block& block) : program_(program), block_(block) {}

  /// The stage that new ones are for.
  void set_reader(const Stage& reader) { reader_ = &reader; }

  /// A read of a new stage that holds the value, over the axes that it uses.
  Expr tabulated(Expr value);

  /// Whether `in_place` can take `count` steps of an axis at once.
  static bool runs_along(Expr read, Expr axis, int count);
  /// The word at step `word` of such an axis, from a stage of `field`s in which that axis is innermost. Its producer
  /// mostly writes it so, and nothing is copied.
  Expr in_place(Expr read, Expr axis, Expr word, DType field);
  /// The same word, of `count` fields, from a copy. That suits weights, and any way to index them.
  Expr copied(Expr read, Expr axis, Expr word, DType field, int count);

 private:
  Stage& add(DType type, Exprs shape, std::vector<Piece> pieces);
  Stage& laid_out(Stage& source, size_t dim, DType field);

  Program& program_;
  Block& block_;
  const Stage* reader_ = nullptr;
  std::map<std::tuple<int, size_t, DType>, Stage*> laid_out_;
};

}  // namespace clew::native
