// Loop nests: the unit that is planned, vectorised and grouped into kernels.
#pragma once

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
  /// In a program for a GPU: why the CPU runs it. Empty if the GPU does.
  std::string_view obstacle;

  Exprs values() const;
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
  /// Has an axis take only `count` steps from `first`, or those that are left. Gives the axis that counts them.
  Expr narrow(Expr axis, Expr first, int64_t count);
};

/// Nests within shared loops, whose axes they may use.
struct FlatGroup {
  Exprs shared;
  std::vector<FlatNest> nests;
  std::set<int> origins;

  /// Drops the shared loops of one trip, which stand as 0. The last stays if it is alone, as the nests still have to
  /// run in one routine: what passes between them lies in its own memory.
  void drop_single_trips();
};

FlatNest flatten(const Nest& nest, const StorageTable& storage);

/// For each stage, how many nests and statements read it.
using ReaderCounts = std::unordered_map<const Stage*, int>;

/// Takes the program's body, and gives each piece of its stages a nest. A nest absorbs later ones that use its values
/// where it makes them, and a value that nothing else reads is then not written at all.
BlockOf<Nest> merge_nests(Program& program);

class Printer;
void print_work(Printer& printer, const Nest& nest);

}  // namespace clew::native
