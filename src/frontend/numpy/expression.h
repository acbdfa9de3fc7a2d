// A tensor of any element with the user's line, so that the formulas of `np` and `linalg` read as formulas.
#pragma once

#include <optional>
#include <vector>

#include "clew/numpy.h"
#include "frontend/location.h"
#include "frontend/shorthand.h"

namespace clew::frontend {

class Expression;
using Expressions = std::vector<Expression>;

/// An expression, or a number that takes the element type of the expression beside it.
struct Side {
  const Expression* expression = nullptr;
  detail::Scalar number;

  Side(const Expression& expression) : expression(&expression) {}
  template <Number N>
  Side(N number) : number(number) {}
};

/// Arithmetic on concrete sizes is done on the host, so that what is fixed stays known to inference.
class Expression : public AnyTensor {
 public:
  Location where;

  Expression() = default;
  Expression(const Value& value, Location where);
  Expression(const detail::numpy::Given& given);
  /// As an int64.
  Expression(const Bound& bound, Location where);

  DType dtype() const { return type().dtype(); }
  int64_t rank() const { return static_cast<int64_t>(AnyTensor::rank(where)); }
  /// Counted from the front, if the rank is known. Throws if there is no such axis.
  int64_t axis(int64_t axis) const;
  /// The same for each. Throws if one comes twice.
  std::vector<int64_t> axes(const np::Axes& axes) const;
  /// What is known of the sizes.
  std::vector<Dim> dims() const;
  /// Concrete if it is fixed.
  Expression length(int64_t axis) const;
  Expressions lengths() const;
  /// The value of a concrete int64 of rank 0.
  std::optional<int64_t> number() const;

  /// This line's operator, with this as its first input.
  Expression operator()(std::string_view op, std::vector<Value> others = {},
                        std::vector<Attribute> attributes = {}) const;
  /// A number in this element type, or an expression as it is.
  Expression like(const Side& side) const;
  Expression index(const Side& side) const;
  Expression cast(DType to) const;
  /// Halves as floats, for a formula of several steps.
  Expression widened() const;
  /// With sizes that inference could not follow.
  Expression known_as(const std::vector<Dim>& dims) const;

  Expression reshaped(const Expressions& lengths) const;
  Expression flattened() const;
  /// Only this side may grow.
  Expression broadcast(const Expressions& lengths) const;
  Expression unsqueezed(const std::vector<int64_t>& axes) const;
  Expression squeezed(const std::vector<int64_t>& axes) const;
  Expression permuted(const std::vector<int64_t>& order) const;
  /// With the last two axes swapped.
  Expression transposed() const;
  Expression flipped(const std::vector<int64_t>& axes) const;
  Expression sliced(int64_t axis, const Side& start, const Side& stop = INT64_MAX) const;
  /// One position, whose axis stays.
  Expression picked(int64_t axis, const Side& position) const;
  Expression padded(int64_t axis, const Side& before, const Side& after) const;
  Expression triangle(bool is_upper, int64_t k = 0) const;
  /// As `ReduceSum` and its kin, but an empty list is no axis.
  Expression reduced(std::string_view op, const np::Axes& axes, bool keepdims) const;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    fail_at(where, format, std::forward<Args>(args)...);
  }
};

Expression operator+(const Side& a, const Side& b);
Expression operator-(const Side& a, const Side& b);
Expression operator*(const Side& a, const Side& b);
Expression operator/(const Side& a, const Side& b);
Expression operator<(const Side& a, const Side& b);
Expression operator>(const Side& a, const Side& b);
Expression operator&(const Side& a, const Side& b);
Expression operator|(const Side& a, const Side& b);
Expression equal(const Side& a, const Side& b);
Expression larger(const Side& a, const Side& b);
Expression smaller(const Side& a, const Side& b);
/// Of integers, with the divisor's sign.
Expression modulo(const Side& a, const Side& b);
/// ONNX Runtime keeps the sign of a zero only in `otherwise`.
Expression select(const Expression& condition, const Side& then, const Side& otherwise);
Expression product(const Expression& a, const Expression& b);
Expression joined(const Expressions& parts, int64_t axis);

/// Integers of rank 0 as one tensor of rank 1.
Value list_of(const Expressions& entries, Location where);
/// One for each, with the tensors of rank 1 taken apart.
Expressions entries_of(const np::Integers& integers, Location where);
/// 0 to `count` - 1.
Expression positions(const Expression& count);
Expression identity(DType dtype, const Expression& rows, const Expression& columns, int64_t k = 0);

/// A power of two that takes magnitudes up to `peak` to where their squares neither overflow nor vanish. It is 1
/// for all but extreme ones, and has no derivative.
Expression safe_scale(const Expression& peak);
/// The square root, with a derivative of 0 at 0.
Expression root_of_squares(const Expression& total);

}  // namespace clew::frontend
