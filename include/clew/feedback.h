// Which outputs of a model are its state.
#pragma once

#include <string>
#include <vector>

#include "clew/control.h"
#include "clew/model.h"

namespace clew {

/// An output of a model that is an input of its next call.
struct Feedback {
  /// A `*` in both stands for the same text, as in "present.*" and "past.*".
  std::string output, input;
  /// The input of the first call. If there is none: the input's default, or else zeros of its declared shape.
  Value initial;
};

namespace detail {

/// From the model's first `outputs` outputs to as many of its first inputs.
CLEW_API std::vector<Feedback> leading_feedback(const Model& model, size_t outputs, const std::vector<Value>& initial);

/// For a function that is written like the body of a Scan.
template <class State, class Result, class... Args>
std::vector<Feedback> feedback_of(const TypedModel<ScanReturn<State, Result>(State, Args...)>& model,
                                  const State& initial) {
  return leading_feedback(model, count_leaves(model.blank_result().state), leaves_of(initial));
}

}  // namespace detail
}  // namespace clew
