// A schedule: every choice of layout, loops, tiles and packing, as a value. `loops/apply.h` carries it out.
#pragma once

#include "native/schedule/gpu/teams.h"
#include "native/schedule/plan.h"

namespace clew::native {

/// An operand as tiles read it: panels as wide as the tile, in each of which the reduction's steps follow each other.
struct Panels {
  Exprs outer, steps;
  Expr axis;
  int64_t width;

  Exprs shape() const;
  Expr position() const;
};

/// A constant that is to be copied into panels, once.
struct PackedWeights {
  /// The load that it replaces.
  Expr source;
  Panels panels;
  /// It has no contents yet, and other nests may share it.
  Buffer* buffer;
  /// Whether it is likely to come from memory, and so is fetched ahead.
  bool is_streamed;
};

struct PlannedNest {
  FlatNest nest;
  Plan plan;
  std::vector<PackedWeights> weights;
  /// Whether it only copies an operand of a later nest into panels.
  bool is_packing = false;
  /// Where the sums of a tile wait, if its plan rolls the epilogue.
  Buffer* sums = nullptr;
  /// Weights that the next trip of the shared loops decodes, to be fetched meanwhile: their first, and their count.
  std::vector<std::pair<Expr, int64_t>> upcoming;

  std::string describe() const { return (is_packing ? "packs an operand: " : "") + plan.describe(nest); }
};

/// Nests that run in turn within shared loops. Without any, each becomes a kernel of its own.
struct Group {
  Exprs shared;
  std::vector<PlannedNest> nests;
  std::set<int> origins;
  /// How many of the first nests need not be repeated in the last shared loop, and so run before it.
  size_t hoisted = 0;
  /// Whether it is part of a task, which one thread runs.
  bool is_in_a_task = false;
  /// Set if it is a kernel of a GPU. Its nests then have no plans.
  std::optional<Teams> teams;
  /// As that of a `Nest`.
  std::string_view obstacle;
};

/// Its statements load from buffers, and read no stage.
using Schedule = BlockOf<Group>;

/// Adds buffers to the program, and changes nothing else of it.
Schedule choose_schedule(BlockOf<Nest> nests, Program& program, const Machine& machine, Picker& picker);

class Printer;
void print_work(Printer& printer, const Group& group);

/// What the steps of `choose_schedule` share.
struct Scheduling {
  Program& program;
  const Machine& machine;
  Picker& picker;
  /// The program's, and the layouts that have been chosen so far.
  StorageTable storage;
  /// By the constant that they are copies of.
  std::unordered_multimap<const Buffer*, PackedWeights> packed;
};

}  // namespace clew::native
