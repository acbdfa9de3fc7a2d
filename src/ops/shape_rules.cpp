#include "ops/shape_rules.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "types/fail.h"

namespace clew::ops {
namespace {

/// Every value is a list. Unlike a `Dim`, an item may be negative, as an axis is.
struct Item {
  std::optional<int64_t> number;
  std::string name;
};
using List = std::vector<Item>;

/// Evaluates while it parses, and always reads the whole rule, so that any node also serves to check the syntax.
class Rule {
 public:
  Rule(std::string_view text, const Schema& schema, const ir::Node& node) : text_(text), schema_(schema), node_(node) {
    if (text.find("=>") != std::string_view::npos) {
      const List guard = sum();
      if (guard.size() == 1 && guard[0].number == 0) applies_ = false;
      need("=>");
    }
    for (bool more = !text_.substr(at_).empty(); more; more = take(",")) {
      for (const Item& item : sum()) dims_.push_back(item.number.value_or(-1) >= 0 ? Dim(*item.number) : item.name);
    }
    if (at_ != text_.size()) expected("','");
  }

  /// False if the guard is 0, or the rule reads an absent input or attribute or an axis that is not there.
  bool applies() const { return applies_; }
  std::optional<std::vector<Dim>> shape() const { return is_known_ ? std::optional(dims_) : std::nullopt; }

 private:
  List sum() {
    List left = product();
    while (const char op = take_any("+-")) left = combine(op, left, product());
    return left;
  }

  List product() {
    List left = indexed();
    while (const char op = take_any("*/")) left = combine(op, left, indexed());
    return left;
  }

  static List combine(char op, const List& left, const List& right) {
    if (left.size() != 1 || right.size() != 1 || !left[0].number || !right[0].number) return {Item()};
    const int64_t a = *left[0].number;
    const int64_t b = *right[0].number;
    if (op == '/') return {b > 0 ? Item{a / b} : Item()};
    int64_t result = 0;
    const bool overflows = op == '+'   ? __builtin_add_overflow(a, b, &result)
                           : op == '-' ? __builtin_sub_overflow(a, b, &result)
                                       : __builtin_mul_overflow(a, b, &result);
    return {overflows ? Item() : Item{result}};
  }

  List indexed() {
    if (take("-")) return combine('-', {Item{0}}, indexed());
    if (take("?")) return List(peek() == '(' ? count(atom()) : std::isalpha(peek()) ? indexed().size() : 1);
    List list = atom();
    while (take("[")) {
      const int64_t size = std::ssize(list);
      const int64_t first = peek() == ':' ? 0 : position(size);
      int64_t last = first + 1;
      if (take(":")) {
        last = peek() == ']' ? size : position(size);
      } else if (is_known_ && (first < 0 || first >= size)) {
        applies_ = false;
      }
      need("]");
      const int64_t begin = std::clamp<int64_t>(first, 0, size);
      list = List(list.begin() + begin, list.begin() + std::clamp(last, begin, size));
    }
    return list;
  }

  size_t count(const List& list) {
    const int64_t number = list.size() == 1 ? list[0].number.value_or(-1) : -1;
    is_known_ &= number >= 0 && std::cmp_less_equal(number, max_rank);
    return is_known_ ? number : 0;
  }

  int64_t position(int64_t size) {
    const List index = sum();
    if (index.size() != 1 || !index[0].number) {
      is_known_ = false;
      return 0;
    }
    return *index[0].number < 0 ? *index[0].number + size : std::min(*index[0].number, size);
  }

  List atom() {
    if (take("(")) {
      List inner = sum();
      need(")");
      return inner;
    }
    peek();
    const size_t start = at_;
    while (at_ < text_.size() && (std::isalnum(static_cast<unsigned char>(text_[at_])) || text_[at_] == '_')) ++at_;
    const std::string_view word = text_.substr(start, at_ - start);
    int64_t number = 0;
    if (std::from_chars(&text_[0] + start, &text_[0] + at_, number).ec == std::errc()) return {Item{number}};
    const auto input = std::ranges::find(schema_.inputs, word, &Parameter::name);
    if (input != schema_.inputs.end()) return of_input(node_.input(input - schema_.inputs.begin()));
    if (const AttributeSchema* attribute = schema_.attribute(word)) return of_attribute(*attribute);
    at_ = start;
    expected("a number, an input or an attribute");
  }

  List of_input(const ir::Value* input) {
    const Type type = input ? input->type : Type();
    applies_ &= input != nullptr;
    if (take(".bits")) return {type.is_tensor() ? Item{bits_of(type.dtype())} : Item()};
    if (take(".is_integer")) return {type.is_tensor() ? Item{is_integer(type.dtype())} : Item()};
    is_known_ &= type.has_rank();
    if (take(".rank")) return {Item{std::ssize(type.dims())}};
    List list;
    for (const Dim& dim : type.dims()) list.push_back(dim.is_fixed() ? Item{dim.size} : Item{.name = dim.name});
    return list;
  }

  List of_attribute(const AttributeSchema& attribute) {
    const AttributeValue* value = node_.attribute(attribute.name);
    if (!value && attribute.default_value) value = &*attribute.default_value;
    if (const auto* number = std::get_if<int64_t>(value)) return {Item{*number}};
    const auto* numbers = std::get_if<std::vector<int64_t>>(value);
    applies_ &= numbers != nullptr;
    List list;
    for (size_t i = 0; numbers && i < numbers->size(); ++i) list.push_back({(*numbers)[i]});
    return list;
  }

  unsigned char peek() {
    while (at_ < text_.size() && text_[at_] == ' ') ++at_;
    return at_ < text_.size() ? text_[at_] : 0;
  }
  bool take(std::string_view token) {
    peek();
    if (!text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }
  char take_any(std::string_view operators) {
    return operators.find(static_cast<char>(peek())) == std::string_view::npos ? '\0' : text_[at_++];
  }
  void need(std::string_view token) {
    if (!take(token)) expected(fmt::format("'{}'", token));
  }
  [[noreturn]] void expected(std::string_view what) const {
    fail("the shape rule '{}' needs {} at column {}", text_, what, at_ + 1);
  }

  std::string_view text_;
  const Schema& schema_;
  const ir::Node& node_;
  size_t at_ = 0;
  bool applies_ = true, is_known_ = true;
  std::vector<Dim> dims_;
};

}  // namespace

std::optional<std::vector<Dim>> shape_by_rules(const Parameter& output, const Schema& schema, const ir::Node& node) {
  for (const std::string& text : output.shape_rules) {
    if (const Rule rule(text, schema, node); rule.applies()) return rule.shape();
  }
  return std::nullopt;
}

void check_shape_rule(std::string_view rule, const Schema& schema) {
  static_cast<void>(Rule(rule, schema, ir::Node()).applies());
}

}  // namespace clew::ops
