// The kernel IR: stages that define tensors element by element, and the statements that order them.
//
// Lowering writes `Compute` statements. Scheduling replaces them with `Reserve` and `Kernel`, and every read with a
// load, which is all that code generation knows.
#pragma once

#include <deque>
#include <memory>
#include <set>
#include <string>
#include <variant>

#include "clew/array.h"
#include "clew/options.h"
#include "native/kernel/expr.h"
#include "native/kernel/target.h"

namespace clew::native {

/// Memory for elements of one type.
struct Buffer {
  enum class Kind : uint8_t {
    /// Not yet placed: the memory planner makes it `stack` or `slot`.
    temporary,
    input,
    output,
    constant,
    /// Owned by the host, which made it in an `External` call.
    external,
    stack,
    slot,
    /// On the stack of the one kernel that uses it.
    local,
  };
  DType type{};
  Kind kind = Kind::temporary;
  int id = 0;
  /// The number of the input, output, handle or slot; on a stack, the number of elements.
  int64_t index = 0;
  Array constant;
};

struct Container;

/// A box of a stage's elements: at `offset + axes`, the stage holds `value`.
struct Piece {
  Exprs offset, axes;
  Expr value;
};

/// A tensor. Most are never stored: their definition is inlined into their readers.
struct Stage {
  DType type{};
  Exprs shape;
  /// They tile the shape, the largest first. None if the elements come from outside, or from control flow.
  std::vector<Piece> pieces;
  /// Set by lowering where the stage is pinned to a given place, otherwise by scheduling if it is stored at all.
  Buffer* buffer = nullptr;
  bool is_pinned = false;
  /// An element lies at `first` plus its indices times the strides.
  Exprs strides;
  Expr first = 0;
  /// Whether the shape and the elements are the same in every call.
  bool is_constant = false;
  /// Whether the buffer already holds the elements that no piece defines.
  bool appends = false;
  /// For a small tensor such as a shape: its elements in row-major order, free of reads.
  Exprs elements;
  /// The graph's node that this came from, as an index into `Program::origins`.
  int origin = -1;
  /// The nodes whose work was moved into it.
  std::set<int> absorbed;
  /// Tells apart the blocks that define stages.
  int scope = 0;
  /// Whether only the host can look into this value, as with a string or a sequence; and what is known of its type.
  bool is_opaque = false;
  Type opaque_type;
  /// Set for a sequence or optional that is made of other stages.
  std::shared_ptr<const Container> container;
  /// Whether readers work the elements out themselves, however often they need them, as with compressed weights.
  bool stays_inline = false;
  /// For float16 or bfloat16: the floats that this was rounded from, which operators read instead.
  Stage* unrounded = nullptr;
  /// Whether statements set the elements one by one, in a buffer that holds nothing else.
  bool is_table = false;
};

/// An element of a stage. Folds if it is known.
Expr read(Stage& stage, Indices indices);
Buffer::Kind kind_of(const Stage& stage);

struct Statement;
using Block = std::vector<Statement>;

/// The place at which a stage may be computed.
struct Compute {
  Stage* stage;
};

struct Assign {
  Expr symbol, value;
  /// Whether the symbol is set elsewhere too, so that the statement has to stay where it is.
  bool is_update = false;
};

/// Ends the call with `Program::failures[failure]` unless the condition holds.
struct Check {
  Expr condition;
  int failure;
  Exprs details;
};

struct Branch {
  Expr condition;
  Block then, otherwise;
};

struct While {
  Expr condition;
  Block body;
  /// Whether each trip first looks whether the host wants the call to stop.
  bool can_stop = false;
};

/// Makes `current` hold what `next` holds, at the end of a trip. What `next` then holds is undefined.
struct Advance {
  Buffer *current, *next;
};

/// Has the host run a node. Operands lie row-major in their buffers. The host sets the results'
/// buffers and the symbols that are their shapes.
struct External {
  int id;
  std::vector<Stage*> operands, results;
};

/// Gives a buffer room for a shape.
struct Reserve {
  Buffer* buffer;
  Exprs shape;
  bool keeps_contents = false;
};

/// Runs the body for `axis` from `begin` up to `end`.
struct For {
  Expr axis, begin, end;
  Block body;
};

struct Store {
  Buffer* buffer;
  Expr position, value;
  /// Which lanes are stored; empty for all.
  Expr mask;
};

/// Stores that do not depend on each other. Their reductions over the same axes run as one loop.
struct Stores {
  std::vector<Store> stores;
  /// Loads of memory that is wanted soon: they are asked for in the innermost loop of the reductions, and not waited
  /// on.
  Exprs prefetches;
};

/// Loops that cannot fail and that allocate nothing.
struct Kernel {
  /// A loop that threads may share: each is told the range of its `count` trips to run through the two symbols.
  struct Range {
    Expr begin, end, count;
  };
  Block body;
  std::vector<Range> ranges;
  /// An estimate of the cycles that it takes on one thread.
  Expr work;
  std::set<int> origins;
  /// The schedule in words, a line for each loop nest.
  std::vector<std::string> notes;
  int number = 0;
};

struct Statement
    : std::variant<Compute, Assign, Check, Branch, While, Advance, External, Reserve, For, Stores, Kernel> {
  using variant::variant;
  // Out of line, as each is a switch over every kind.
  Statement(const Statement& other);
  Statement(Statement&& other) noexcept;
  Statement& operator=(const Statement& other);
  Statement& operator=(Statement&& other) noexcept;
  ~Statement();
};

/// Why a call stopped.
struct Failure {
  /// The node at fault. Without one, the message is complete.
  std::string node;
  /// Each "{}" stands for one of the check's details.
  std::string message;
  /// Whether this only means that the code was specialised for other inputs.
  bool is_miss = false;
};

/// Puts the details into a message. Those that are missing read as "?".
std::string fill_in(std::string_view message, std::span<const std::optional<int64_t>> details);

/// A node of the graph.
struct Origin {
  std::string op, description;
};

struct Program {
  Target target;
  Precision precision = Precision::exact;
  bool allows_winograd = true;
  Block body;
  /// Each has its buffer, and for each axis a fixed size or a symbol of its own. Null for one that is left out.
  std::vector<Stage*> inputs;
  std::vector<Stage*> outputs;
  /// Set when the program starts: how many threads may run at once. Within a kernel: which of them this is.
  Expr workers = new_size(1, 2), worker = new_size(0, 0);
  /// For random numbers: two that the host gives for each call, and a count of the draws within it.
  Expr entropy = new_symbol(DType::uint64), call_number = new_symbol(DType::uint64), draws = new_symbol(DType::uint64);
  std::vector<Failure> failures;
  std::vector<Origin> origins;
  int slots = 0, kernels = 0;
  /// If profiling: an int64 for the number of calls, then one for the nanoseconds spent in each kernel.
  Buffer* clocks = nullptr;
  /// How many values the host holds for `external` buffers.
  int handles = 0;
  /// Of the constants that the model came with.
  size_t weight_bytes = 0;
  std::deque<Stage> stages;
  std::deque<Buffer> buffers;

  Buffer& add_buffer(DType type, Buffer::Kind kind = Buffer::Kind::temporary, int64_t index = 0);
  Buffer& add_constant(Array array);
};

/// Calls `visitor` on the expressions that a statement evaluates itself, not those of the blocks inside it.
void for_each_expr(Statement& statement, const std::function<void(Expr&)>& visitor);
/// Calls `visitor` on the blocks directly inside a statement.
void for_each_block(Statement& statement, const std::function<void(Block&)>& visitor);
/// Calls `visitor` on each statement at any depth, outermost first.
void for_each_statement(Block& block, const std::function<void(Statement&)>& visitor);
/// The stages that lie in a given place, or that statements or other such stages read, in order.
std::vector<Stage*> needed_stages(Block& block);
/// All the expressions of a block at any depth, with the extents of their reductions.
Exprs exprs_in(Block& block);
/// The buffers that a block's loops load and store, in order of first mention.
std::vector<Buffer*> buffers_in(Block& block);

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

/// Calls the case that takes this kind of statement.
template <class... Cases>
void match(Statement& statement, Cases&&... cases) {
  std::visit(Overloaded<std::decay_t<Cases>...>{std::forward<Cases>(cases)...},
             static_cast<Statement::variant&>(statement));
}

}  // namespace clew::native
