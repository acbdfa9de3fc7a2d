// A model with its state set apart, as streams and libraries want it.
#pragma once

#include "clew/feedback.h"
#include "frontend/calling.h"
#include "ir/graph.h"

namespace clew::frontend {

struct StatefulPorts {
  /// Without the state.
  Calling calling;
  /// The graph's own, without the state.
  size_t stored_inputs;
  std::vector<Port> state;
  /// The graph's own last inputs, for the first call.
  std::vector<Datum> initial;
};

/// Each pattern gives way to the pairs that it matches.
std::vector<Feedback> spelt_out(const std::vector<Feedback>& feedback, const std::vector<Port>& outputs);

/// Gives a copy of the model in which the state comes last among the inputs and among the outputs.
std::pair<ir::Model, StatefulPorts> set_state_apart(const Model& model, const std::vector<Feedback>& feedback);

/// The graph's own inputs for these values of the state.
std::vector<Datum> stored_state(const std::vector<Port>& ports, const std::vector<Value>& values);

}  // namespace clew::frontend
