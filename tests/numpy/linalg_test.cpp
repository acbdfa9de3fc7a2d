// The mistakes, graphs and derivatives of `linalg`. Its values are checked in test_against_numpy.py.
#include "clew/linalg.h"

#include <random>

#include "clew/shaped.h"
#include "clew/transforms.h"
#include "frontend/ways.h"

namespace clew::test {
namespace {

using T = Tensor<double>;
using Function = std::function<T(const T&)>;

T noise(const Shape& shape, unsigned seed) {
  T x = T::zeros(shape);
  std::mt19937 engine(seed);
  for (double& number : x.mutable_values()) number = std::normal_distribution(0.0, 0.3)(engine);
  return x;
}

void expect_near(const T& actual, const T& expected, double tolerance) {
  ASSERT_EQ(actual.shape(), expected.shape());
  EXPECT_THAT(actual.to_vector(), testing::Pointwise(testing::DoubleNear(tolerance), expected.to_vector()));
}

TEST(Linalg, MistakesNameTheCauseAndTheLine) {
  const T square = np::eye(3), wide = T::zeros({2, 3}), batch = T::zeros({2, 3, 3});
  const std::string next_line = "linalg_test.cpp:" + std::to_string(__LINE__ + 1) + ": ";
  EXPECT_ERROR(linalg::inverse(wide), next_line + "inverse takes square matrices, but this is double[2,3]");
  EXPECT_ERROR(linalg::qr(wide[0]), "qr takes matrices, but this is double[3]");
  EXPECT_ERROR(linalg::solve(square, {1, 2}), "the right side double[2] does not fit the matrix double[3,3]");
  EXPECT_ERROR(linalg::solve(batch, wide), "for a batch of vectors, write b[{ellipsis, new_axis}]");
  EXPECT_ERROR(linalg::solve_triangular(batch, T::zeros({4, 3, 1})), "does not fit");
  EXPECT_ERROR(linalg::norm(square, {.ord = 2}), "the order of a matrix norm is 1, -1, inf or -inf");
  EXPECT_ERROR(linalg::norm(batch, {.ord = 1}), "an order needs one axis or two");

  const auto solve = compile(trace([](const T& a, const T& b) { return linalg::solve(a, b); },
                                   Input<double>{"a", {{}, {}}}, Input<double>{"b", {Dim()}}));
  EXPECT_ERROR(solve(wide, {1, 2}), "linalg_test.cpp:");
  EXPECT_ERROR(solve(square, {1}), "linalg_test.cpp:");
  EXPECT_EQ(solve(T::zeros({0, 0}), T::zeros({0})).size(), 0);
}

T all_of_them(const T& a) {
  const auto [q, r] = linalg::qr(linalg::cholesky(a));
  return linalg::solve_triangular(r, linalg::solve(a, q));
}

TEST(Linalg, LargeMatricesAndTheirGradientsMakeNoLargerGraphs) {
  const auto nodes = [](int n) {
    const auto slope = grad([](const T& a) { return np::sum(all_of_them(a)); });
    return count_nodes(saved_and_loaded(trace(slope, Input<double>{"a", {n, n}})), "Mul");
  };
  EXPECT_EQ(nodes(40), nodes(400));
}

TEST(Linalg, OpenSizesCanBePrepared) {
  const T a = noise({5, 5}, 1) + 2 * np::eye(5);
  Executable prepared = compile(trace(all_of_them, Input<double>{"a", {"n", "n"}}));
  prepared.prepare({{"n", 20}});
  T result = T::zeros({5, 5});
  prepared.process(shaped(a.values(), {5, 5}), result.mutable_values());
  expect_near(result, all_of_them(a), 1e-14);
}

TEST(Linalg, WorksInLoopsAndUnderVmap) {
  for (const int n : {3, 13}) {
    const T a = noise({4, n, n}, 1) + 3 * np::eye(n);
    expect_near(vmap(all_of_them)(a), all_of_them(a), 1e-14);
    expect_near(execute([](const T& m) { return For(2, m, [](const T& x) { return linalg::inverse(x); }); }, a), a,
                1e-13);
  }
}

TEST(Linalg, SavedGradientsRunOnOnnxRuntime) {
  const auto slope = grad([](const T& a) { return np::sum(np::sin(all_of_them(a))); });
  for (const int n : {3, 13}) {
    const T a = noise({2, n, n}, 1) + 3 * np::eye(n);
    const Model model = saved_and_loaded(trace(slope, a));
    expect_near(compile(model, {.backend = Backend::ort})(a), compile(model)(a), 1e-13);
  }
}

/// The first derivative in each mode, and the second, against central differences along a direction.
void expect_derivatives(const Function& f, const T& x, bool is_open) {
  const T direction = noise(x.shape(), 2), weights = noise(f(x).shape(), 3);
  const Function loss = [&](const T& at) { return np::sum(f(at) * weights); };
  const auto derivatives = [&](const T& at) {
    const auto [value, slope] = value_and_grad(loss)(at);
    const T by_reverse = grad([&](const T& near) { return np::sum(grad(loss)(near) * direction); })(at);
    return std::array{value, slope, jvp(loss, at, direction).second, jvp(grad(loss), at, direction).second, by_reverse};
  };
  const Shape shape = x.shape();
  const auto fast =
      compile(trace(derivatives, Input<double>{"x", is_open ? std::vector<Dim>(shape.size())
                                                            : std::vector<Dim>(shape.begin(), shape.end())}));
  constexpr double step = 1e-5, tolerance = 1e-7;
  const auto here = fast(x), ahead = fast(x + step * direction), behind = fast(x - step * direction);
  const T first = (ahead[0] - behind[0]) / (2 * step), second = (ahead[1] - behind[1]) / (2 * step);
  expect_near(np::sum(here[1] * direction), first, tolerance);
  expect_near(here[2], first, tolerance);
  expect_near(here[3], second, tolerance);
  expect_near(here[4], second, tolerance);
}

/// Written out and in a batch, or as loops over open sizes.
class LinalgDerivatives : public testing::TestWithParam<bool> {
 protected:
  static void check(const Function& f, int64_t rows = 3, int64_t columns = 3) {
    const T x = noise(GetParam() ? Shape{rows, columns} : Shape{2, rows, columns}, 1) + 2 * np::eye(rows, columns);
    expect_derivatives(f, x, GetParam());
  }
};
INSTANTIATE_TEST_SUITE_P(Sizes, LinalgDerivatives, testing::Bool(),
                         [](auto test) { return test.param ? "open" : "fixed"; });

TEST_P(LinalgDerivatives, OfSolve) {
  check([](const T& x) { return linalg::solve(np::flip(x, -2), (x * x)[{ellipsis, slice(1)}]); });
}

TEST_P(LinalgDerivatives, OfSolveTriangular) {
  check([](const T& x) { return linalg::solve_triangular(x, np::sin(x), {.lower = true}); });
  check([](const T& x) { return linalg::solve_triangular(x, {1, 2, 3}, {.transpose = true, .unit_diagonal = true}); });
}

TEST_P(LinalgDerivatives, OfInverse) {
  check([](const T& x) { return linalg::inverse(x); });
}

TEST_P(LinalgDerivatives, OfCholesky) {
  check([](const T& x) { return linalg::cholesky(x); });
}

TEST_P(LinalgDerivatives, OfQR) {
  const auto both = [](const T& x) {
    const auto [q, r] = linalg::qr(x);
    return np::concatenate({q, r}, none);
  };
  check(both, 4, 2);
  check(both, 2, 3);
}

TEST_P(LinalgDerivatives, OfNorms) {
  check([](const T& x) {
    return linalg::norm(x) * linalg::norm(x, {.ord = 3, .axis = -1}) +
           linalg::norm(x, {.ord = linalg::inf, .axis = -2});
  });
}

TEST(Linalg, MasksGiveNoNanInGradients) {
  const auto slope = [](const Function& f, const T& x) { return grad([&](const T& at) { return np::sum(f(at)); })(x); };
  const T lower = {{4, NAN}, {0, 1}};
  expect_near(slope([](const T& x) { return linalg::cholesky(x); }, lower), {{0.25, 0}, {0.5, 0.5}}, 1e-15);
  expect_near(slope([](const T& x) { return linalg::solve_triangular(x, {4, 1}, {.lower = true}); }, lower),
              {{-0.25, 0}, {-1, -1}}, 1e-15);
  expect_near(slope([](const T& x) { return linalg::qr(x).r; }, np::eye(2)), {{1, 1}, {1, 1}}, 1e-15);
  expect_near(slope([](const T& x) { return linalg::norm(x); }, {0, 0}), {0, 0}, 0);
  expect_near(slope([](const T& x) { return linalg::norm(x, {.ord = 3}); }, {0, 2}), {0, 1}, 1e-15);
  expect_near(slope([](const T& x) { return linalg::norm(x); }, {3e200, 4e200}), {0.6, 0.8}, 1e-15);
}

}  // namespace
}  // namespace clew::test
