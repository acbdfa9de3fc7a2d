// Sizes for the open axes of a model's inputs, such as a call of it would have.
#pragma once

#include <span>

#include "ir/graph.h"
#include "pins.h"

namespace clew::cli {

/// A model with a cache takes one step: one new token, after some that the cache holds.
class MadeUpSizes {
 public:
  /// Each attempt has other lengths, as a model may take only some.
  static constexpr size_t kAttempts = 5;

  /// `given` has an entry for each input. Those that are set settle their named sizes, as do the pins.
  MadeUpSizes(const ir::Graph& graph, std::span<const Datum> given, NamedSizes pins, size_t attempt);

  /// Of an input whose rank is known.
  std::vector<int64_t> shape_of(const ir::Value& input);
  /// How many tokens the cache holds, and how many are new.
  int64_t past() const { return past_; }
  int64_t length() const { return length_; }

 private:
  int64_t size_of(const ir::Value& input, size_t axis);
  int64_t guess(const ir::Value& input, size_t axis) const;

  NamedSizes known_;
  size_t attempt_;
  bool has_cache_ = false;
  int64_t past_ = 0, length_ = 0;
};

}  // namespace clew::cli
