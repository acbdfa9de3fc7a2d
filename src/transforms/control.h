// Control flow in the one form that the transformations know: If and Loop, with no calls around them.
#pragma once

#include "transforms/step.h"

namespace clew::transforms {

/// Of the current graph's nodes from `first` on, at any depth: inlines calls, except those that bring their own
/// derivative, turns each Scan into a Loop, replaces an If whose condition is known by its branch, and works out
/// the axes and sizes that follow from constants.
void simplify_control(size_t first);

/// Moves what all the trips of a Loop compute alike, and cannot fail at, ahead of it.
void hoist_invariants(size_t first);

/// Whether the node can fail on what its second input holds: places, or an integer divisor.
bool may_fail_on_data(const ir::Node& node);

/// Whether the node or one in its regions draws random numbers.
bool is_random(const ir::Node& node);

/// The name of stacked rows whose readers give the same results if rows of zeros follow.
inline constexpr std::string_view kTape = "tape of a loop";

/// The parts of a Loop. Each is counted from the first value of the state.
class Loop {
 public:
  explicit Loop(ir::Node& node);

  ir::Node& node;
  ir::Graph& body;

  size_t carried() const { return node.inputs.size() - 2; }
  size_t results() const { return node.outputs.size(); }
  Term trip() const { return body.inputs[0]; }
  Term initial(size_t i) const { return node.inputs[2 + i]; }
  Term state(size_t i) const { return body.inputs[2 + i]; }
  /// The next state, and after that the rows that are stacked.
  Term next(size_t i) const { return body.outputs[1 + i]; }
  Term result(size_t i) const { return node.outputs[i]; }

  /// One that the Loop can read, wherever nodes are being written.
  Term constant(Array array) const { return node.outputs[0]->owner->add_constant(std::move(array)); }
  /// Adds state that stays as it is until `set_next`, and gives its position. Rows move up by one.
  size_t add_state(Term initial, Type inside) const;
  void set_next(size_t i, Term next) const { body.outputs[1 + i] = next.value(); }
  /// All of a value of the body, with a row for each trip.
  Term stack(Term row, std::string_view name = kTape) const;
};

/// Gives a node with regions one more output, at this position.
Term add_output(ir::Node& node, size_t position, Type type);

}  // namespace clew::transforms
