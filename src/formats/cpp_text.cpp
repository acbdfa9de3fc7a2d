#include "formats/cpp_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "types/fail.h"

namespace clew::formats {
namespace {

constexpr std::string_view reserved_words =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class compl"
    " concept const consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default"
    " delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long"
    " mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template this"
    " thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t"
    " while xor xor_eq assert errno linux unix stdin stdout stderr EOF I INFINITY NAN NULL math_errhandling"
    " sched_priority st_atime st_ctime st_mtime ";

bool is_printable(char c) { return c >= ' ' && c <= '~'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_alphanumeric(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace

std::string cpp_identifier(std::string_view name) {
  std::string identifier;
  for (const char c : name) {
    if (is_alphanumeric(c)) {
      identifier += c;
    } else if (!identifier.empty() && identifier.back() != '_') {
      identifier += '_';
    }
  }
  if (identifier.empty() || is_digit(identifier[0])) identifier.insert(0, "v");
  if (reserved_words.find(' ' + identifier + ' ') != std::string_view::npos) identifier += '_';
  return identifier;
}

std::string c_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    // Two question marks could start a trigraph.
    if (c == '"' || c == '\\' || (c == '?' && literal.back() == '?')) literal += '\\';
    literal += is_printable(c) ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<uint8_t>(c));
  }
  return literal + '"';
}

std::string cpp_string(std::string_view text) {
  const std::string literal = c_literal(text);
  return text.find('\0') == std::string_view::npos ? literal : fmt::format("std::string({}, {})", literal, text.size());
}

std::string cpp_comment(std::string_view text, std::string_view marker) {
  std::string comment;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    std::string line = std::string(marker).append(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    std::ranges::replace_if(line, [](char c) { return !is_printable(c); }, ' ');
    line.erase(line.find_last_not_of(' ') + 1);
    // A line that ends in a backslash would swallow the next.
    if (line.ends_with('\\') || line.ends_with("?\?/")) line += " .";
    comment += line + '\n';
  }
  return comment;
}

std::string cpp_type(DType element) {
  if (element == DType::string) return "std::string";
  return std::string(name_of(element)) + (is_integer(element) && bits_of(element) >= 8 ? "_t" : "");
}

std::string cpp_type(Type type) {
  using Kind = Type::Kind;
  if (type.is_tensor() && type.dtype() != DType::undefined) return fmt::format("Tensor<{}>", cpp_type(type.dtype()));
  if (type.kind() == Kind::map && type.element().dtype() != DType::undefined) {
    return fmt::format("Map<{}, {}>", cpp_type(type.key()), cpp_type(type.element().dtype()));
  }
  if (type.kind() != Kind::sequence && type.kind() != Kind::optional) return "Value";
  const std::string item = cpp_type(type.element());
  // Inside `op`, Optional is the operator.
  return item == "Value" ? item
                         : fmt::format("{}<{}>", type.kind() == Kind::sequence ? "Sequence" : "clew::Optional", item);
}

std::string cpp_value(float value) {
  if (std::isinf(value)) return std::string(value < 0 ? "-" : "") + "std::numeric_limits<float>::infinity()";
  if (std::isnan(value)) return fmt::format("std::bit_cast<float>({:#x}U)", std::bit_cast<uint32_t>(value));
  const std::string digits = fmt::format("{}", value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

std::string cpp_value(int64_t value) {
  if (value == std::numeric_limits<int64_t>::min()) return "INT64_MIN";
  return value == std::numeric_limits<int64_t>::max() ? "INT64_MAX" : std::to_string(value);
}

std::string cpp_value(const AttributeValue& value) {
  const auto spell = []<class T>(const T& item) -> std::string {
    if constexpr (std::is_same_v<T, std::string>) {
      return cpp_string(item);
    } else if constexpr (std::is_arithmetic_v<T>) {
      return cpp_value(item);
    } else {
      fail("a tensor or a type cannot be written as a C++ literal");
    }
  };
  const auto spell_any = [&]<class T>(const T& item) {
    if constexpr (std::ranges::range<T> && !std::is_same_v<T, std::string>) {
      std::vector<std::string> items;
      std::ranges::transform(item, std::back_inserter(items), spell);
      return fmt::format("{{{}}}", fmt::join(items, ", "));
    } else {
      return spell(item);
    }
  };
  return std::visit(spell_any, value);
}

}  // namespace clew::formats
