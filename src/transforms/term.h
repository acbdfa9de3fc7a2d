// Values of the graph with arithmetic on them, so that a rule reads as its formula.
#pragma once

#include <optional>

#include "transforms/writing.h"

namespace clew::transforms {

/// None stands for an input that is left out, or for a derivative that is zero.
class Term {
 public:
  Term() = default;
  Term(ir::Value* value) : value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  bool operator==(const Term&) const = default;
  ir::Value* value() const { return value_; }
  const Type& type() const { return value_->type; }
  DType dtype() const { return type().dtype(); }
  bool is_sequence() const { return type().kind() == Type::Kind::sequence; }
  /// Throws if it is not known.
  int64_t rank() const;
  /// An axis that may count from the end, as one that does not.
  int64_t axis(int64_t given) const;

 private:
  ir::Value* value_ = nullptr;
};
using Terms = std::vector<Term>;
using Integers = std::vector<int64_t>;
using Attributes = ir::Builder::Attributes;

ir::Values values_of(std::span<const Term> terms);
inline Terms terms_of(std::span<ir::Value* const> values) { return {values.begin(), values.end()}; }

Term op(std::string_view name, const Terms& inputs, Attributes attributes = {});
Terms several(size_t outputs, std::string_view name, const Terms& inputs, Attributes attributes = {});
/// A node with the same operator and attributes, on other inputs.
Terms again(const ir::Node& node, const Terms& inputs, const Attributes& changes = {});

Term number(DType type, double value);
inline Term always() { return number(DType::boolean, 1); }
Term integers(const Integers& values);
Term cast(Term x, DType type);

/// The elements, if they follow from constants and fixed sizes alone.
Array known(Term x);
/// The same of an integer that is plainly a constant.
std::optional<int64_t> fixed(Term x);

/// A term, or a number that takes the type of the term that it meets.
struct Operand {
  Operand(Term term) : term(term) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number) : number(static_cast<double>(number)) {}

  Term like(const Operand& other) const;

  Term term;
  std::optional<double> number;
};

/// Sums leave out a term that is none. Sizes that are constants stay constants.
Term operator+(const Operand& a, const Operand& b);
Term operator-(const Operand& a, const Operand& b);
Term operator*(const Operand& a, const Operand& b);
Term operator/(const Operand& a, const Operand& b);
Term operator-(Term x);
Term max(const Operand& a, const Operand& b);
Term min(const Operand& a, const Operand& b);
/// Has the sign of the divisor.
Term operator%(const Operand& a, const Operand& b);
Term equal(const Operand& a, const Operand& b);
Term operator<(const Operand& a, const Operand& b);
Term operator<=(const Operand& a, const Operand& b);
inline Term operator>(const Operand& a, const Operand& b) { return b < a; }
inline Term operator>=(const Operand& a, const Operand& b) { return b <= a; }
/// Of masks. None counts as true.
Term operator&(Term a, Term b);
inline Term operator|(Term a, Term b) { return op("Or", {a, b}); }
inline Term operator~(Term x) { return op("Not", {x}); }
Term where(Term condition, const Operand& yes, const Operand& no);

inline Term sqrt(Term x) { return op("Sqrt", {x}); }
inline Term exp(Term x) { return op("Exp", {x}); }
inline Term log(Term x) { return op("Log", {x}); }
inline Term abs(Term x) { return op("Abs", {x}); }
inline Term floor(Term x) { return op("Floor", {x}); }
inline Term tanh(Term x) { return op("Tanh", {x}); }
inline Term sigmoid(Term x) { return op("Sigmoid", {x}); }

/// The same value, with no derivative.
Term stopped(Term x);

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second, const std::vector<T>& third = {}) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

/// The items from `first` up to `last`, or to the end.
template <class T>
std::vector<T> part(const std::vector<T>& items, size_t first, size_t last = SIZE_MAX) {
  return {items.begin() + first, items.begin() + std::min(last, items.size())};
}

/// `first`, `first + 1` and so on, below `last`.
Integers range(int64_t first, int64_t last);

}  // namespace clew::transforms
