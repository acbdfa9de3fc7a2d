// What is known of the elements of a short list of sizes, such as one that Shape, Gather and Concat have made.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace clew::ops {

/// A number, the name of a size, or neither.
struct KnownSize {
  std::optional<int64_t> number;
  std::string name;

  Dim dim() const { return number ? Dim(std::max<int64_t>(*number, 0)) : Dim(name); }
};

/// Nothing unless the value is an int64 scalar or a short vector of fixed length.
std::optional<std::vector<KnownSize>> sizes_in(const ir::Value& value);

/// Whether only its trip count ends a Loop.
bool is_counted(const ir::Node& loop);

}  // namespace clew::ops
