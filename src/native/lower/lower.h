// From the graph IR to stages and statements.
#pragma once

#include "ir/graph.h"
#include "native/host.h"
#include "native/lower/builder.h"

namespace clew::native {

/// A node that has no native code, for an `External` statement.
struct Fallback {
  std::string node, reason;
  /// Its inputs are the statement's operands, and its outputs the results.
  ir::Model model;
};

/// `call` holds the inputs of a call to specialise for, unless there has been none. Gives the fallbacks by their ids.
/// Throws `NeedsCall` if the declared types of the inputs do not say enough.
std::vector<Fallback> lower(const ir::Graph& graph, std::span<const Datum> call, Builder::Speculation speculation,
                            const Host& host, Program& program);

}  // namespace clew::native
