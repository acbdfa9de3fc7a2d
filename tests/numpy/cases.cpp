// numpy_cases GROUP FOLDER: runs a group of calls on FOLDER/inputs.safetensors in each way, and saves the results and
// the models there. It prints each call, which test_against_numpy.py then asks of NumPy.
#include <clew/clew.h>
#include <clew/linalg.h>
#include <clew/numpy.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

namespace {

using namespace clew;
using Ints = Tensor<int64_t>;
using linalg::inf;

struct Cases {
  Values inputs;
  std::vector<std::string> calls;
  std::vector<Value> results;

  void add(const char* call, const Value& result) { calls.emplace_back(call), results.push_back(result); }
};

/// For a call that NumPy spells alike.
#define CASE(...) c.add(#__VA_ARGS__, __VA_ARGS__)

template <class T>
void unary(Cases& c) {
  const Tensor<T> x(c.inputs["x"]);
  CASE(np::sin(x)), CASE(np::cos(x)), CASE(np::tan(x));
  CASE(np::arcsin(x)), CASE(np::arccos(x)), CASE(np::arctan(x));
  CASE(np::asin(x)), CASE(np::acos(x)), CASE(np::atan(x));
  CASE(np::sinh(x)), CASE(np::cosh(x)), CASE(np::tanh(x));
  CASE(np::arcsinh(x)), CASE(np::arccosh(x)), CASE(np::arctanh(x));
  CASE(np::exp(x)), CASE(np::expm1(x)), CASE(np::sqrt(x)), CASE(np::square(x));
  CASE(np::log(x)), CASE(np::log1p(x)), CASE(np::log2(x)), CASE(np::log10(x));
  CASE(np::abs(x)), CASE(np::sign(x));
  CASE(np::floor(x)), CASE(np::ceil(x)), CASE(np::trunc(x)), CASE(np::round(x));
  CASE(np::isnan(x)), CASE(np::isinf(x)), CASE(np::isfinite(x));
}

template <class T>
void binary(Cases& c) {
  const Tensor<T> x(c.inputs["x"]), y(c.inputs["y"]);
  CASE(np::arctan2(x, y)), CASE(np::atan2(x, 2)), CASE(np::arctan2(-1, y));
  CASE(np::hypot(x, y)), CASE(np::hypot(3, y));
  CASE(np::maximum(x, y)), CASE(np::minimum(x, y)), CASE(np::maximum(x, 0)), CASE(np::minimum(1, y));
  CASE(np::clip(x, -1, 2)), CASE(np::clip(x, none, y)), CASE(np::clip(x, y, none)), CASE(np::clip(x, 2, -1));
  CASE(np::where(x > y, x, y)), CASE(np::where(x, 1, y)), CASE(np::where(x > y, 1.5, 0));
  CASE(np::where(x > y, x > 0, y > 0)), CASE(np::maximum(x > 0, y > 0)), CASE(np::minimum(x > 0, y > 0));
  CASE(np::power(x, 3)), CASE(np::mod(x, 3)), CASE(np::mod(x, -3));
  if constexpr (std::is_floating_point_v<T>) CASE(np::power(x, y)), CASE(np::power(2, y)), CASE(np::mod(x, y));
}

/// `x` has three axes, which may be empty.
template <class T>
void totals(Cases& c) {
  const Tensor<T> x(c.inputs["x"]);
  CASE(np::sum(x)), CASE(np::sum(x, -1)), CASE(np::sum(x, {0, -1})), CASE(np::sum(x, none, {.keepdims = true}));
  CASE(np::sum(x, 1, {.keepdims = true})), CASE(np::sum(x > 0));
  c.add("np.sum(x, ())", np::sum(x, Shape()));
  CASE(np::prod(x, 1)), CASE(np::mean(x)), CASE(np::mean(x, {1, 2})), CASE(np::mean(x > 0, 0, {.keepdims = true}));
  CASE(np::var(x)), CASE(np::var(x, 1, {.ddof = 1})), CASE(np::std(x, -1, {.keepdims = true}));
  CASE(np::any(x)), CASE(np::any(x > 1, 1)), CASE(np::all(x)), CASE(np::all(x > -1, {0, 1}, {.keepdims = true}));
  CASE(np::cumsum(x)), CASE(np::cumsum(x, -2)), CASE(np::cumsum(x > 0, 0));
  CASE(np::diff(x)), CASE(np::diff(x, 2, 1)), CASE(np::diff(x > 0));
}

template <class T>
void order(Cases& c) {
  const Tensor<T> x(c.inputs["x"]);
  CASE(np::max(x)), CASE(np::max(x, 1)), CASE(np::min(x, {0, 2}, {.keepdims = true})), CASE(np::max(x > 0, -1));
  CASE(np::argmax(x)), CASE(np::argmax(x, -1)), CASE(np::argmin(x, 1, {.keepdims = true}));
  CASE(np::argmin(x, none, {.keepdims = true})), CASE(np::argmax(x > 0, 1));
  CASE(np::sort(x)), CASE(np::sort(x, 0)), CASE(np::sort(x, none));
  c.add("np.argsort(x, stable=True)", np::argsort(x));
  c.add("np.argsort(x, 1, stable=True)", np::argsort(x, 1));
  CASE(np::take_along_axis(x, np::argmax(x, 1, {.keepdims = true}), 1));
  c.add("np.take_along_axis(x, np.argmin(x[:1], -1, keepdims=True))",
        np::take_along_axis(x, np::argmin(x[slice(0, 1)], -1, {.keepdims = true})));
}

/// `x` is [2, any, 3], and `k` a small integer.
template <class T>
void shapes(Cases& c) {
  const Tensor<T> x(c.inputs["x"]);
  const Ints k(c.inputs["k"]);
  CASE(np::stack({x, x * 2})), CASE(np::stack({x, -x, x}, -1));
  c.add("np.stack([x, -x], 2)", np::stack(std::array{x, -x}, 2));
  c.add("np.stack([k, 7])", np::stack<int64_t>({k, 7}));
  CASE(np::concatenate({x, -x})), CASE(np::concatenate({x, -x}, -2)), CASE(np::concatenate({x, x[0]}, none));
  c.add("np.concatenate([x, -x], 2)", np::concatenate(std::vector{x, -x}, 2));
  CASE(np::split(x, 2)[1]), CASE(np::split(x, 3, -1)[2]), CASE(np::split(x, {1, 9}, 1)[1]);
  CASE(np::split(x, {2}, 2)[1]);
  CASE(np::reshape(x, {-1, 6})), CASE(np::reshape(x, -1)), CASE(np::ravel(x));
  c.add("x.reshape(x.shape[1], 3, 2)", np::reshape(x, {x.dim(1), 3, 2}));
  c.add("x", np::reshape(np::ravel(x), op::Shape(x)));
  CASE(np::transpose(x)), CASE(np::transpose(x, {1, -1, 0})), CASE(np::matrix_transpose(x));
  CASE(np::swapaxes(x, 0, -1)), CASE(np::moveaxis(x, 0, -1)), CASE(np::moveaxis(x, {0, 1}, {-1, 0}));
  CASE(np::expand_dims(x, -1)), CASE(np::expand_dims(x, {0, 2})), CASE(np::squeeze(np::expand_dims(x, 1), 1));
  CASE(np::squeeze(np::reshape(k, {1, 1})));
  c.add("np.broadcast_to(x, (k, *x.shape))", np::broadcast_to(x, {k, 2, x.dim(1), 3}));
  CASE(np::tile(x, 2)), CASE(np::tile(x, {2, 1, k, 1})), CASE(np::tile(k, 3));
  CASE(np::repeat(x, 2)), CASE(np::repeat(x, k, 1)), CASE(np::repeat(x, {2, 0, 3}, -1)), CASE(np::repeat(x, {2}, 0));
  CASE(np::flip(x)), CASE(np::flip(x, 1)), CASE(np::flip(x, {0, -1}));
  CASE(np::roll(x, 1)), CASE(np::roll(x, -7, 1)), CASE(np::roll(x, k, -1)), CASE(np::roll(x, {1, 2}, {0, 2}));
  CASE(np::roll(x, 1, {1, 2}));
  CASE(np::pad(x, 1)), CASE(np::pad(x, {0, 2})), CASE(np::pad(x, {{0, 0}, {1, 2}, {3, 0}})), CASE(np::pad(x, k));
  c.add("np.pad(x, 1, constant_values=7)", np::pad(x, 1, "constant", 7));
  CASE(np::take(x, {2, -1, 0}, 2)), CASE(np::take(x, 1, 0)), CASE(np::take(x, k, -1));
  c.add("added(x, ([1, 0, 1],), 2)", np::add_at(x, Ints{1, 0, 1}, 2));
  c.add("added(x, ([1, 1], ..., [2, 2]), x[0, :, 0])",
        np::add_at(x, {Ints{1, 1}, ellipsis, Ints{2, 2}}, x[{0, all, 0}]));
  c.add("added(x, (-1,), x[0])", np::add_at(x, -1, x[0]));
  c.add("added(x, (x > 0,), 1)", np::add_at(x, x > 0, 1));
}

template <class T>
void borders(Cases& c) {
  const Tensor<T> x(c.inputs["x"]);
  CASE(np::pad(x, {1, 3}, "edge")), CASE(np::pad(x, 1, "reflect")), CASE(np::pad(x, {2, 1}, "wrap"));
  CASE(np::take(x, {{0, 4}, {-1, 2}}));
}

template <class T>
void creation(Cases& c) {
  const Tensor<T> x(c.inputs["x"]), first = x[{0, 0, 0}], row = x[{0, 0}];
  const Ints k(c.inputs["k"]);
  CASE(np::zeros(3)), CASE(np::ones({k, 2})), CASE(np::full({2, 0}, 7)), CASE(np::full(2, 0.5));
  c.add("np.ones((2, k), x.dtype)", np::ones<T>({2, k}));
  c.add("np.zeros(())", np::zeros({}));
  c.add("np.full((k, 3), x[0, 0])", np::full({k, 3}, row));
  CASE(np::zeros_like(x)), CASE(np::ones_like(x > 0)), CASE(np::full_like(x, 2.5)), CASE(np::full_like(x, x[0]));
  c.add("np.ones_like(x, np.int32)", np::ones_like<int32_t>(x));
  CASE(np::eye(3)), CASE(np::eye(k, 4, 1)), CASE(np::eye(3, none, -1)), CASE(np::eye(0));
  c.add("np.eye(k, dtype=x.dtype)", np::eye<T>(k));
  CASE(np::arange(5)), CASE(np::arange(k)), CASE(np::arange(7, k, -2)), CASE(np::arange(3, 1));
  CASE(np::arange(0, 1, 0.1)), CASE(np::arange(2.5)), CASE(np::arange(0, k, 0.25));
  c.add("np.arange(4, dtype=x.dtype)", np::arange<T>(4));
  CASE(np::linspace(0, 1)), CASE(np::linspace(2, -3.5, k)), CASE(np::linspace(2, 3, 1)), CASE(np::linspace(2, 3, 0));
  CASE(np::linspace(0, 1, 4, {.endpoint = false}));
  c.add("np.linspace(x[0, 0, 0], x[0, 0], 5)", np::linspace(first, row, 5));
  c.add("np.linspace(-2, 5, 4, dtype=x.dtype)", np::linspace<T>(-2, 5, 4));
  c.add("np.stack(np.meshgrid(x[0, 0], x[0, :, 0]))", np::stack(np::meshgrid(row, x[{0, all, 0}])));
  c.add("np.stack(np.meshgrid(x[0, 0], x[:, 0, 0], x[0, :, 0], indexing='ij'))",
        np::stack(np::meshgrid({row, x[{all, 0, 0}], x[{0, all, 0}]}, "ij")));
}

template <class T>
void matrices(Cases& c) {
  const Tensor<T> x(c.inputs["x"]), m(c.inputs["m"]), v(c.inputs["v"]);
  CASE(np::diag(v)), CASE(np::diag(v, 2)), CASE(np::diag(v, -1)), CASE(np::diag(m)), CASE(np::diag(m, -1));
  CASE(np::diagonal(x)), CASE(np::diagonal(x, 1, -2, -1)), CASE(np::diagonal(x, -1, 2, 0)), CASE(np::diagonal(m, 9));
  CASE(np::trace(m)), CASE(np::trace(x, 1, 1, 2));
  CASE(np::tril(x)), CASE(np::triu(m, 1)), CASE(np::tril(m > 0, -1)), CASE(np::triu(v));
  CASE(np::matmul(x, m)), CASE(np::matmul(v, m)), CASE(np::matmul(x, v)), CASE(np::matmul(v, v));
  CASE(np::matmul(np::transpose(m), m));
  c.add("2 * x", np::dot(2, x));
  CASE(np::dot(v, v)), CASE(np::dot(x, m)), CASE(np::dot(x, np::stack({m, -m})));
  CASE(np::dot(v, np::stack({m, -m}))), CASE(np::outer(v, m));
  CASE(np::cross(x, v));
  c.add("np.cross(m, np.flip(m), axis=0)", np::cross(m, np::flip(m), 0));
  CASE(np::einsum("bij,jk->bki", x, m)), CASE(np::einsum("i,i", v, v)), CASE(np::einsum("...j,j,jk", x, v, m));
}

template <class T>
void norms(Cases& c) {
  const Tensor<T> x(c.inputs["x"]);
  CASE(linalg::norm(x)), CASE(linalg::norm(x, {.axis = -1})), CASE(linalg::norm(x, {.axis = {0, 2}, .keepdims = true}));
  CASE(linalg::norm(x, {.ord = 0, .axis = 1})), CASE(linalg::norm(x, {.ord = 1, .axis = 1}));
  CASE(linalg::norm(x, {.ord = 2, .axis = 0})), CASE(linalg::norm(x, {.ord = 3, .axis = 1}));
  CASE(linalg::norm(x, {.ord = -1.5, .axis = 2})), CASE(linalg::norm(x, {.ord = inf, .axis = 1}));
  CASE(linalg::norm(x, {.ord = -inf, .axis = 1}));
  CASE(linalg::norm(x[0], {.ord = 1})), CASE(linalg::norm(x[0], {.ord = -1})), CASE(linalg::norm(x[0], {.ord = -inf}));
  CASE(linalg::norm(x, {.ord = inf, .axis = {2, 1}, .keepdims = true}));
}

template <class T>
void solving(Cases& c) {
  const Tensor<T> a(c.inputs["a"]), b(c.inputs["b"]);
  CASE(linalg::solve(a, b));
  CASE(linalg::inv(a));
}

template <class T>
void substituting(Cases& c) {
  const Tensor<T> a(c.inputs["a"]), b(c.inputs["b"]);
  c.add("linalg.solve(np.triu(a), b)", linalg::solve_triangular(a, b));
  c.add("linalg.solve(np.tril(a), b)", linalg::solve_triangular(a, b, {.lower = true}));
  c.add("linalg.solve(np.tril(a).mT, b)", linalg::solve_triangular(a, b, {.lower = true, .transpose = true}));
  c.add("linalg.solve((np.triu(a, 1) + np.eye(a.shape[-1], dtype=a.dtype)).mT, b)",
        linalg::solve_triangular(a, b, {.transpose = true, .unit_diagonal = true}));
}

template <class T>
void cholesky(Cases& c) {
  const Tensor<T> a(c.inputs["a"]);
  CASE(linalg::cholesky(a));
}

template <class T>
void qr(Cases& c) {
  const auto [q, r] = linalg::qr(Tensor<T>(c.inputs["a"]));
  c.add("linalg.qr(a).Q", q), c.add("linalg.qr(a).R", r);
}

using Group = void (*)(Cases&);

template <class T>
Group group_named(const std::string& name) {
  std::map<std::string, Group> groups{{"unary", unary<T>},       {"binary", binary<T>},     {"totals", totals<T>},
                                      {"order", order<T>},       {"shapes", shapes<T>},     {"borders", borders<T>},
                                      {"creation", creation<T>}, {"matrices", matrices<T>}, {"norms", norms<T>}};
  if constexpr (linalg::Real<T>) {
    groups.insert(
        {{"solving", solving<T>}, {"substituting", substituting<T>}, {"cholesky", cholesky<T>}, {"qr", qr<T>}});
  }
  return groups.at(name);
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::string folder = argv[2];
  const Values inputs = load_safetensors(folder + "/inputs.safetensors");
  const DType dtype = inputs[std::ranges::count(inputs.names(), "a") > 0 ? "a" : "x"].type().dtype();
  const Group group = dtype == DType::float32   ? group_named<float>(argv[1])
                      : dtype == DType::float64 ? group_named<double>(argv[1])
                                                : group_named<int32_t>(argv[1]);
  std::vector<std::string> calls, numbers;
  const auto function = [&](const std::vector<Value>& values) {
    Cases cases{Values(values, inputs.names())};
    group(cases);
    return calls = cases.calls, cases.results;
  };
  const std::vector<Value> given(inputs.begin(), inputs.end()), eager = function(given);
  for (const std::string& call : calls) std::cout << call << '\n', numbers.push_back(std::to_string(numbers.size()));
  save_safetensors(folder + "/eager.safetensors", Values(eager, numbers));

  for (const std::string way : {"fixed", "open"}) {
    std::vector<Value> examples;
    for (const std::string& name : inputs.names()) {
      const Type type = inputs[name].type();
      std::vector<Dim> dims(type.dims().begin(), type.dims().end());
      if (way == "open") dims.assign(dims.size(), {});
      examples.push_back(detail::placeholder(name, type, &dims));
    }
    const Model model = trace(function, examples);
    const std::string stem = (std::filesystem::path(folder) / way).string();
    model.save(stem + ".onnx");
    const Values results = compile(model, {.fallback = false}).call(given);
    save_safetensors(stem + ".safetensors", Values({results.begin(), results.end()}, numbers));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
