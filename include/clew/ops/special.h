// The operators whose results follow from their attributes in ways that a schema cannot say.
#pragma once

#include "clew/call.h"

namespace clew {

namespace detail {

CLEW_API void fill(const Value* shape, const AnyTensor& value, Value& result, Location where);
CLEW_API std::vector<Value> split(const Value& input, const Value* sizes, int64_t axis, int64_t count, Location where);

}  // namespace detail

namespace op {

/// Any concrete tensor is already a constant, so this only checks that `value` is concrete.
template <class T>
Tensor<T> Constant(const Tensor<T>& value, Location where = Location::current()) {
  return Tensor<T>(value.array(where).snapshot());
}

/// A tensor of the given shape, filled with the one element of `value`: `ConstantOfShape<int64_t>({n, 3}, 1)`.
template <class T = float>
  requires Number<typename ElementTraits<T>::Host>
Tensor<T> ConstantOfShape(const In<int64_t>& input, const Tensor<T>& value = 0, Location where = Location::current()) {
  Tensor<T> output;
  detail::fill(input.get(), value, output, where);
  return output;
}

struct SplitAttributes {
  detail::ByNameOnly by_name_only;
  int64_t axis = 0;
  /// Needed unless the length of `split` is fixed.
  int64_t num_outputs = 0;
};

/// Cuts `input` along an axis, into parts of the sizes in `split` or into `num_outputs` equal parts.
template <class T>
std::vector<Tensor<T>> Split(const Tensor<T>& input, const Dependent<OptionalIn<int64_t>, T>& split,
                             const SplitAttributes& attributes = {}, Location where = Location::current()) {
  std::vector<Tensor<T>> parts;
  for (Value& part : detail::split(input, split.get(), attributes.axis, attributes.num_outputs, where)) {
    parts.emplace_back(std::move(part));
  }
  return parts;
}
template <class T>
std::vector<Tensor<T>> Split(const Tensor<T>& input, const SplitAttributes& attributes,
                             Location where = Location::current()) {
  return Split(input, none, attributes, where);
}

// These four take a list, and are easily mistaken for NumPy's functions of the same names.
#define CLEW_NEEDS_LIST(Name, advice)                                                        \
  template <std::derived_from<Value> X, class Other = std::initializer_list<int64_t>>        \
  X Name(const X& x, const Other& /*other*/ = {}) {                                          \
    static_assert(clew::detail::is_allowed<X>,                                               \
                  "op::" #Name " takes a list, as in op::" #Name "({a, b}): write " advice); \
    return x;                                                                                \
  }                                                                                          \
  template <Number N, std::derived_from<Value> X>                                            \
  X Name(N number, const X& x) {                                                             \
    return Name(x, number);                                                                  \
  }
CLEW_NEEDS_LIST(Max, "np::maximum(x, 0) to compare elements, or np::max(x, axis) to reduce")
CLEW_NEEDS_LIST(Min, "np::minimum(x, 0) to compare elements, or np::min(x, axis) to reduce")
CLEW_NEEDS_LIST(Sum, "np::sum(x, axis) to reduce")
CLEW_NEEDS_LIST(Mean, "np::mean(x, axis) to reduce")
#undef CLEW_NEEDS_LIST

}  // namespace op
}  // namespace clew
