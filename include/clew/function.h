// Model-local functions: a body that is stored once, however often it is called.
#pragma once

#include <string>

#include "clew/control.h"

namespace clew {

namespace detail {

CLEW_API std::vector<Value> run_function(const std::string& name, const std::vector<Value>& arguments, const Body& body,
                                         Location where);

}  // namespace detail

/// Wraps `body` so that a trace records a call of it rather than its operators. Weights that it reads become
/// arguments, and calls that record the same operators share one definition: `x = function("Layer", layers[i])(x);`
template <class Body>
auto function(std::string name, Body body, Location where = Location::current()) {
  return [name = std::move(name), body = std::move(body), where]<class... Args>(const Args&... args) {
    std::tuple<std::decay_t<const Args>...> arguments(args...);
    std::remove_cvref_t<decltype(std::apply(body, arguments))> result{};
    static_assert(OnlyValues<decltype(result)>,
                  "a function must return tensors, or structs, tuples or vectors of them");
    const auto flat = [&](const Value* inputs) {
      detail::set_leaves(arguments, inputs);
      result = std::apply(body, arguments);
      return detail::Trip{{}, detail::leaves_of(result), {}};
    };
    detail::set_leaves(result, detail::run_function(name, detail::leaves_of(arguments), flat, where).data());
    return result;
  };
}

}  // namespace clew
