// Calling compiled code with values: defaults, quantized types, and the reuse of the results' storage.
#pragma once

#include <boost/container/small_vector.hpp>

#include "frontend/ports.h"
#include "frontend/quant/boundary.h"
#include "frontend/quant/words.h"
#include "frontend/symbol.h"
#include "types/fail.h"

namespace clew::frontend {

inline const Datum& data_of(const Value& value) {
  static const Datum left_out;
  if (const Datum& datum = Access::datum(value)) return datum;
  if (value.is_traced()) fail("compiled code cannot take a traced value: inside a trace, call the Model itself");
  return value.has_value() ? value.datum({}) : left_out;
}

inline std::map<std::string, Datum> data_of(const std::map<std::string, Value>& values) {
  std::map<std::string, Datum> data;
  for (const auto& [name, value] : values) data.emplace(name, value.datum({}));
  return data;
}

/// A result would take such a tensor's place, and leave unwritten the memory in which the caller may look for it.
inline void check_not_borrowed(const Datum& output) {
  if (output.is_tensor() && output.array().is_borrowed())
    fail("a result cannot go into a borrowed tensor, whose memory Clew only reads: use another, and copy its values");
}

inline void check_not_borrowed(const Value& result) {
  check_not_borrowed(Access::datum(result));
  if (is_quantized(result)) check_not_borrowed(Access::symbol(result)->parts.front());
}

/// The ports that users see. `run` takes a span of the graph's own inputs and one of its outputs.
struct Calling {
  std::vector<Port> inputs, outputs;
  /// The graph's own, among which are the last sizes of quantized outputs.
  size_t stored_outputs;
  bool has_quantized = frontend::has_quantized(inputs) || frontend::has_quantized(outputs);

  template <class Run>
  Values call(const std::vector<Value>& arguments, Run& run) const {
    std::vector<Datum> given, made(stored_outputs);
    for (const Value& value : to_words(inputs, arrange(inputs, arguments))) given.push_back(data_of(value));
    run(given, made);
    return Values(from_words(outputs, {made.begin(), made.end()}), names_of(outputs));
  }

  /// The old storage of the results is offered for reuse.
  template <class Run>
  void call_into(std::span<const Value* const> arguments, std::span<Value* const> results, Run& run) const {
    for (const Value* result : results) check_not_borrowed(*result);
    if (has_quantized) {
      std::vector<Value> given;
      for (const Value* argument : arguments) given.push_back(*argument);
      const Values made = call(given, run);
      for (size_t i = 0; i < results.size(); ++i) *results[i] = made[i];
      return;
    }
    boost::container::small_vector<Datum, 64> given(inputs.size()), made(results.size());
    if (arguments.size() == inputs.size()) {
      for (size_t i = 0; i < arguments.size(); ++i) given[i] = data_of(*arguments[i]);
    } else {
      auto next = arguments.begin();
      for (const size_t i : positions_for(inputs, arguments.size(), "input")) given[i] = data_of(**next++);
    }
    const auto exchange = [&] {
      for (size_t i = 0; i < results.size(); ++i) std::swap(Access::datum(*results[i]), made[i]);
    };
    exchange();
    try {
      run({given.data(), given.size()}, {made.data(), made.size()});
    } catch (...) {
      exchange();
      throw;
    }
    for (size_t i = 0; i < results.size(); ++i) Access::set(*results[i], std::move(made[i]));
  }
};

}  // namespace clew::frontend
