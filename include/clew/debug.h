// `print` and `check`: statements that become part of a model, and act each time that it reaches them.
#pragma once

#include <initializer_list>
#include <string_view>
#include <variant>

#include "clew/tensor.h"

namespace clew {

namespace detail {

/// A format, with the line that it is written on.
struct Message {
  template <std::convertible_to<std::string_view> Text>
  Message(const Text& text, Location where = Location::current()) : format(text), where(where) {}

  std::string_view format;
  Location where;
};

/// A tensor, or something of the host's that becomes part of the text.
using Shown = std::variant<const Value*, std::string_view, bool, int64_t, uint64_t, float, double>;

template <class T>
Shown shown(const T& value) {
  if constexpr (std::derived_from<T, Value>) {
    return Shown(std::in_place_type<const Value*>, &value);
  } else if constexpr (std::same_as<T, char>) {
    return std::string_view(&value, 1);
  } else if constexpr (std::same_as<T, bool> || std::floating_point<T>) {
    return value;
  } else if constexpr (std::integral<T>) {
    return static_cast<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(value);
  } else {
    static_assert(std::convertible_to<const T&, std::string_view>, "print and check show tensors, numbers and strings");
    return std::string_view(value);
  }
}

/// Prints if there is no condition.
CLEW_API void print_or_check(const Value* condition, const Message& message, std::initializer_list<Shown> values);

}  // namespace detail

/// Writes a line to standard output, with a value for each "{}". "{{" and "}}" stand for braces.
/// Prepared models, libraries and saved files leave it out.
template <class... Args>
void print(const detail::Message& message, const Args&... values) {
  detail::print_or_check(nullptr, message, {detail::shown(values)...});
}

/// Ends the call with an `Error` that has the message and this line, unless every element of the condition is true.
template <class... Args>
void check(const Tensor<bool>& condition, const detail::Message& message, const Args&... values) {
  detail::print_or_check(&condition, message, {detail::shown(values)...});
}

}  // namespace clew
