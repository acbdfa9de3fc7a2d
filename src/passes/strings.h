// Turns the strings of categories and classes into numbers, which generated code can read.
#pragma once

#include "ir/graph.h"

namespace clew::passes {

struct NumberedStrings {
  struct Input {
    size_t position;
    /// As it was.
    ir::Value value;
  };
  /// The model's own strings, by their numbers. Any other must be given a negative number, the same throughout a call.
  std::vector<std::string> words;
  /// The ports that were strings, and now are int64.
  std::vector<Input> inputs;
  std::vector<size_t> outputs;
};

/// Takes the strings that operators of ai.onnx.ml read or give, with all that they are moved to or compared with,
/// unless some node looks at their characters or they are among the last `states` inputs or outputs.
NumberedStrings number_strings(ir::Graph& graph, size_t states);

}  // namespace clew::passes
