// The state of a stream: the last inputs of a graph, to which its last outputs are fed back.
#pragma once

#include "native/lower/builder.h"
#include "native/runtime/resident.h"

namespace clew::native {

/// Makes resident the state that `next` only adds to. Comes before any output is delivered.
std::vector<Carry> append_to_state(Builder& b, const Lazies& current, const Lazies& next);

/// Makes resident the state that `next` only changes here and there. Comes last, with `next` as it was delivered.
void scatter_to_state(Builder& b, const Lazies& current, const Lazies& next, std::vector<Carry>& carries);

}  // namespace clew::native
