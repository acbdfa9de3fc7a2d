// Proves that a few items may go by their own summaries, where a loop's conditions and checks sum up all of them.
#pragma once

#include "native/schedule/items.h"

namespace clew::native {

/// For each buffer, the stages in it that anything reads.
using ReadStages = std::unordered_map<const Buffer*, std::set<Stage*>>;

/// Null if nothing reads what a loop leaves in the buffer of a tensor.
Stage* result_in(const Stage& tensor, const Program& program, const ReadStages& read);

/// A summary of bools, such as `max(int32(live))`, as one of the bools themselves. One of equal terms is that term.
Expr simplify_summary(Expr summary);

/// Whether the loop gives the same, and fails or not alike, when any part of the items runs it alone. Summaries may
/// then only feed checks that each part must pass, and conditions that end a loop once its trips change nothing.
bool can_run_apart(const LoopSurvey& survey, const ItemAxes& items, const ReadStages& read);

}  // namespace clew::native
