// A model as kernels of loops over memory: what a schedule is turned into, and all that code generation knows.
#pragma once

#include "native/kernel/program.h"
#include "native/machine/machine.h"

namespace clew::native {

struct Loop;
using Loops = std::vector<Loop>;

/// Runs the body for `axis` from `begin` up to `end`.
struct For {
  Expr axis, begin, end;
  Loops body;
};

/// Chooses between tiles, such as a whole one and a remainder.
struct When {
  Expr condition;
  Loops then, otherwise;
};

struct Loop : std::variant<For, When, Stores> {
  using variant::variant;
};

struct Routine;

/// A call of a routine. The first has the routine's own buffers and symbols for its arguments.
struct Kernel {
  std::shared_ptr<Routine> routine;
  std::vector<Buffer*> buffers;
  Exprs symbols;
  std::set<int> origins;
  int number = 0;
};

/// Loops that allocate nothing. The layers of a network share them.
struct Routine {
  /// A loop that threads may share: each is told the range of its `count` trips to run through the two symbols.
  struct Range {
    Expr begin, end, count;
  };
  Loops body;
  std::vector<Range> ranges;
  /// An estimate of the cycles that it takes on one thread.
  Expr work;
  /// The schedule in words, a line for each loop nest.
  std::vector<std::string> notes;
  /// In place of a body: a loop of `Tasks`, which only assigns, stores, checks, branches, loops and runs kernels.
  BlockOf<Kernel> procedure;
  bool is_uneven = false;
  /// Whether the procedure has checks, or loops that the host may stop.
  bool can_fail = false;
  /// What a kernel gives it, and the buffers that lie on its own stack.
  std::vector<Buffer*> buffers, locals;
  Exprs symbols;

  /// Fills in those three, and `can_fail`. `worker` is the symbol that tells which thread this is.
  void find_parameters(Expr worker);
  /// Whether it is written in place, so that its tensors can live in registers. Only one kernel then has it.
  bool is_tiny() const;
};

struct LoopProgram {
  /// For its inputs, outputs, symbols and failures. Its body has become this one's.
  Program& source;
  const Machine& machine;
  BlockOf<Kernel> body;
  int slots = 0, kernels = 0;
  /// The threads that may compile it.
  int64_t compilers = 1;
  /// If profiling: an int64 for the number of calls, then one for the nanoseconds spent in each kernel.
  Buffer* clocks = nullptr;
};

}  // namespace clew::native
