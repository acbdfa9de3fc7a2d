// Linear algebra in ONNX's standard operators. The last two axes hold a matrix, and those before them broadcast.
#pragma once

#include <limits>

#include "clew/call.h"
#include "clew/numpy.h"

namespace clew::linalg {

template <class T>
concept Real = OneOf<T, float, double>;

struct TriangularOptions {
  /// Which triangle is read.
  bool lower = false;
  /// Whether to solve with the transpose of the matrix.
  bool transpose = false;
  /// Whether the diagonal counts as ones, and is not read.
  bool unit_diagonal = false;
};

inline constexpr double inf = std::numeric_limits<double>::infinity();

struct NormOptions {
  detail::ByNameOnly by_name_only = {};
  /// Any order for vectors; 1, -1, `inf` or `-inf` for matrices. Without one, the root of the sum of squares.
  std::optional<double> ord = {};
  /// One axis for vectors, and two for matrices.
  np::Axes axis = none;
  bool keepdims = false;
};

template <class T>
struct QR {
  Tensor<T> q, r;
};

}  // namespace clew::linalg

namespace clew::detail::linear {

CLEW_API Value solve(const Value& a, const Value& b, Location where);
CLEW_API Value solve_triangular(const Value& a, const Value& b, linalg::TriangularOptions options, Location where);
CLEW_API Value inverse(const Value& a, Location where);
CLEW_API Value cholesky(const Value& a, Location where);
CLEW_API std::vector<Value> qr(const Value& a, Location where);
CLEW_API Value norm(const numpy::Given& x, const linalg::NormOptions& options);

}  // namespace clew::detail::linear

namespace clew::linalg {

/// The x for which `a @ x` is `b`, by elimination with partial pivoting. `b` is a vector only if its rank is 1.
/// A pivot of 0 gives infinities or NaN.
template <Real T>
Tensor<T> solve(const Tensor<T>& a, const std::type_identity_t<Tensor<T>>& b, Location where = Location::current()) {
  return Tensor<T>(detail::linear::solve(a, b, where));
}

/// The same by substitution, for the upper triangle of `a` unless `{.lower = true}`.
template <Real T>
Tensor<T> solve_triangular(const Tensor<T>& a, const std::type_identity_t<Tensor<T>>& b, TriangularOptions options = {},
                           Location where = Location::current()) {
  return Tensor<T>(detail::linear::solve_triangular(a, b, options, where));
}

template <Real T>
Tensor<T> inverse(const Tensor<T>& a, Location where = Location::current()) {
  return Tensor<T>(detail::linear::inverse(a, where));
}
template <Real T>
Tensor<T> inv(const Tensor<T>& a, Location where = Location::current()) {
  return linalg::inverse(a, where);
}

/// The lower triangular L for which L Lᵀ is `a`, whose upper triangle is not read. All of L's triangle is NaN unless
/// `a` is positive definite.
template <Real T>
Tensor<T> cholesky(const Tensor<T>& a, Location where = Location::current()) {
  return Tensor<T>(detail::linear::cholesky(a, where));
}

/// The reduced factors, by Householder's reflections and with LAPACK's signs: `auto [q, r] = qr(a);`
template <Real T>
QR<T> qr(const Tensor<T>& a, Location where = Location::current()) {
  const std::vector<Value> factors = detail::linear::qr(a, where);
  return {Tensor<T>(factors[0]), Tensor<T>(factors[1])};
}

/// `norm(x)`, `norm(x, {.axis = -1})`, `norm(x, {.ord = 1})`. It overflows only if the result does.
template <np::Operand X>
detail::numpy::Real<X> norm(const X& x, const NormOptions& options = {}, Location where = Location::current()) {
  using R = detail::numpy::Real<X>;
  return R(detail::linear::norm(detail::numpy::given<R>(x, where), options));
}

}  // namespace clew::linalg
