// A traced function as `Work`.
#pragma once

#include "clew/clew.h"
#include "jobs.h"

namespace batches {

using Reals = clew::Tensor<float>;

/// `result` picks the numbers to check from what the function gives.
Work compiled(auto function, auto result, int threads, const auto&... inputs) {
  const auto model = clew::compile(clew::trace(function, inputs...), {.threads = threads, .fallback = false});
  return [=, outputs = model(inputs...)]() mutable { return model.into(outputs, inputs...), result(outputs); };
}

inline Floats all_values(const Reals& x) { return x.values(); }

}  // namespace batches
