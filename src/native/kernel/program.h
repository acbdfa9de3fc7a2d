// A model as stages and the statements that order them: what lowering writes and the tensor passes rewrite.
#pragma once

#include <deque>
#include <string>

#include "clew/options.h"
#include "native/kernel/statements.h"

namespace clew::native {

/// The place at which a stage may be computed.
struct Compute {
  Stage* stage;
};
using Statement = StatementOf<Compute>;
using Block = BlockOf<Compute>;
using Branch = BranchOf<Compute>;
using While = WhileOf<Compute>;

/// Why a call stopped.
struct Failure {
  /// The node at fault. Without one, the message is complete.
  std::string node;
  /// Each "{}" stands for one of the check's details. `clew_failure` has the other kinds of slot.
  std::string message;
  /// Whether this only means that the code was specialised for other inputs.
  bool is_miss = false;
  /// Whether the message has any of those other slots.
  bool shows_values = false;
};

/// Puts the details into a message. Those that are missing read as "?".
std::string fill_in(std::string_view message, std::span<const std::optional<int64_t>> details);

/// A node of the graph.
struct Origin {
  std::string op, description, location;
};

/// A piece of a stream's state, as an input and as an output. Both are null if it cannot stay in a buffer.
struct StreamState {
  Stage *current = nullptr, *next = nullptr;
  Carry carry;
};

struct Program {
  Precision precision = Precision::exact;
  Device device = Device::cpu;
  bool allows_winograd = true;
  /// Whether products of 16 bits take no longer than those of bytes. No result depends on this.
  bool has_fast_shorts = false;
  Block body;
  /// The stages whose place is given, such as inputs and outputs. A schedule gives places to others.
  StorageTable storage;
  /// Each axis of an input has a fixed size or a symbol of its own. Null for one that is left out.
  std::vector<Stage*> inputs, outputs;
  std::vector<StreamState> states;
  /// Set when the program starts: how many threads may run at once. Within a kernel: which of them this is.
  Expr workers = new_size(1, 2), worker = new_size(0, 0);
  /// For random numbers: two that the host gives for each call, and a count of the draws within it.
  Expr entropy = new_symbol(DType::uint64), call_number = new_symbol(DType::uint64), draws = new_symbol(DType::uint64);
  std::vector<Failure> failures;
  std::vector<Origin> origins;
  /// How many values the host holds.
  int handles = 0;
  /// Of the constants that the model came with.
  size_t weight_bytes = 0;
  std::deque<Stage> stages;
  std::deque<Buffer> buffers;

  bool is_for_a_gpu() const { return device != Device::cpu; }

  Stage& add_stage(Stage stage);
  Buffer& add_buffer(DType type, Place place = {});
  Buffer& add_constant(Array array);
  /// Null if the stage has no place.
  Buffer* buffer_of(const Stage& stage) const;
  /// Whether a stage has one formula and no place, so that it may be computed late, inside its readers.
  bool can_inline(const Stage& stage) const { return stage.pieces.size() == 1 && !storage.contains(&stage); }
  /// The formula that a read stands for, through any plain views. Anything else stands for itself, as a reduction does.
  Expr formula_behind(Expr e) const;
  /// The stages that have a place, or that statements or other such stages read, in order.
  std::vector<Stage*> needed_stages();
};

}  // namespace clew::native
