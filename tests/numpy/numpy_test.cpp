// The mistakes, types and derivatives of `np`. Its values are checked in test_against_numpy.py.
#include "clew/numpy.h"

#include <cmath>

#include "clew/transforms.h"
#include "frontend/ways.h"

namespace clew::test {
namespace {

using Doubles = Tensor<double>;

TEST(Numpy, MistakesNameTheCauseAndTheLine) {
  const Floats x = Floats::zeros({2, 3});
  const std::string next_line = "numpy_test.cpp:" + std::to_string(__LINE__ + 1) + ": ";
  EXPECT_ERROR(np::sum(x, 2), next_line + "float[2,3] has no axis 2");
  EXPECT_ERROR(np::mean(x, {1, -1}), "axis -1 of float[2,3] is named twice");
  EXPECT_ERROR(np::max(Floats::zeros({2, 0}), 1), "max: float[2,0] has no elements");
  EXPECT_ERROR(np::stack({x, x[0]}), "must have one shape, but one is float[2,3] and another float[3]");
  EXPECT_ERROR(np::concatenate(std::vector<Floats>()), "concatenate needs at least one tensor");
  EXPECT_ERROR(np::split(x, 2, 1), "axis 1 of float[2,3] does not make 2 equal parts");
  EXPECT_ERROR(np::split(x, 0), "does not make 0 equal parts");
  EXPECT_ERROR(np::transpose(x, {0}), "[0] is no order of the axes of float[2,3]");
  EXPECT_ERROR(np::broadcast_to(x, {2, 1}), "float[2,3] does not broadcast to float[2,1]");
  EXPECT_ERROR(np::zeros({2, -1}), "a size cannot be negative");
  EXPECT_ERROR(np::repeat(x, -1), "a count cannot be negative");
  EXPECT_ERROR(np::roll(x, {1, 2, 3}, {0, 1}), "there are 3 shifts for 2 axes");
  EXPECT_ERROR(np::pad(x, {1, 2, 3}), "widths of int64[3] do not fit float[2,3]");
  EXPECT_ERROR(np::pad(x, -1), "a width cannot be negative");
  EXPECT_ERROR(np::pad(x, 1, "mirror"), "mirror");
  EXPECT_ERROR(np::arange(0, 5, 0), "the step cannot be 0");
  EXPECT_ERROR(np::meshgrid(x, x, "yx"), R"(the indexing is "xy" or "ij")");
  EXPECT_ERROR(np::cross(x, x, 0), "cross takes vectors of 3");
  EXPECT_ERROR(np::sqrt(Floats()), "used before it has a value");
  EXPECT_ERROR(np::reshape(x, {4, -1}), "numpy_test.cpp:");
  EXPECT_ERROR(np::squeeze(x, 0), "numpy_test.cpp:");
  EXPECT_ERROR(np::matmul(x, x), "numpy_test.cpp:");
  EXPECT_ERROR(np::einsum("ij,ij,k", x, x), "numpy_test.cpp:");
  EXPECT_ERROR(np::add_at(x, Ints{0, 2}, 1), "numpy_test.cpp:");
}

TEST(Numpy, OpenSizesAreCheckedWhenTheModelRuns) {
  const auto run = [](auto function) { return compile(trace(function, Input<float>{"x", {"n"}}))(Floats::zeros({5})); };
  EXPECT_ERROR(run([](const Floats& x) { return np::split(x, 2); }), "numpy_test.cpp:");
  EXPECT_ERROR(run([](const Floats& x) { return np::broadcast_to(x, 1); }), "numpy_test.cpp:");
  EXPECT_ERROR(run([](const Floats& x) { return np::cross(x, x); }), "numpy_test.cpp:");
}

TEST(Numpy, ATraceKeepsTheSizesThatAreKnown) {
  const auto type_of = [](auto function) {
    return trace(function, Input<float>{"x", {"n", 3}}).outputs()[0].type.str();
  };
  EXPECT_EQ(type_of([](const Floats& x) { return np::zeros_like(x); }), "float[n,3]");
  EXPECT_EQ(type_of([](const Floats& x) { return np::roll(x, 1, 0); }), "float[n,3]");
  EXPECT_EQ(type_of([](const Floats& x) { return np::sort(x); }), "float[n,3]");
  EXPECT_EQ(type_of([](const Floats& x) { return np::diag(np::sum(x, 0)) + np::eye<float>(3); }), "float[3,3]");
}

TEST(Numpy, TakesAnyRankHalvesAndQuantizedTensors) {
  const auto mean = trace([](const Floats& x) { return np::mean(x, -1); }, Input<float>{"x"});
  expect_equal<Floats>(mean(Floats{{1, 2}, {3, 5}}), {1.5, 4});
  expect_equal(np::std(Tensor<float16>{-1000, 1000}), 1000);
  expect_equal(np::sum(Tensor<uint8_t>{200, 200}), 400);
  expect_equal(np::maximum(Tensor<quant::Int<3>>{-4, 3}, 0), {0, 3});
}

TEST(Numpy, AnglesHaveFiniteDerivativesOnTheAxes) {
  const Doubles y = {0, 0, -0.0, 2, -2, 1, -3, 0}, x = {2, -2, -2, 0, 0, 1, -4, 0};
  const auto [by_y, by_x] =
      grad([](const Doubles& a, const Doubles& b) { return np::sum(np::atan2(a, b)); })(std::tuple(y, x));
  expect_equal(by_y, {0.5, -0.5, -0.5, 0, 0, 0.5, -0.16, 0});
  expect_equal(by_x, {0, 0, 0, -0.5, 0.5, -0.5, 0.12, 0});
  const auto angle = [](const Doubles& at) { return np::atan2(at[0], at[1]); };
  expect_equal(hessian(angle)(Doubles{2, 0}), {{0, 0.25}, {0.25, 0}});
  expect_equal(hessian(angle)(Doubles{0, -2}), {{0, -0.25}, {-0.25, 0}});
}

TEST(Numpy, FormulasHaveTheDerivativesOfTheirFunctions) {
  const Doubles x = {0, 1e-20, -0.5, 3};
  const auto slope = [](auto f) { return grad([f](const Doubles& at) { return np::sum(f(at)); }); };
  const auto log1p = slope([](const Doubles& at) { return np::log1p(at); });
  const auto expm1 = slope([](const Doubles& at) { return np::expm1(at); });
  expect_equal(log1p(x), {1, 1, 2, 0.25});
  expect_equal(slope(log1p)(x), {-1, -1, -4, -0.0625});
  expect_equal(expm1(x), np::exp(x));
  expect_equal(slope(expm1)(x), np::exp(x));
  expect_equal(slope([](const Doubles& at) { return np::hypot(at, 0); })(x), {0, 1, -1, 1});
  expect_equal(slope([](const Doubles& at) { return np::std(at); })(Doubles{2, 2}), {0, 0});
}

}  // namespace
}  // namespace clew::test
