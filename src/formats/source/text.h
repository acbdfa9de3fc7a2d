// Names, expressions and layout of lifted source.
#pragma once

#include <fmt/ranges.h>

#include <string>
#include <string_view>
#include <vector>

#include "ir/names.h"

namespace clew::formats::source {

/// In lower case, so that it is no type, no operator and hardly ever a macro.
std::string identifier_for(std::string_view name);

/// Hands out distinct identifiers that hide nothing which lifted source uses.
class Identifiers {
 public:
  Identifiers();
  /// After `name` or, if that says nothing (as "" or "417"), after `otherwise`.
  std::string claim(std::string_view name, std::string_view otherwise = "value");

 private:
  ir::Names names_;
};

struct Expression {
  std::string text;
  bool is_infix = false;

  /// Fit to stand beside an operator.
  std::string operand() const { return is_infix ? '(' + text + ')' : text; }
};

template <class Range>
std::string commas(const Range& items) {
  return fmt::to_string(fmt::join(items, ", "));
}

template <class Range>
std::string braced(const Range& items) {
  return '{' + commas(items) + '}';
}

/// Each line two spaces further in.
std::string indented(std::string_view lines);

/// Breaks long lines after commas.
std::string wrapped(std::string_view lines);

}  // namespace clew::formats::source
