// Runs a random model, and judges each element of its outputs by the reference.
#pragma once

#include <functional>
#include <string>

#include "clew/options.h"
#include "oracle/generator/random_case.h"
#include "oracle/reference/interpreter.h"

namespace clew::oracle {

/// A way to run one model, and the rules that it must keep.
struct Subject {
  std::function<std::vector<Datum>(const std::vector<Datum>& inputs)> run;
  Rules rules;
};

// Both keep a reference to the model. They compile on the first call, so an error in that is part of the verdict.
Subject compiled(const ir::Model& model, const CompileOptions& options);
/// The passes choose at random, by `seed`, among the ways that are right. The program is verified after each.
Subject scheduled_at_random(const ir::Model& model, const CompileOptions& options, uint64_t seed);
/// Prepared anew for each call, with limits of up to `slack` more than its sizes.
Subject prepared(const ir::Model& model, const CompileOptions& options, int64_t slack);
/// Runs each node alone, as eager calls do: nothing is fused, and no size is known in advance.
Subject node_by_node(const ir::Model& model, const CompileOptions& options);

struct Verdict {
  /// What the first wrong output holds and may hold. Empty if all is well.
  std::string fault;
  /// What the subject threw instead of giving outputs. Empty if nothing.
  std::string error;
  int64_t calls = 0, elements = 0;
  /// Those whose range is too wide to catch much.
  int64_t vague_elements = 0;
};

/// Calls the subject with the case's inputs, and then with the first of its other inputs that suit the model.
Verdict judge(const RandomCase& c, const Subject& subject);

}  // namespace clew::oracle
