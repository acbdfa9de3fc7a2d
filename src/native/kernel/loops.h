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

/// Waits for the other threads of a GPU's group, all of which get here, and then sees what they have stored.
struct Barrier {};

struct Loop : std::variant<For, When, Stores, Barrier> {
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

  /// A formula of the routine's symbols, in terms of this call's.
  Expr in_own_symbols(Expr e) const;
};

/// The threads that run a routine on a GPU: `groups` of `threads` each. The two symbols tell each which it is.
struct Grid {
  Grid(Expr groups, int threads);

  Expr groups;
  int threads;
  Expr group, thread;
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
  /// Set if it runs on a GPU. A procedure then has a thread for each task.
  std::optional<Grid> grid;
  /// Whether the procedure has checks, or loops that the host may stop.
  bool can_fail = false;
  /// What a kernel gives it, and the buffers that lie on its own stack or in its group's memory.
  std::vector<Buffer*> buffers, locals;
  Exprs symbols;
  std::set<const Buffer*> written;

  /// Fills in those four, and `can_fail`. `worker` is the symbol that tells which thread this is.
  void find_parameters(Expr worker);
  /// Whether it is written in place, so that its tensors can live in registers. Only one kernel then has it.
  bool is_tiny() const;
};

/// What a call of code for a GPU leaves to the CPU, if each branch is taken.
struct HostShare {
  int steps = 0;
  /// Tensors that are copied, and how many of those copies a loop repeats.
  int uploads = 0, downloads = 0, repeated = 0;
};

struct LoopProgram {
  /// For its inputs, outputs, symbols and failures. Its body has become this one's.
  Program& source;
  const Machine& machine;
  BlockOf<Kernel> body;
  int slots = 0, kernels = 0;
  /// For a GPU: the numbers that `place::Mirrored` takes.
  int mirrored = 0;
  HostShare host_share;
  /// The threads that may compile it.
  int64_t compilers = 1;
  /// If profiling: an int64 for the number of calls, then one for the nanoseconds spent in each kernel.
  Buffer* clocks = nullptr;

  /// The runtime's number for a buffer that has memory on a GPU too, other than a constant.
  std::optional<int64_t> mirror_of(const Buffer& buffer) const;
  int64_t mirror_count() const;
};

}  // namespace clew::native
