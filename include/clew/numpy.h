// NumPy's everyday functions, with its names and defaults, in ONNX's standard operators.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "clew/tensor.h"

namespace clew::np {

/// An axis, a list of axes, or `none` for all of them.
struct Axes {
  std::optional<std::vector<int64_t>> listed;

  Axes(None = {}) {}
  template <std::integral I>
    requires(!std::same_as<I, bool>)
  Axes(I axis) : listed(std::in_place, 1, static_cast<int64_t>(axis)) {}
  Axes(std::initializer_list<int64_t> axes) : listed(axes) {}
  Axes(std::vector<int64_t> axes) : listed(std::move(axes)) {}
};

/// An axis, or `none` for the flattened tensor.
struct Axis {
  std::optional<int64_t> given;

  Axis(None = {}) {}
  template <std::integral I>
  Axis(I axis) : given(static_cast<int64_t>(axis)) {}
};

/// A shape or the like: `3`, `{2, -1}`, `{x.dim(0), 3}`, a vector, or a tensor of rank 0 or 1.
struct Integers {
  std::vector<Bound> entries;

  template <std::integral I>
  Integers(I number) : entries{Bound(number)} {}
  template <OneOf<int32_t, int64_t> I>
  Integers(const Tensor<I>& tensor) : entries{Bound(tensor)} {}
  Integers(std::initializer_list<Bound> list) : entries(list) {}
  Integers(const std::vector<int64_t>& list) : entries(list.begin(), list.end()) {}
};

/// A number of equal parts, or a list of the positions to cut at.
struct Sections {
  int64_t count = 0;
  std::optional<std::vector<int64_t>> positions;

  template <std::integral I>
  Sections(I count) : count(static_cast<int64_t>(count)) {}
  Sections(std::initializer_list<int64_t> list) : positions(list) {}
  Sections(std::vector<int64_t> list) : positions(std::move(list)) {}
};

struct ReduceOptions {
  bool keepdims = false;
};

struct VarianceOptions {
  double ddof = 0;
  bool keepdims = false;
};

struct LinspaceOptions {
  bool endpoint = true;
};

}  // namespace clew::np

namespace clew::detail::numpy {

/// The tensor that an operand is in an expression.
template <class X>
struct Read {};
template <Number N>
struct Read<N> {
  using Type = Tensor<std::conditional_t<OneOf<N, bool, float>, N,  //
                                         std::conditional_t<std::is_integral_v<N>, int64_t, double>>>;
};
template <std::derived_from<Value> X>
  requires Element<typename X::Element>
struct Read<X> {
  using Type = Tensor<typename ElementTraits<typename X::Element>::Compute>;
};

template <class X>
using Same = typename Read<X>::Type;
template <class X>
inline constexpr DType dtype_in = dtype_of<typename Same<X>::Element>;

template <class X>
using Real = std::conditional_t<is_real(dtype_in<X>), Same<X>, Tensor<double>>;
template <class X>
using Total = std::conditional_t<
    is_real(dtype_in<X>), Same<X>,
    Tensor<std::conditional_t<is_integer(dtype_in<X>) && !is_signed(dtype_in<X>), uint64_t, int64_t>>>;
template <class X>
using Truth = std::conditional_t<true, Tensor<bool>, Same<X>>;

/// A number yields to a tensor's type, as with the C++ operators.
template <class X, class Other>
using Weak = std::conditional_t<Number<X> && !Number<Other>, X, Same<X>>;
template <class A, class B>
using Common = Promoted<Weak<A, B>, Weak<B, A>>;

/// The same, where one or both of `Low` and `High` may be `None`.
template <class X, class Limit>
using WithLimit = Common<X, std::conditional_t<std::is_same_v<Limit, None>, X, Limit>>;
template <class X, class Low, class High>
using Clipped = WithLimit<WithLimit<X, Low>, High>;

/// `Otherwise`, unless the caller named an element.
template <class Chosen, class Otherwise>
using Named = Tensor<std::conditional_t<std::is_void_v<Chosen>, typename Otherwise::Element, Chosen>>;

/// An operand, and the element type that it is to be converted to.
struct Given {
  Term term;
  DType dtype;
};
template <class As, class X>
Given given(const X& x, Location where) {
  return {Term(x, where), dtype_of<typename As::Element>};
}
template <class X>
Given same(const X& x, Location where) {
  return given<Same<X>>(x, where);
}
template <class Range>
std::vector<Given> each_of(const Range& list, Location where) {
  std::vector<Given> all;
  for (const auto& x : list) all.push_back(same(x, where));
  return all;
}

/// Text that remembers the user's line, for a function whose arguments leave no room for that.
struct Subscripts {
  std::string_view text;
  Location where;
  template <std::convertible_to<std::string_view> Text>
  Subscripts(const Text& text, Location where = Location::current()) : text(text), where(where) {}
};

CLEW_API Value elementwise(std::string_view function, const Given& x);
CLEW_API Value elementwise(std::string_view function, const Given& a, const Given& b);
CLEW_API Value choose(const Given& condition, const Given& a, const Given& b);

CLEW_API Value reduce(std::string_view function, const Given& x, const np::Axes& axes, bool keepdims);
CLEW_API Value variance(const Given& x, const np::Axes& axes, np::VarianceOptions options, bool takes_root);
CLEW_API Value position_of(std::string_view op, const Given& x, np::Axis axis, bool keepdims);
CLEW_API Value cumsum(const Given& x, np::Axis axis);
CLEW_API Value diff(const Given& x, int64_t times, int64_t axis);
CLEW_API Value sort(const Given& x, np::Axis axis, bool gives_positions);

CLEW_API Value stack(const std::vector<Given>& parts, int64_t axis, Location where);
CLEW_API Value concatenate(const std::vector<Given>& parts, np::Axis axis, Location where);
CLEW_API std::vector<Value> split(const Given& x, const np::Sections& sections, int64_t axis);
CLEW_API Value reshape(const Given& x, const np::Integers& shape);
CLEW_API Value transpose(const Given& x, const np::Axes& axes);
CLEW_API Value swapaxes(const Given& x, int64_t first, int64_t second);
CLEW_API Value moveaxis(const Given& x, const np::Axes& source, const np::Axes& destination);
CLEW_API Value expand_dims(const Given& x, const np::Axes& axes);
CLEW_API Value squeeze(const Given& x, const np::Axes& axes);
CLEW_API Value broadcast_to(const Given& x, const np::Integers& shape);
CLEW_API Value tile(const Given& x, const np::Integers& times);
CLEW_API Value repeat(const Given& x, const Tensor<int64_t>& times, np::Axis axis);
CLEW_API Value flip(const Given& x, const np::Axes& axes);
CLEW_API Value roll(const Given& x, const np::Integers& shifts, const np::Axes& axes);
CLEW_API Value pad(const Given& x, const Tensor<int64_t>& widths, std::string_view mode, const Value& value);
CLEW_API Value take(const Given& x, const Value& positions, np::Axis axis);
CLEW_API Value take_along_axis(const Given& x, const Value& positions, np::Axis axis);

CLEW_API Value full_like(const Term& model, const Given& value);
CLEW_API Value eye(DType dtype, const Bound& rows, const Bound& columns, int64_t k, Location where);
CLEW_API Value arange(DType dtype, const Given& start, const Given& stop, const Given& step);
CLEW_API Value linspace(DType dtype, const Given& start, const Given& stop, const Bound& count, bool endpoint);
CLEW_API std::vector<Value> meshgrid(const std::vector<Given>& vectors, std::string_view indexing, Location where);

CLEW_API Value diag(const Given& x, int64_t k);
CLEW_API Value diagonal(const Given& x, int64_t offset, int64_t first, int64_t second);
CLEW_API Value triangle(const Given& x, int64_t k, bool is_upper);
CLEW_API Value matmul(const Given& a, const Given& b);
CLEW_API Value dot(const Given& a, const Given& b);
CLEW_API Value outer(const Given& a, const Given& b);
CLEW_API Value cross(const Given& a, const Given& b, int64_t axis);
CLEW_API Value einsum(const Subscripts& subscripts, const std::vector<Given>& operands);

template <class First, class... Rest>
struct CommonOfAll {
  using Type = Same<First>;
};
template <class First, class Second, class... Rest>
struct CommonOfAll<First, Second, Rest...> : CommonOfAll<Common<First, Second>, Rest...> {};

}  // namespace clew::detail::numpy

namespace clew::np {

namespace impl = clew::detail::numpy;

/// A tensor or a C++ number.
template <class X>
concept Operand = requires { typename impl::Same<X>; };

inline constexpr double pi = 3.141592653589793;

// NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot stand in parentheses.

// Element by element. Operands broadcast, and promote as those of the C++ operators do.

#define CLEW_UNARY(name, Result, As)                                                      \
  template <Operand X>                                                                    \
  impl::Result<X> name(const X& x, Location where = Location::current()) {                \
    return impl::Result<X>(impl::elementwise(#name, impl::given<impl::As<X>>(x, where))); \
  }
CLEW_UNARY(sin, Real, Real)
CLEW_UNARY(cos, Real, Real)
CLEW_UNARY(tan, Real, Real)
CLEW_UNARY(arcsin, Real, Real)
CLEW_UNARY(arccos, Real, Real)
CLEW_UNARY(arctan, Real, Real)
CLEW_UNARY(asin, Real, Real)
CLEW_UNARY(acos, Real, Real)
CLEW_UNARY(atan, Real, Real)
CLEW_UNARY(sinh, Real, Real)
CLEW_UNARY(cosh, Real, Real)
CLEW_UNARY(tanh, Real, Real)
CLEW_UNARY(arcsinh, Real, Real)
CLEW_UNARY(arccosh, Real, Real)
CLEW_UNARY(arctanh, Real, Real)
CLEW_UNARY(exp, Real, Real)
CLEW_UNARY(expm1, Real, Real)
CLEW_UNARY(log, Real, Real)
CLEW_UNARY(log1p, Real, Real)
CLEW_UNARY(log2, Real, Real)
CLEW_UNARY(log10, Real, Real)
CLEW_UNARY(sqrt, Real, Real)
CLEW_UNARY(square, Same, Same)
CLEW_UNARY(abs, Same, Same)
CLEW_UNARY(sign, Same, Same)
CLEW_UNARY(floor, Same, Same)
CLEW_UNARY(ceil, Same, Same)
CLEW_UNARY(trunc, Same, Same)
CLEW_UNARY(round, Same, Same)
CLEW_UNARY(isnan, Truth, Real)
CLEW_UNARY(isinf, Truth, Real)
CLEW_UNARY(isfinite, Truth, Real)
#undef CLEW_UNARY

#define CLEW_BINARY(name, Result, call)                                                                 \
  template <Operand A, Operand B>                                                                       \
  impl::Result<impl::Common<A, B>> name(const A& a, const B& b, Location where = Location::current()) { \
    using R = impl::Result<impl::Common<A, B>>;                                                         \
    const impl::Given x = impl::given<R>(a, where), y = impl::given<R>(b, where);                       \
    return R(impl::call);                                                                               \
  }
CLEW_BINARY(maximum, Same, elementwise("maximum", x, y))
CLEW_BINARY(minimum, Same, elementwise("minimum", x, y))
CLEW_BINARY(power, Same, elementwise("power", x, y))
/// With the divisor's sign, unlike `%`.
CLEW_BINARY(mod, Same, elementwise("mod", x, y))
CLEW_BINARY(hypot, Real, elementwise("hypot", x, y))
CLEW_BINARY(arctan2, Real, elementwise("arctan2", x, y))
CLEW_BINARY(atan2, Real, elementwise("arctan2", x, y))
CLEW_BINARY(matmul, Same, matmul(x, y))
CLEW_BINARY(dot, Same, dot(x, y))
CLEW_BINARY(outer, Same, outer(x, y))
#undef CLEW_BINARY

/// Either limit may be `none`.
template <Operand X, class Low, class High>
impl::Clipped<X, Low, High> clip(const X& x, const Low& low, const High& high, Location where = Location::current()) {
  using R = impl::Clipped<X, Low, High>;
  R result(impl::elementwise("positive", impl::given<R>(x, where)));
  if constexpr (!std::is_same_v<Low, None>) result = np::maximum(result, low, where);
  if constexpr (!std::is_same_v<High, None>) result = np::minimum(result, high, where);
  return result;
}

template <Operand C, Operand A, Operand B>
impl::Common<A, B> where(const C& condition, const A& a, const B& b, Location where = Location::current()) {
  using R = impl::Common<A, B>;
  return R(impl::choose(impl::same(condition, where), impl::given<R>(a, where), impl::given<R>(b, where)));
}

// Reductions. The axes go, unless `{.keepdims = true}` follows them.

#define CLEW_REDUCTION(name, Result, As)                                                                     \
  template <Operand X>                                                                                       \
  impl::Result<X> name(const X& x, const Axes& axis = none, ReduceOptions options = {},                      \
                       Location where = Location::current()) {                                               \
    return impl::Result<X>(impl::reduce(#name, impl::given<impl::As<X>>(x, where), axis, options.keepdims)); \
  }
CLEW_REDUCTION(sum, Total, Total)
CLEW_REDUCTION(prod, Total, Total)
CLEW_REDUCTION(mean, Real, Real)
CLEW_REDUCTION(max, Same, Same)
CLEW_REDUCTION(min, Same, Same)
CLEW_REDUCTION(any, Truth, Same)
CLEW_REDUCTION(all, Truth, Same)
#undef CLEW_REDUCTION

// NOLINTEND(bugprone-macro-parentheses)

template <Operand X>
impl::Real<X> var(const X& x, const Axes& axis = none, VarianceOptions options = {},
                  Location where = Location::current()) {
  return impl::Real<X>(impl::variance(impl::given<impl::Real<X>>(x, where), axis, options, false));
}
template <Operand X>
impl::Real<X> std(const X& x, const Axes& axis = none, VarianceOptions options = {},
                  Location where = Location::current()) {
  return impl::Real<X>(impl::variance(impl::given<impl::Real<X>>(x, where), axis, options, true));
}
template <Operand X>
Tensor<int64_t> argmax(const X& x, Axis axis = none, ReduceOptions options = {}, Location where = Location::current()) {
  return Tensor<int64_t>(impl::position_of("ArgMax", impl::same(x, where), axis, options.keepdims));
}
template <Operand X>
Tensor<int64_t> argmin(const X& x, Axis axis = none, ReduceOptions options = {}, Location where = Location::current()) {
  return Tensor<int64_t>(impl::position_of("ArgMin", impl::same(x, where), axis, options.keepdims));
}
template <Operand X>
impl::Total<X> cumsum(const X& x, Axis axis = none, Location where = Location::current()) {
  return impl::Total<X>(impl::cumsum(impl::given<impl::Total<X>>(x, where), axis));
}
template <Operand X>
impl::Same<X> diff(const X& x, int64_t n = 1, int64_t axis = -1, Location where = Location::current()) {
  return impl::Same<X>(impl::diff(impl::same(x, where), n, axis));
}
template <Operand X>
impl::Same<X> sort(const X& x, Axis axis = -1, Location where = Location::current()) {
  return impl::Same<X>(impl::sort(impl::same(x, where), axis, false));
}
/// Equal elements keep their order.
template <Operand X>
Tensor<int64_t> argsort(const X& x, Axis axis = -1, Location where = Location::current()) {
  return Tensor<int64_t>(impl::sort(impl::same(x, where), axis, true));
}

// Joining and cutting. The parts are a braced list, a vector or an array; name the element if a number is among them,
// as in `stack<float>({x, 1})`.

template <Element T>
impl::Same<Tensor<T>> stack(std::initializer_list<Tensor<T>> parts, int64_t axis = 0,
                            Location where = Location::current()) {
  return impl::Same<Tensor<T>>(impl::stack(impl::each_of(parts, where), axis, where));
}
template <class Range, Operand X = typename Range::value_type>
impl::Same<X> stack(const Range& parts, int64_t axis = 0, Location where = Location::current()) {
  return impl::Same<X>(impl::stack(impl::each_of(parts, where), axis, where));
}
template <Element T>
impl::Same<Tensor<T>> concatenate(std::initializer_list<Tensor<T>> parts, Axis axis = 0,
                                  Location where = Location::current()) {
  return impl::Same<Tensor<T>>(impl::concatenate(impl::each_of(parts, where), axis, where));
}
template <class Range, Operand X = typename Range::value_type>
impl::Same<X> concatenate(const Range& parts, Axis axis = 0, Location where = Location::current()) {
  return impl::Same<X>(impl::concatenate(impl::each_of(parts, where), axis, where));
}
template <Operand X>
std::vector<impl::Same<X>> split(const X& x, const Sections& sections, int64_t axis = 0,
                                 Location where = Location::current()) {
  const std::vector<Value> parts = impl::split(impl::same(x, where), sections, axis);
  return std::vector<impl::Same<X>>(parts.begin(), parts.end());
}

// Moving elements.

template <Operand X>
impl::Same<X> reshape(const X& x, const Integers& shape, Location where = Location::current()) {
  return impl::Same<X>(impl::reshape(impl::same(x, where), shape));
}
template <Operand X>
impl::Same<X> ravel(const X& x, Location where = Location::current()) {
  return np::reshape(x, -1, where);
}
template <Operand X>
impl::Same<X> transpose(const X& x, const Axes& axes = none, Location where = Location::current()) {
  return impl::Same<X>(impl::transpose(impl::same(x, where), axes));
}
template <Operand X>
impl::Same<X> swapaxes(const X& x, int64_t axis1, int64_t axis2, Location where = Location::current()) {
  return impl::Same<X>(impl::swapaxes(impl::same(x, where), axis1, axis2));
}
template <Operand X>
impl::Same<X> matrix_transpose(const X& x, Location where = Location::current()) {
  return np::swapaxes(x, -2, -1, where);
}
template <Operand X>
impl::Same<X> moveaxis(const X& x, const Axes& source, const Axes& destination, Location where = Location::current()) {
  return impl::Same<X>(impl::moveaxis(impl::same(x, where), source, destination));
}
template <Operand X>
impl::Same<X> expand_dims(const X& x, const Axes& axis, Location where = Location::current()) {
  return impl::Same<X>(impl::expand_dims(impl::same(x, where), axis));
}
/// Without axes, a trace drops those whose size is fixed at 1.
template <Operand X>
impl::Same<X> squeeze(const X& x, const Axes& axis = none, Location where = Location::current()) {
  return impl::Same<X>(impl::squeeze(impl::same(x, where), axis));
}
template <Operand X>
impl::Same<X> broadcast_to(const X& x, const Integers& shape, Location where = Location::current()) {
  return impl::Same<X>(impl::broadcast_to(impl::same(x, where), shape));
}
template <Operand X>
impl::Same<X> tile(const X& x, const Integers& reps, Location where = Location::current()) {
  return impl::Same<X>(impl::tile(impl::same(x, where), reps));
}
/// `repeats` is one count, or one for each position along the axis.
template <Operand X>
impl::Same<X> repeat(const X& x, const Tensor<int64_t>& repeats, Axis axis = none,
                     Location where = Location::current()) {
  return impl::Same<X>(impl::repeat(impl::same(x, where), repeats, axis));
}
template <Operand X>
impl::Same<X> flip(const X& x, const Axes& axis = none, Location where = Location::current()) {
  return impl::Same<X>(impl::flip(impl::same(x, where), axis));
}
template <Operand X>
impl::Same<X> roll(const X& x, const Integers& shift, const Axes& axis = none, Location where = Location::current()) {
  return impl::Same<X>(impl::roll(impl::same(x, where), shift, axis));
}
/// The widths are `n`, `{before, after}`, or such a pair for each axis. The mode is "constant", "edge", "reflect" or
/// "wrap".
template <Operand X>
impl::Same<X> pad(const X& x, const Tensor<int64_t>& pad_width, std::string_view mode = "constant",
                  const impl::Same<X>& constant_values = 0, Location where = Location::current()) {
  return impl::Same<X>(impl::pad(impl::same(x, where), pad_width, mode, constant_values));
}
template <Operand X, OneOf<int64_t, int32_t> I = int64_t>
impl::Same<X> take(const X& x, const Tensor<I>& indices, Axis axis = none, Location where = Location::current()) {
  return impl::Same<X>(impl::take(impl::same(x, where), indices, axis));
}
template <Operand X, std::integral I>
impl::Same<X> take(const X& x, I index, Axis axis = none, Location where = Location::current()) {
  return np::take(x, Tensor<int64_t>(index, where), axis, where);
}
template <Operand X, OneOf<int64_t, int32_t> I = int64_t>
impl::Same<X> take_along_axis(const X& x, const Tensor<I>& indices, Axis axis = -1,
                              Location where = Location::current()) {
  return impl::Same<X>(impl::take_along_axis(impl::same(x, where), indices, axis));
}

/// A copy of `x` with `values`, which broadcast, added to `x[index]`. A position that is named twice gets both.
template <Element T>
[[nodiscard]] Tensor<T> add_at(const Tensor<T>& x, std::initializer_list<Index> index,
                               const std::type_identity_t<Tensor<T>>& values) {
  Tensor<T> result;
  detail::add_indexed(x, index, values, result);
  return result;
}
template <Element T>
[[nodiscard]] Tensor<T> add_at(const Tensor<T>& x, const Index& index, const std::type_identity_t<Tensor<T>>& values) {
  return np::add_at(x, {index}, values);
}

// Making tensors. The element is NumPy's unless it is named, as in `zeros<float>(3)`.

template <class T = void, Operand X>
impl::Named<T, impl::Same<X>> full(const Integers& shape, const X& value, Location where = Location::current()) {
  using R = impl::Named<T, impl::Same<X>>;
  return R(impl::broadcast_to(impl::given<R>(value, where), shape));
}
template <Element T = double>
Tensor<T> zeros(const Integers& shape, Location where = Location::current()) {
  return np::full<T>(shape, 0, where);
}
template <Element T = double>
Tensor<T> ones(const Integers& shape, Location where = Location::current()) {
  return np::full<T>(shape, 1, where);
}
template <class T = void, Operand X, Operand V>
impl::Named<T, impl::Same<X>> full_like(const X& x, const V& value, Location where = Location::current()) {
  using R = impl::Named<T, impl::Same<X>>;
  return R(impl::full_like({x, where}, impl::given<R>(value, where)));
}
template <class T = void, Operand X>
impl::Named<T, impl::Same<X>> zeros_like(const X& x, Location where = Location::current()) {
  return np::full_like<T>(x, 0, where);
}
template <class T = void, Operand X>
impl::Named<T, impl::Same<X>> ones_like(const X& x, Location where = Location::current()) {
  return np::full_like<T>(x, 1, where);
}
template <Element T = double>
Tensor<T> eye(const Bound& rows, const Bound& columns = none, int64_t k = 0, Location where = Location::current()) {
  return Tensor<T>(impl::eye(dtype_of<T>, rows, columns, k, where));
}
template <class T = void, Operand A, Operand B, Operand C = int>
auto arange(const A& start, const B& stop, const C& step = 1, Location where = Location::current()) {
  // Only a tensor of reals makes the steps less exact than NumPy's.
  using Own = impl::Common<impl::Common<A, B>, C>;
  constexpr bool has_reals = (!Number<A> && is_real(impl::dtype_in<A>)) || (!Number<B> && is_real(impl::dtype_in<B>)) ||
                             (!Number<C> && is_real(impl::dtype_in<C>));
  using As = std::conditional_t<is_real(impl::dtype_in<Own>) && !has_reals, Tensor<double>, Own>;
  using R = impl::Named<T, As>;
  return R(impl::arange(impl::dtype_in<R>, impl::given<As>(start, where), impl::given<As>(stop, where),
                        impl::given<As>(step, where)));
}
template <class T = void, Operand X>
auto arange(const X& stop, Location where = Location::current()) {
  return np::arange<T>(0, stop, 1, where);
}
/// The ends broadcast, and the new axis comes first.
template <class T = void, Operand A, Operand B>
auto linspace(const A& start, const B& stop, const Bound& num = 50, LinspaceOptions options = {},
              Location where = Location::current()) {
  using As = impl::Real<impl::Common<A, B>>;
  using R = impl::Named<T, As>;
  return R(impl::linspace(impl::dtype_in<R>, impl::given<As>(start, where), impl::given<As>(stop, where), num,
                          options.endpoint));
}
/// `auto [x, y] = meshgrid({xs, ys});` The indexing is "xy" or "ij".
template <Element T, size_t N>
std::array<Tensor<T>, N> meshgrid(const Tensor<T> (&vectors)[N], std::string_view indexing = "xy",
                                  Location where = Location::current()) {
  const std::vector<Value> grids = impl::meshgrid(impl::each_of(vectors, where), indexing, where);
  std::array<Tensor<T>, N> results;
  for (size_t i = 0; i < N; ++i) results[i] = Tensor<T>(grids[i]);
  return results;
}
template <Element T>
std::array<Tensor<T>, 2> meshgrid(const Tensor<T>& xs, const Tensor<T>& ys, std::string_view indexing = "xy",
                                  Location where = Location::current()) {
  return np::meshgrid({xs, ys}, indexing, where);
}

// Matrices. `matmul`, `dot` and `outer` are above.

template <Operand X>
impl::Same<X> diag(const X& x, int64_t k = 0, Location where = Location::current()) {
  return impl::Same<X>(impl::diag(impl::same(x, where), k));
}
template <Operand X>
impl::Same<X> diagonal(const X& x, int64_t offset = 0, int64_t axis1 = 0, int64_t axis2 = 1,
                       Location where = Location::current()) {
  return impl::Same<X>(impl::diagonal(impl::same(x, where), offset, axis1, axis2));
}
template <Operand X>
impl::Total<X> trace(const X& x, int64_t offset = 0, int64_t axis1 = 0, int64_t axis2 = 1,
                     Location where = Location::current()) {
  return np::sum(np::diagonal(x, offset, axis1, axis2, where), -1, {}, where);
}
template <Operand X>
impl::Same<X> tril(const X& x, int64_t k = 0, Location where = Location::current()) {
  return impl::Same<X>(impl::triangle(impl::same(x, where), k, false));
}
template <Operand X>
impl::Same<X> triu(const X& x, int64_t k = 0, Location where = Location::current()) {
  return impl::Same<X>(impl::triangle(impl::same(x, where), k, true));
}
template <Operand A, Operand B>
impl::Common<A, B> cross(const A& a, const B& b, int64_t axis = -1, Location where = Location::current()) {
  using R = impl::Common<A, B>;
  return R(impl::cross(impl::given<R>(a, where), impl::given<R>(b, where), axis));
}
template <Operand... X>
typename impl::CommonOfAll<X...>::Type einsum(const impl::Subscripts& subscripts, const X&... operands) {
  using R = typename impl::CommonOfAll<X...>::Type;
  return R(impl::einsum(subscripts, {impl::given<R>(operands, subscripts.where)...}));
}

}  // namespace clew::np
