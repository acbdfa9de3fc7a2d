// Inputs for a model that comes with none.
#pragma once

#include <functional>
#include <span>

#include "ir/graph.h"
#include "pins.h"

namespace clew::cli {

/// Fills in the empty entries of `given`, but for those of inputs with a default, always in the same way. `run` throws
/// `Error` if the model refuses the inputs, and then other sizes are tried.
std::vector<Datum> make_up_inputs(const ir::Graph& graph, const std::vector<Datum>& given, const NamedSizes& pins,
                                  const std::function<void(std::span<const Datum>)>& run);

/// Such as "ids int64[1,128], mask int64[1,128]". A long list is cut short.
std::string describe_call(const ir::Graph& graph, std::span<const Datum> inputs);

}  // namespace clew::cli
