#include "native/loops/ranges.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <unordered_map>

namespace clew::native {
namespace {

constexpr ValueRange kAny{-HUGE_VAL, HUGE_VAL};

ValueRange of_type(DType type) {
  if (type == DType::boolean) return {0, 1};
  if (!is_integer(type)) return kAny;
  const double span = std::ldexp(1.0, bits_of(type));
  return is_signed(type) ? ValueRange{-span / 2, span / 2 - 1} : ValueRange{0, span - 1};
}

/// For a function that keeps to one direction in each argument.
template <class Function>
ValueRange by_corners(ValueRange a, ValueRange b, const Function& f) {
  const std::array corners{f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)};
  if (std::ranges::any_of(corners, [](double x) { return std::isnan(x); })) return kAny;
  return {std::ranges::min(corners), std::ranges::max(corners)};
}

ValueRange of_two(Op op, ValueRange a, ValueRange b) {
  switch (op) {
    case Op::add: return by_corners(a, b, std::plus());
    case Op::sub: return by_corners(a, b, std::minus());
    case Op::mul: return by_corners(a, b, std::multiplies());
    case Op::div: return b.low > 0 || b.high < 0 ? by_corners(a, b, std::divides()) : kAny;
    case Op::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::rem: return b.low >= 0 ? ValueRange{a.low < 0 ? -b.high : 0, b.high} : kAny;
    case Op::bit_and: return b.low >= 0 ? ValueRange{0, b.high} : kAny;
    case Op::shift_left: return by_corners(a, b, [](double x, double by) { return x * std::exp2(by); });
    case Op::shift_right: return by_corners(a, b, [](double x, double by) { return std::floor(x / std::exp2(by)); });
    default: return kAny;
  }
}

ValueRange of_one(Expr e, ValueRange a) {
  switch (e->op) {
    case Op::cast: return e->type == DType::boolean ? kAny : a;
    case Op::neg: return {-a.high, -a.low};
    case Op::abs: return {0, std::max(-a.low, a.high)};
    case Op::floor: return {std::floor(a.low), std::floor(a.high)};
    case Op::ceil: return {std::ceil(a.low), std::ceil(a.high)};
    case Op::round: return {std::floor(a.low), std::ceil(a.high)};
    case Op::sqrt: return {0, std::sqrt(std::max(a.high, 0.0))};
    case Op::call:
      if (std::string_view(e->function()) != "log2") return kAny;
      return {std::log2(std::max(a.low, 0.0)), std::log2(std::max(a.high, 0.0))};
    default: return kAny;
  }
}

/// What is left of an exact range once a type has held it.
ValueRange held_as(DType type, ValueRange exact, bool saturates) {
  if (is_real(type)) {
    const double slack = bits_of(type) < 32 ? 0x1p-7 : 0x1p-22;
    return {exact.low - slack * std::abs(exact.low), exact.high + slack * std::abs(exact.high)};
  }
  const ValueRange all = of_type(type), whole{std::trunc(exact.low), std::trunc(exact.high)};
  if (saturates)
    return {std::clamp(std::min(whole.low, 0.0), all.low, all.high), std::clamp(whole.high, 0.0, all.high)};
  return whole.low >= all.low && whole.high <= all.high ? whole : all;
}

}  // namespace

ValueRange range_of(Expr e, const std::function<std::optional<ValueRange>(Expr)>& known) {
  std::unordered_map<Expr, ValueRange> done;
  const std::function<ValueRange(Expr)> of = [&](Expr part) -> ValueRange {
    if (const auto found = done.find(part); found != done.end()) return found->second;
    if (const auto given = known(part)) return *given;
    if (const auto value = part.real()) return {*value, *value};
    if (const auto value = part.integer()) return {static_cast<double>(*value), static_cast<double>(*value)};
    const Indices args = part->op == Op::load ? Indices() : part->operands();
    ValueRange exact = kAny;
    if (args.size() == 1) exact = of_one(part, of(args[0]));
    if (args.size() == 2) exact = of_two(part->op, of(args[0]), of(args[1]));
    if (part->op == Op::fma) exact = of_two(Op::add, of_two(Op::mul, of(args[0]), of(args[1])), of(args[2]));
    if (part->op == Op::select)
      exact = {std::min(of(args[1]).low, of(args[2]).low), std::max(of(args[1]).high, of(args[2]).high)};
    return done[part] = held_as(part->type, exact, part->op == Op::cast && is_real(args[0]->type));
  };
  return of(e);
}

}  // namespace clew::native
