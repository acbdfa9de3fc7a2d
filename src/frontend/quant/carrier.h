// Takes quantized tensors through control flow and functions, which see only their words.
#pragma once

#include <vector>

#include "clew/control.h"
#include "frontend/tracer.h"

namespace clew::frontend {

class Carrier {
 public:
  /// `state` goes into the body as it is, and `scanned` a slice at a time.
  Carrier(const char* op, std::vector<Value> state, const std::vector<Value>& scanned, Location where);

  const std::vector<Value>& state() const { return words_; }
  const std::vector<Value>& scanned() const { return scanned_; }

  /// For a Loop or Scan, whose state keeps its last size. `leading` inputs of the body come before the state.
  detail::Body around_trip(const detail::Body& body, size_t leading);
  std::vector<Value> after_trips(std::vector<Value> results) const;

  /// For a branch or a function, whose results may have any last size: those follow as further results.
  detail::Body around_branch(const detail::Body& body);
  std::vector<Value> after_branches(std::vector<Value> results) const;

 private:
  detail::Trip enter(const detail::Body& body, const Value* inputs, size_t leading) const;

  const char* op_;
  Location where_;
  std::vector<Value> state_, words_, scanned_;
  /// Each is none for a value that is not quantized.
  std::vector<Type> scanned_elements_, slice_elements_, result_types_;
  bool has_quantized_inputs_ = false, has_results_ = false;
};

}  // namespace clew::frontend
