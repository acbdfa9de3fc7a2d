// Types as short texts, and back.
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <ostream>

#include "clew/quant/encoding.h"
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

std::string spell_members(Type type) {
  std::vector<std::string> parts;
  for (const auto& [name, member, group] : type.members()) {
    parts.push_back(spell_name(name) + ':' + member.str() + (group == 0 ? "" : fmt::format("@{}", group)));
  }
  return fmt::format("{{{}}}", fmt::join(parts, ","));
}

std::string spell_number(const Type::Encoding& number) {
  const char* prefix = number.is_signed ? "q" : "qu";
  if (number.kind == Type::Kind::quant_float) {
    return fmt::format("{}float({},{})", prefix, number.exponent_bits, number.bits - number.exponent_bits);
  }
  const bool is_fixed = number.kind == Type::Kind::quant_fixed;
  const DType usual = is_fixed ? DType::float32 : integer_type(32, number.is_signed);
  const std::string compute = number.compute == usual ? "" : fmt::format(",{}", name_of(number.compute));
  if (is_fixed) return fmt::format("{}fixed({},{}{})", prefix, number.bits, number.scale, compute);
  return fmt::format("{}int({}{})", prefix, number.bits, compute);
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
    if (word == "struct") return Type::structure(members(depth));
    if (const Type result = quantized(word, depth)) return result;
    if (word != "seq" && word != "optional" && word != "ptr" && word != "bitptr" && word != "map") {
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
    if (word == "bitptr") return Type::bit_pointer(inner);
    if (word == "ptr") return Type::pointer(inner);
    return word == "seq" ? Type::sequence(inner) : Type::optional(inner);
  }

  std::vector<Type::Member> members(int depth) {
    std::vector<Type::Member> result;
    need('{');
    list('}', [&] {
      std::string member = name();
      need(':');
      result.push_back({std::move(member), type(depth), take('@') ? number<int>("a group's number") : 0});
    });
    return result;
  }

  /// Nothing unless `word` starts a quantized type.
  Type quantized(const std::string& word, int depth) {
    const auto is = [&](const std::string& kind) { return word == "q" + kind || word == "qu" + kind; };
    if (!is("int") && !is("fixed") && !is("float") && word != "bits" && word != "qarray") return {};
    const bool is_signed = !word.starts_with("qu");
    const auto compute = [&](DType usual) { return take(',') ? type(depth).dtype() : usual; };
    need('(');
    const int bits = number<int>("a number of bits");
    if (word == "bits") {
      need(')');
      return Type::bit_struct(bits, members(depth));
    }
    if (!is("int")) need(',');
    Type result;
    if (is("int")) {
      result = Type::quant_int(bits, is_signed, compute(DType::undefined));
    } else if (is("float")) {
      result = Type::quant_float(bits, number<int>("a number of bits"), is_signed);
    } else if (is("fixed")) {
      const auto scale = number<double>("a scale");
      result = Type::quant_fixed(bits, is_signed, scale, compute(DType::float32));
    } else {
      const Type element = type(depth);
      need(',');
      result = Type::quant_array(bits, element, number<int>("a count"));
    }
    need(')');
    return result;
  }

  Dim dim() {
    if (take('?')) return {};
    if (!is_digit(peek())) return name();
    return number<int64_t>("a smaller size");
  }

  template <class Number>
  Number number(std::string_view what) {
    peek();
    Number value = 0;
    const std::string_view rest = text_.substr(at_);
    const auto [end, error] = std::from_chars(std::to_address(rest.begin()), std::to_address(rest.end()), value);
    if (error != std::errc()) expected(what);
    at_ = end - text_.data();
    return value;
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
    case Kind::bit_pointer: return fmt::format("bitptr({})", element().str());
    case Kind::structure: return "struct" + spell_members(*this);
    case Kind::quant_int:
    case Kind::quant_fixed:
    case Kind::quant_float: return spell_number(encoding());
    case Kind::bit_struct: return fmt::format("bits({}){}", encoding().word_bits, spell_members(*this));
    case Kind::quant_array:
      return fmt::format("qarray({},{},{})", encoding().word_bits, element().str(), encoding().count);
  }
  return "?";
}

std::ostream& operator<<(std::ostream& out, Type type) { return out << type.str(); }

}  // namespace clew
