// Runs a function of quantized tensors in every way, and expects the same bits from each.
#pragma once

#include "frontend/ways.h"

namespace clew::test {

/// Runs `function` eagerly, natively with no fallback, and on ONNX Runtime from a saved file of standard operators.
/// If the tests have a GPU, it runs there too. With `is_symbolic`, the model is traced without its sizes. Returns the
/// eager results.
std::vector<Value> run_exactly(const Untyped& function, const std::vector<Value>& arguments, bool is_symbolic = false);

/// The same for a typed function, with fixed sizes and without.
template <class Function, class... Args>
auto exactly(Function function, const Args&... args) {
  const auto untyped = [&](const std::vector<Value>& values) {
    std::tuple arguments(args...);
    detail::set_leaves(arguments, values.data());
    return detail::leaves_of(std::apply(function, arguments));
  };
  for (const bool is_symbolic : {false, true}) run_exactly(untyped, detail::leaves_of(std::tie(args...)), is_symbolic);
  return function(args...);
}

/// Of a plain tensor, or of a quantized one's words.
std::vector<uint64_t> words_in(const Value& tensor);
std::vector<double> reals_in(const Value& tensor);

}  // namespace clew::test
