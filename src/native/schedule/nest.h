// Loop nests: the unit that is planned, vectorised and grouped into kernels.
#pragma once

#include <unordered_map>

#include "native/kernel/program.h"

namespace clew::native {

/// Loops over `axes` that write elements of stages, before any layout is known.
struct Nest {
  struct Write {
    Stage* stage;
    Exprs indices;
    Expr value;
  };
  Exprs axes;
  std::vector<Write> writes;
  std::set<int> origins;

  Exprs reads() const;
  bool has_reduce() const;
};

/// The same loops in terms of buffers and positions.
struct FlatNest {
  Exprs axes;
  std::vector<Store> stores;

  /// The positions and the values.
  Exprs exprs() const;
  void rewrite(const std::function<Expr(Expr)>& change);
};

std::set<const Stage*> stages_of(const Exprs& reads);

/// For each stage, how many nests and statements read it.
using ReaderCounts = std::unordered_map<const Stage*, int>;
ReaderCounts count_readers(Program& program);

/// The nests that compute these stages, in order. A nest absorbs later ones that use its values where it makes them,
/// and a value that nothing else reads is then not written at all.
std::vector<Nest> build_nests(std::span<Stage* const> stages, ReaderCounts& readers);

/// Turns reads into loads, by the strides that the stages have now.
Expr flatten(Expr e);
FlatNest flatten(const Nest& nest);

}  // namespace clew::native
