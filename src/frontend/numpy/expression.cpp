#include "frontend/numpy/expression.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "frontend/quant/words.h"

namespace clew::frontend {
namespace {

using Fold = int64_t (*)(int64_t, int64_t);

Expression binary(std::string_view op, const Side& a, const Side& b, Fold fold = nullptr) {
  const Expression& model = a.expression ? *a.expression : *b.expression;
  const Expression x = model.like(a), y = model.like(b);
  if (const auto left = x.number(), right = y.number(); fold && left && right) return x.index(fold(*left, *right));
  return x(op, {y});
}

template <class Operation>
int64_t wrapping(int64_t a, int64_t b) {
  return static_cast<int64_t>(Operation()(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
}

std::vector<Dim> dims_of(const Expressions& lengths) {
  std::vector<Dim> dims;
  for (const Expression& length : lengths) dims.emplace_back(length.number().value_or(-1));
  return dims;
}

}  // namespace

Expression::Expression(const Value& value, Location where) : where(where) {
  if (!value.has_value()) fail("a tensor is used before it has a value");
  Value::operator=(is_quantized(value) ? QuantTensor(value).unpack(where) : value);
}

Expression::Expression(const detail::numpy::Given& given) : where(given.term.where) {
  const detail::Term& term = given.term;
  const bool stays_real = term.literal.kind == detail::Scalar::Kind::real && !is_real(given.dtype);
  const Value value = term.tensor
                          ? *term.tensor
                          : Value(detail::make_array(stays_real ? DType::float64 : given.dtype, term.literal, where));
  *this = Expression(value, where).cast(given.dtype);
}

Expression::Expression(const Bound& bound, Location where) : where(where) {
  if (!bound.is_given) fail("a size or a count cannot be none");
  *this = Expression(bound.tensor.has_value() ? bound.tensor : integer(bound.number), where).cast(DType::int64);
}

int64_t Expression::axis(int64_t axis) const {
  if (!type().has_rank()) return axis;
  const auto place = static_cast<int64_t>(checked_axis(axis, type(), where));
  // Asking for the rank tells a Loop that its body relies on it.
  return axis < 0 ? axis + rank() : place;
}

std::vector<int64_t> Expression::axes(const np::Axes& axes) const {
  std::vector<int64_t> places;
  if (!axes.listed) {
    places.resize(static_cast<size_t>(rank()));
    std::iota(places.begin(), places.end(), 0);
    return places;
  }
  for (const int64_t given : *axes.listed) {
    if (std::ranges::count(places, axis(given)) > 0) fail("axis {} of {} is named twice", given, type().str());
    places.push_back(axis(given));
  }
  return places;
}

std::vector<Dim> Expression::dims() const {
  rank();
  const Type own = type();
  return {own.dims().begin(), own.dims().end()};
}

Expression Expression::length(int64_t axis) const {
  const Type own = type();
  const Dim size = own.has_rank() ? own.dims()[checked_axis(axis, own, where)] : Dim();
  return size.is_fixed() ? index(size.size) : Expression(dim(axis, where), where);
}

Expressions Expression::lengths() const {
  Expressions all;
  for (const int64_t axis : axes(none)) all.push_back(length(axis));
  return all;
}

std::optional<int64_t> Expression::number() const {
  if (is_traced() || array().rank() != 0 || array().dtype() != DType::int64) return std::nullopt;
  return array().integer_at(0);
}

Expression Expression::operator()(std::string_view op, std::vector<Value> others,
                                  std::vector<Attribute> attributes) const {
  others.insert(others.begin(), *this);
  return {Shorthand{where}(op, others, std::move(attributes)), where};
}

Expression Expression::like(const Side& side) const {
  return side.expression ? *side.expression : Expression(Value(detail::make_array(dtype(), side.number, where)), where);
}

Expression Expression::index(const Side& side) const {
  return side.expression ? *side.expression : Expression(integer(side.number.integer), where);
}

Expression Expression::cast(DType to) const { return {Shorthand{where}.cast(*this, to), where}; }

Expression Expression::widened() const {
  return is_real(dtype()) && bits_of(dtype()) < 32 ? cast(DType::float32) : *this;
}

Expression Expression::known_as(const std::vector<Dim>& dims) const {
  Expression result = *this;
  if (type() != Type::tensor(type().element(), dims)) result.claim_shape(dims, where);
  return result;
}

Expression Expression::reshaped(const Expressions& lengths) const {
  return (*this)("Reshape", {list_of(lengths, where)}, {{"allowzero", int64_t{1}}}).known_as(dims_of(lengths));
}

Expression Expression::flattened() const {
  return known_rank(*this) == 1 && rank() == 1 ? *this : reshaped({index(-1)});
}

Expression Expression::broadcast(const Expressions& lengths) const {
  const std::vector<Dim> wanted = dims_of(lengths), own = dims();
  const auto clashes = [](const Dim& from, const Dim& to) {
    return from.is_fixed() && to.is_fixed() && from.size != 1 && from != to;
  };
  if (own.size() > wanted.size() || !std::equal(own.rbegin(), own.rend(), wanted.rbegin(), std::not_fn(clashes)))
    fail("{} does not broadcast to {}", type().str(), Type::tensor(dtype(), wanted).str());
  const auto surely_fits = [](const Dim& from, const Dim& to) {
    return from.size == 1 || (to.is_fixed() && from == to);
  };
  if (own == wanted && std::ranges::all_of(own, &Dim::is_fixed)) return *this;
  const Expression expanded = (*this)("Expand", {list_of(lengths, where)});
  // Expand alone would also let this be the larger side.
  return std::equal(own.rbegin(), own.rend(), wanted.rbegin(), surely_fits) ? expanded.known_as(wanted)
                                                                            : expanded.reshaped(lengths);
}

Expression Expression::unsqueezed(const std::vector<int64_t>& axes) const {
  return axes.empty() ? *this : (*this)("Unsqueeze", {integers(axes)});
}

Expression Expression::squeezed(const std::vector<int64_t>& axes) const {
  return axes.empty() ? *this : (*this)("Squeeze", {integers(axes)});
}

Expression Expression::permuted(const std::vector<int64_t>& order) const {
  return std::ranges::is_sorted(order) ? *this : (*this)("Transpose", {}, {{"perm", order}});
}

Expression Expression::transposed() const {
  std::vector<int64_t> order = axes(none);
  std::swap(order[axis(-2)], order[axis(-1)]);
  return permuted(order);
}

Expression Expression::flipped(const std::vector<int64_t>& axes) const {
  if (axes.empty()) return *this;
  const Value last = integers(std::vector<int64_t>(axes.size(), -1));
  const Expression result =
      (*this)("Slice", {last, integers(std::vector<int64_t>(axes.size(), INT64_MIN)), integers(axes), last});
  return type().has_rank() ? result.known_as(dims()) : result;
}

Expression Expression::sliced(int64_t axis, const Side& start, const Side& stop) const {
  Expression result =
      (*this)("Slice", {list_of({index(start)}, where), list_of({index(stop)}, where), integers({axis})});
  if (!type().has_rank() || (index(start).number() && index(stop).number())) return result;
  std::vector<Dim> kept = dims();
  kept[this->axis(axis)] = {};
  return result.known_as(kept);
}

Expression Expression::picked(int64_t axis, const Side& position) const {
  return (*this)("Gather", {index(position)}, {{"axis", axis}}).unsqueezed({axis});
}

Expression Expression::padded(int64_t axis, const Side& before, const Side& after) const {
  if (index(before).number() == 0 && index(after).number() == 0) return *this;
  const Expression result =
      (*this)("Pad", {list_of({index(before), index(after)}, where), Value(), integers({this->axis(axis)})});
  std::vector<Dim> kept = dims();
  kept[this->axis(axis)] = {};
  return result.known_as(kept);
}

Expression Expression::triangle(bool is_upper, int64_t k) const {
  // ONNX Runtime has Trilu for no other integer.
  const Expression wide = is_integer(dtype()) ? cast(DType::int64) : *this;
  return wide("Trilu", {integer(k)}, {{"upper", int64_t{is_upper}}}).cast(dtype());
}

Expression Expression::reduced(std::string_view op, const np::Axes& axes, bool keepdims) const {
  if (axes.listed && axes.listed->empty()) return *this;
  return (*this)(op, {axes.listed ? integers(this->axes(axes)) : Value()}, {{"keepdims", int64_t{keepdims}}});
}

Expression operator+(const Side& a, const Side& b) { return binary("Add", a, b, wrapping<std::plus<>>); }
Expression operator-(const Side& a, const Side& b) { return binary("Sub", a, b, wrapping<std::minus<>>); }
Expression operator*(const Side& a, const Side& b) { return binary("Mul", a, b, wrapping<std::multiplies<>>); }
Expression operator/(const Side& a, const Side& b) { return binary("Div", a, b); }
Expression operator<(const Side& a, const Side& b) { return binary("Less", a, b); }
Expression operator>(const Side& a, const Side& b) { return binary("Greater", a, b); }
Expression operator&(const Side& a, const Side& b) { return binary("And", a, b); }
Expression operator|(const Side& a, const Side& b) { return binary("Or", a, b); }
Expression equal(const Side& a, const Side& b) { return binary("Equal", a, b); }

Expression larger(const Side& a, const Side& b) {
  return binary("Max", a, b, [](int64_t x, int64_t y) { return std::max(x, y); });
}

Expression smaller(const Side& a, const Side& b) {
  return binary("Min", a, b, [](int64_t x, int64_t y) { return std::min(x, y); });
}

Expression modulo(const Side& a, const Side& b) {
  const Fold fold = [](int64_t x, int64_t y) { return x % y < 0 ? x % y + y : x % y; };
  return binary("Mod", a, b, b.expression && b.expression->number() > 0 ? fold : nullptr);
}

Expression select(const Expression& condition, const Side& then, const Side& otherwise) {
  const Expression& model = then.expression ? *then.expression : *otherwise.expression;
  return condition("Where", {model.like(then), model.like(otherwise)});
}

Expression product(const Expression& a, const Expression& b) { return a("MatMul", {b}); }

Expression joined(const Expressions& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : parts[0]("Concat", {parts.begin() + 1, parts.end()}, {{"axis", axis}});
}

Value list_of(const Expressions& entries, Location where) {
  return entries.empty() ? integers({}) : Shorthand{where}.join({entries.begin(), entries.end()});
}

Expressions entries_of(const np::Integers& integers, Location where) {
  Expressions entries;
  for (const Bound& bound : integers.entries) {
    const Expression given(bound, where);
    if (given.rank() == 0) {
      entries.push_back(given);
      continue;
    }
    const std::optional<int64_t> count = given.length(0).number();
    if (given.rank() > 1 || !count)
      given.fail("a list of integers has rank 1 and a fixed length, but this is {}", given.type().str());
    for (int64_t i = 0; i < *count; ++i)
      entries.push_back(given.is_traced() ? given("Gather", {integer(i)}) : given.index(given.array().integer_at(i)));
  }
  return entries;
}

Expression positions(const Expression& count) { return count.index(0)("Range", {count, integer(1)}); }

Expression identity(DType dtype, const Expression& rows, const Expression& columns, int64_t k) {
  const Expression row = positions(rows).unsqueezed({1});
  return equal(k == 0 ? row : row + k, positions(columns)).cast(dtype);
}

Expression safe_scale(const Expression& peak) {
  // Each leaves room for a sum of 2^28 squares or more.
  const bool is_double = peak.dtype() == DType::float64;
  const double extreme = std::ldexp(1.0, is_double ? 400 : 40), scale = std::ldexp(1.0, is_double ? 700 : 90);
  return select(peak > extreme, 1 / scale, select(peak < 1 / extreme, scale, peak.like(1)));
}

Expression root_of_squares(const Expression& total) {
  const Expression is_zero = equal(total, 0);
  return select(is_zero, 0, select(is_zero, 1, total)("Sqrt"));
}

}  // namespace clew::frontend
