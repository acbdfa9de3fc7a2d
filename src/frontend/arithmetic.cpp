#include "clew/arithmetic.h"

#include <optional>

#include "frontend/location.h"
#include "frontend/shorthand.h"

namespace clew::detail {
namespace {

using Kind = Scalar::Kind;

std::string describe(const Term& term) {
  if (term.tensor) return std::string(name_of(term.dtype));
  return term.literal.kind == Kind::text ? "a string" : "a number";
}

DType common_type(const Term& a, const Term& b, Location where) {
  const Term &tensor = a.tensor ? a : b, &other = a.tensor ? b : a;
  const Kind kind = other.literal.kind;
  DType dtype = DType::undefined;
  if (other.tensor || kind == Kind::text) {
    dtype = promoted(tensor.dtype, other.tensor ? other.dtype : DType::string);
  } else {
    dtype = promote_literal(tensor.dtype, kind == Kind::real, kind == Kind::boolean);
  }
  if (dtype == DType::undefined) frontend::fail_at(where, "{} and {} have no common type", describe(a), describe(b));
  return dtype;
}

/// A term as a tensor of one element type, copied only if it must be converted.
class Converted {
 public:
  Converted(const Term& term, DType dtype, Location where) : value_(term.tensor) {
    if (!term.tensor) {
      value_ = &owned_.emplace(make_array(dtype, term.literal, where));
    } else if (term.dtype != dtype && term.tensor->has_value()) {
      value_ = &owned_.emplace(frontend::Shorthand{where}.cast(*term.tensor, dtype));
    }
  }
  const Value* get() const { return value_; }

 private:
  std::optional<Value> owned_;
  const Value* value_;
};

void apply_as(DType dtype, std::string_view op, const Term& a, const Term& b, Location where, Value& result,
              std::vector<Attribute> attributes = {}) {
  const Converted left(a, dtype, where), right(b, dtype, where);
  apply({.name = op}, {left.get(), right.get()}, std::move(attributes), {result}, where);
}

Tensor<bool> predicate(std::string_view op, const Term& a, const Term& b) {
  Tensor<bool> result;
  apply_as(common_type(a, b, a.where), op, a, b, a.where, result);
  return result;
}

Tensor<bool> negation(const Term& a) {
  Tensor<bool> result;
  unary(Unary::invert, a, result);
  return result;
}

}  // namespace

void unary(Unary op, const Term& a, Value& result) {
  if (op == Unary::negate && !is_signed(a.dtype)) {
    // ONNX's Neg takes no unsigned type.
    apply_as(a.dtype, "Sub", 0, a, a.where, result);
  } else {
    const char* name = op == Unary::negate ? "Neg" : a.dtype == DType::boolean ? "Not" : "BitwiseNot";
    apply({.name = name}, {a.tensor}, {}, {result}, a.where);
  }
}

void binary(Binary op, const Term& a, const Term& b, Location where, Value& result) {
  const DType dtype = common_type(a, b, where);
  const bool is_logical = dtype == DType::boolean;
  const auto call = [&](std::string_view name, std::vector<Attribute> attributes = {}) {
    apply_as(dtype, name, a, b, where, result, std::move(attributes));
  };
  switch (op) {
    case Binary::add: return call("Add");
    case Binary::subtract: return call("Sub");
    case Binary::multiply: return call("Mul");
    case Binary::divide: return call("Div");
    case Binary::remainder: return call("Mod", {{"fmod", int64_t{is_signed(dtype)}}});
    case Binary::both: return call(is_logical ? "And" : "BitwiseAnd");
    case Binary::either: return call(is_logical ? "Or" : "BitwiseOr");
    case Binary::differ: return call(is_logical ? "Xor" : "BitwiseXor");
    case Binary::left: return call("BitShift", {{"direction", "LEFT"}});
    case Binary::right: return call("BitShift", {{"direction", "RIGHT"}});
  }
}

void select(const Term& condition, const Term& a, const Term& b, Value& result) {
  const Location where = condition.where;
  const DType dtype = common_type(a, b, where);
  const Converted left(a, dtype, where), right(b, dtype, where);
  apply({.name = "Where"}, {condition.tensor, left.get(), right.get()}, {}, {result}, where);
}

Tensor<bool> operator==(const Term& a, const Term& b) { return predicate("Equal", a, b); }
Tensor<bool> operator<(const Term& a, const Term& b) { return predicate("Less", a, b); }
Tensor<bool> operator<=(const Term& a, const Term& b) { return predicate("LessOrEqual", a, b); }
Tensor<bool> operator>(const Term& a, const Term& b) { return predicate("Greater", a, b); }
Tensor<bool> operator>=(const Term& a, const Term& b) { return predicate("GreaterOrEqual", a, b); }

Tensor<bool> operator!=(const Term& a, const Term& b) { return negation({predicate("Equal", a, b), a.where}); }

Tensor<bool> operator&&(TermOf<bool> a, const Tensor<bool>& b) { return predicate("And", a, b); }
Tensor<bool> operator&&(const Tensor<bool>& a, bool b) { return predicate("And", {a, {}}, b); }
Tensor<bool> operator&&(bool a, const Tensor<bool>& b) { return b && a; }
Tensor<bool> operator||(TermOf<bool> a, const Tensor<bool>& b) { return predicate("Or", a, b); }
Tensor<bool> operator||(const Tensor<bool>& a, bool b) { return predicate("Or", {a, {}}, b); }
Tensor<bool> operator||(bool a, const Tensor<bool>& b) { return b || a; }
Tensor<bool> operator!(const Tensor<bool>& a) { return negation({a, {}}); }

}  // namespace clew::detail
