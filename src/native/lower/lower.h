// From the graph IR to stages and statements.
#pragma once

#include "ir/graph.h"
#include "native/host.h"
#include "native/lower/containers.h"

namespace clew::native {

/// What the host runs for an `External` statement: a node that has no native code, postponed ones, or a print.
struct Fallback {
  std::string node, reason;
  /// Its inputs are made of the statement's operands, and its outputs are the results.
  ir::Model model;
  Forms operands;
  bool is_postponed = false, is_print = false;
  /// Null unless it is one node of the main graph, outside any body.
  const ir::Node* outer_node = nullptr;
};

struct Lowered {
  /// By their ids.
  std::vector<Fallback> fallbacks;
  /// The program's inputs and outputs are the parts of the graph's.
  Forms inputs, outputs;
  /// Whether there is no program yet, as the code depends on ranks or values that only a call will show.
  bool needs_call = false;
};

/// The most graphs that may lie one within another, and the most times that any of them is lowered. Each loop whose
/// state changes in size lowers its body a few times, so the second limit is met only where many of those nest.
inline constexpr int kMaxNesting = 64, kMaxLowerings = 4096;

/// `call` holds the inputs of a call to specialise for, unless there has been none.
Lowered lower(const ir::Graph& graph, std::span<const Datum> call, Guessing guessing, const Host& host,
              Program& program);

}  // namespace clew::native
