// Runs one function natively, on ONNX Runtime and eagerly, and shows that they agree and how long each takes.
#pragma once

#include <clew/executable.h>
#include <clew/tensor.h>

#include <functional>
#include <vector>

namespace example {

/// `model` is the trace of a function with one result, and `call_eagerly` calls that function on `inputs`. Prints a
/// table and returns the result. Throws unless integers are equal all three ways, and reals within 1e-4.
clew::Value run_three_ways(const clew::Model& model, const std::vector<clew::Value>& inputs,
                           const std::function<clew::Value()>& call_eagerly);

}  // namespace example
