// Short, untyped calls of standard operators, for the features that are made of several. Like the
// user's own calls, they run at once or are traced.
#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "clew/call.h"

namespace clew::frontend {

/// Every node that it makes carries the user's line.
struct Shorthand {
  Location where;

  /// An input without a value is left out.
  Value operator()(std::string_view op, detail::List<Value> inputs, std::vector<Attribute> attributes = {}) const;

  Value cast(const Value& tensor, DType to) const;
  /// Joins tensors of rank 0 or 1 into one of rank 1. Concrete ones alone give a concrete result.
  Value join(const std::vector<Value>& parts) const;
};

/// Concrete int64 tensors of rank 0 and 1.
Value integer(int64_t value);
Value integers(detail::List<int64_t> values);

/// Nothing if it is not known.
std::optional<size_t> known_rank(const Value& tensor);

/// Whether one value could have both types: they differ in no element type, rank or fixed size.
bool may_be_equal(Type a, Type b);

/// A place among the type's axes, from one that may count from the end.
size_t checked_axis(int64_t axis, Type type, Location where);

/// Copies all of `source` into `target` from a row-major position on, and gives the position after it.
int64_t copy_elements(const Array& source, Array& target, int64_t position);

}  // namespace clew::frontend
