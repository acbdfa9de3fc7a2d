// Compiles now all that a model's calls may need, as there will be no compiler when they come.
#pragma once

#include "ir/session.h"
#include "native/codegen/contents.h"
#include "native/host.h"

namespace clew::native {

/// Makes constants of the inputs that have a default and no sample. Gives a sample, or none, for each of the rest.
std::vector<Datum> settle_inputs(ir::Graph& graph, const std::map<std::string, Datum>& samples);

struct ContentsRequest {
  /// What messages call the result, such as "a library".
  std::string_view subject;
  /// What the entries' names start with. Empty for code that this process loads.
  std::string name;
  std::vector<Processor> processors;
  /// One for each input. Where it is not empty, the code may rely on its sizes and values, behind a check.
  std::vector<Datum> samples;
  ir::SizeLimits most;
  /// The first value of each piece of state, which are the last inputs and outputs.
  std::vector<Datum> initial;
  /// Whether calls in which the one open size is 1 get code of their own.
  bool favours_single_steps = false;
};

/// The model is as `compile` wants it, and its inputs have no defaults. Those with no rank get their samples'.
Contents compile_contents(ir::Model& model, Host host, const ContentsRequest& request);

}  // namespace clew::native
