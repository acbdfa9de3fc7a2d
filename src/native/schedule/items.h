// Finds the axes along which the trips of a loop treat each item by itself.
#pragma once

#include <unordered_set>

#include "native/schedule/nest.h"

namespace clew::native {

using NestLoop = WhileOf<Nest>;

/// The parts of the condition of a Loop or Scan. One with no limit has no counter either.
struct LoopControl {
  Expr goes_on, counter, limit;
};
/// Empty for any other loop.
std::optional<LoopControl> control_of(const NestLoop& loop);

/// One axis of several tensors, along which no element depends on another.
struct ItemAxis {
  Expr extent;
  /// Which of its axes it is, for each tensor that has it.
  std::unordered_map<const Stage*, size_t> dims;
  /// The loops of nests and reductions that run along it.
  std::unordered_set<Expr> axes;
};
using ItemAxes = std::vector<ItemAxis>;

/// Whether a reduction runs along any of the items. It is then a *summary*, such as whether any item goes on.
bool is_summary(Expr e, const ItemAxes& items);

/// What a loop writes and sets, at any depth. Stages that share a buffer are one *tensor*, which the first stands for.
struct LoopSurvey {
  LoopSurvey(const Program& program, NestLoop& loop);

  /// Null for a stage from outside the loop.
  Stage* tensor_of(const Stage& stage) const;
  /// All the axes along which the items are independent, in the order of the state's own.
  ItemAxes item_axes() const;

  const Program& program;
  NestLoop& loop;
  /// Whether it only has nests that write tensors of one shape each, scalar work, branches, and more such loops.
  bool is_regular = true;
  std::vector<Nest*> nests;
  std::vector<Stage*> tensors;
  /// The loop's own state, and the tensors that get a row in each of its trips.
  std::vector<Advance> state;
  std::vector<Stage*> stacks;
  /// The values that each symbol is set to, and the writes of each tensor.
  std::unordered_map<Expr, Exprs> assignments;
  std::unordered_map<const Stage*, std::vector<const Nest::Write*>> writes;

 private:
  struct Access {
    Stage* tensor;
    Exprs indices;
  };
  const void* key_of(const Stage& stage) const;
  Stage* add_tensor(Stage& stage);
  void add_write(const Nest::Write& write);
  void add_reads(const Exprs& roots);
  bool try_spread(ItemAxis& item) const;
  bool keeps_apart(const ItemAxis& item) const;
  void add_ranges_of_indices(ItemAxis& item) const;

  std::unordered_map<const void*, Stage*> by_key_;
  std::vector<Access> accesses_;
};

}  // namespace clew::native
