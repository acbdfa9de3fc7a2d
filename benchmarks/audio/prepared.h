// A function of its state and a block, as an effect.
#pragma once

#include <clew/clew.h>
#include <clew/stream.h>

#include "effects.h"

namespace audio::in_clew {

/// As in a plug-in, the size of a block is not known until the call.
template <class Step, class State>
Effect prepared(const Step& step, const State& first) {
  const auto model = clew::trace(step, first, clew::Input<float>{"x", {"n"}});
  clew::Stream stream = clew::stream(model, first, {.threads = 1, .fallback = false});
  stream.prepare({{"n", largest_block}});
  return [stream](auto in, auto out) mutable { stream.process(in, out); };
}

}  // namespace audio::in_clew
