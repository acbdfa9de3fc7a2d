// The host's own memory, as `process` reads and writes it.
#pragma once

#include <array>
#include <iterator>
#include <span>
#include <type_traits>

#include "clew/element.h"

namespace clew::detail {

template <class Range>
using ElementIn = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

/// A span, vector or array of elements, or a single one.
struct HostSpan {
  static constexpr size_t most_axes = 8;

  template <class Range>
    requires Element<std::remove_const_t<ElementIn<Range>>>
  HostSpan(Range&& elements)  // NOLINT(bugprone-forwarding-reference-overload): this has no `data()`
      : HostSpan(std::data(elements), std::size(elements)) {}

  template <class T>
    requires Number<std::remove_reference_t<T>> && Element<std::remove_cvref_t<T>>
  HostSpan(T&& element)  // NOLINT(bugprone-forwarding-reference-overload): nor is it a number
      : HostSpan(static_cast<std::conditional_t<std::is_reference_v<T>, std::remove_reference_t<T>*,
                                                const std::remove_reference_t<T>*>>(&element),
                 1) {}

  std::span<const int64_t> shape() const { return {sizes.data(), rank}; }

  const void* data;
  size_t count;
  DType dtype;
  bool is_writable, has_shape = false;
  uint8_t rank = 0;
  std::array<int64_t, most_axes> sizes;

 private:
  template <class T>
  HostSpan(T* first, size_t length)
      : data(first),
        count(length),
        dtype(ElementTraits<std::remove_const_t<T>>::dtype),
        is_writable(!std::is_const_v<T>) {
    static_assert(bits_of(ElementTraits<std::remove_const_t<T>>::dtype) >= 8, "these elements have no C++ type");
  }
};

}  // namespace clew::detail
