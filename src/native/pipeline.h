// From a graph to a scheduled program: the steps that the JIT and ahead-of-time libraries share.
#pragma once

#include "clew/error.h"
#include "native/kernel/loops.h"
#include "native/kernel/report.h"
#include "native/lower/lower.h"

namespace clew::native {

/// Thrown if a model has nodes with no native code, and the host has no fallback.
struct NeedsFallback : Error {
  explicit NeedsFallback(const std::string& nodes)
      : Error("fallback is off, and these nodes cannot run natively:" + nodes), nodes(nodes) {}

  /// Each on a new line, with its reason.
  std::string nodes;
};

/// The threads that a call may use.
int64_t workers_for(const Host& host);

/// A model that is ready for code generation.
struct Scheduled {
  /// Runs all the passes, unless `lowered.needs_call`.
  Scheduled(const ir::Graph& graph, std::span<const Datum> call, Guessing guessing, const Host& host,
            const Machine& machine);

  /// The node behind an `External` statement, and why it has no native code.
  HostWork describe_fallback(int id) const;

  ExprPool pool;
  Program program;
  Lowered lowered;
  LoopProgram loops;
  bool is_random = false;
};

}  // namespace clew::native
