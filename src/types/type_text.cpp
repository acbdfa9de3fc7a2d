// Types as short texts, and back.
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <ostream>

#include "clew/type.h"
#include "types/fail.h"

namespace clew {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

std::string spell_name(const std::string& name) {
  if (!name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_word_character)) return name;
  std::string quoted = "\"";
  for (const char c : name) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::string spell(const Dim& dim) {
  if (dim.is_fixed()) return std::to_string(dim.size);
  return dim.name.empty() ? "?" : spell_name(dim.name);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Type whole() {
    const Type result = type(0);
    if (peek() != '\0') expected("the end");
    return result;
  }

 private:
  static constexpr int max_depth = 100;

  Type type(int depth) {
    if (depth > max_depth) expected("less nesting");
    if (take('?')) return {};
    const Type element = head(depth + 1);
    if (!take('[')) return element;
    if (take('*')) {
      need(']');
      return Type::tensor(element);
    }
    std::vector<Dim> dims;
    list(']', [&] { dims.push_back(dim()); });
    return Type::tensor(element, std::move(dims));
  }

  Type head(int depth) {
    const std::string word = name();
    if (const auto primitive = dtype_named(word)) return *primitive;
    if (word == "struct") {
      std::vector<Type::Member> members;
      need('{');
      list('}', [&] {
        std::string member = name();
        need(':');
        members.push_back({std::move(member), type(depth)});
      });
      return Type::structure(std::move(members));
    }
    if (word != "seq" && word != "optional" && word != "ptr" && word != "map") {
      fail("cannot read the type '{}': there is no type named '{}'", text_, word);
    }
    need('(');
    Type inner = type(depth);
    if (word == "map") {
      need(',');
      inner = Type::map(inner.dtype(), type(depth));
    }
    need(')');
    if (word == "map") return inner;
    if (word == "ptr") return Type::pointer(inner);
    return word == "seq" ? Type::sequence(inner) : Type::optional(inner);
  }

  Dim dim() {
    if (take('?')) return {};
    if (!is_digit(peek())) return name();
    int64_t size = 0;
    const std::string_view rest = text_.substr(at_);
    const auto [end, error] = std::from_chars(std::to_address(rest.begin()), std::to_address(rest.end()), size);
    if (error != std::errc()) expected("a smaller size");
    at_ = end - text_.data();
    return size;
  }

  std::string name() {
    std::string result;
    if (take('"')) {
      for (; at_ < text_.size() && text_[at_] != '"'; ++at_) {
        if (text_[at_] == '\\' && at_ + 1 < text_.size()) ++at_;
        result += text_[at_];
      }
      need('"');
      return result;
    }
    while (at_ < text_.size() && is_word_character(text_[at_])) result += text_[at_++];
    if (result.empty()) expected("a name");
    return result;
  }

  void list(char close, const std::function<void()>& item) {
    if (take(close)) return;
    item();
    while (take(',')) item();
    need(close);
  }

  char peek() {
    while (at_ < text_.size() && text_[at_] == ' ') ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }
  bool take(char c) {
    if (peek() != c) return false;
    ++at_;
    return true;
  }
  void need(char c) {
    if (!take(c)) expected(fmt::format("'{}'", c));
  }
  [[noreturn]] void expected(std::string_view what) const {
    fail("cannot read the type '{}': expected {} at column {}", text_, what, at_ + 1);
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

Type Type::parse(std::string_view text) { return Parser(text).whole(); }

std::string Type::str() const {
  std::vector<std::string> parts;
  switch (kind()) {
    case Kind::unknown: break;
    case Kind::primitive: return std::string(name_of(dtype()));
    case Kind::tensor:
      if (!has_rank()) parts.emplace_back("*");
      for (const Dim& dim : dims()) parts.push_back(spell(dim));
      return fmt::format("{}[{}]", element().str(), fmt::join(parts, ","));
    case Kind::sequence: return fmt::format("seq({})", element().str());
    case Kind::optional: return fmt::format("optional({})", element().str());
    case Kind::map: return fmt::format("map({},{})", name_of(key()), element().str());
    case Kind::pointer: return fmt::format("ptr({})", element().str());
    case Kind::structure:
      for (const Member& member : members()) parts.push_back(spell_name(member.name) + ':' + member.type.str());
      return fmt::format("struct{{{}}}", fmt::join(parts, ","));
  }
  return "?";
}

std::ostream& operator<<(std::ostream& out, Type type) { return out << type.str(); }

}  // namespace clew
