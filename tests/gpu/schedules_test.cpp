// Each schedule for a GPU, at sizes that fill its groups and at ones that leave a remainder.
#include "both_sides.h"
#include "clew/clew.h"
#include "clew/transforms.h"

namespace clew::test {
namespace {

using GpuSchedules = GpuTest;
using ::testing::HasSubstr;

TEST_F(GpuSchedules, MapsTakeSeveralElementsAtOnce) {
  const BothSides model("(float[n,m] x, float[m] b) => (float[n,m] y) { s = Add(x, b) y = Tanh(s) }");
  for (const int64_t n : {0, 1, 1025}) model.expect_schedule({noise({n, 7}), noise({7})}, "a thread for each 4 items");
}

TEST_F(GpuSchedules, RowsAreOneKernel) {
  for (const int64_t width : {3, 100, 4096, 9001}) {
    const BothSides model(fmt::format(
        "(float[n,{0}] x, float[{0}] g) => (float[n,{0}] y) {{ s = LayerNormalization(x, g) y = Softmax(s) }}", width));
    model.expect_schedule({noise({5, width}), noise({width})}, "1 kernels");
  }
}

TEST_F(GpuSchedules, ReductionsRunAlongAndAcrossMemory) {
  const auto sum = [](const char* shape, const char* axes) {
    return BothSides(
        fmt::format("(float[{}] x) => (y) {{ a = Constant<value_ints = [{}]>() y = ReduceSum(x, a) }}", shape, axes));
  };
  sum("300,1000", "1").expect_schedule({noise({300, 1000})}, "threads for each item\n");
  sum("1000,300", "0").expect_schedule({noise({1000, 300})}, "across the items");
  const BothSides whole = sum("n,3", "0, 1");
  for (const int64_t n : {0, 2, 1 << 20}) whole.expect_schedule({noise({n, 3})}, "2 kernels");
}

TEST_F(GpuSchedules, ProductsAndConvolutionsAreTiled) {
  const BothSides product("(float[b,n,k] x, float[k,70] w) => (y) { p = MatMul(x, w) y = Relu(p) }");
  for (const int64_t k : {0, 5, 20000})
    product.expect_schedule({noise({2, 33, k}), noise({k, 70})}, "tiles of a product");
  BothSides("(float[2,5,20,21] x, float[24,5,3,3] w) => (y) { y = Conv<pads = [1, 1, 1, 1], strides = [2, 1]>(x, w) }")
      .expect_schedule({noise({2, 5, 20, 21}), noise({24, 5, 3, 3})}, "tiles of a product");
  BothSides("(uint8[40,100] x, int8[100,65] w) => (y) { y = MatMulInteger(x, w) }")
      .expect_schedule({noise({40, 100}, 0, 256, DType::uint8), noise({100, 65}, -128, 128, DType::int8)},
                       "tiles of a product");
}

TEST_F(GpuSchedules, ScattersRepeatWhereUpdatesMeet) {
  for (const DType type : {DType::float32, DType::float64, DType::int32, DType::uint64}) {
    for (const char* reduction : {"none", "add", "max", "min"}) {
      SCOPED_TRACE(reduction);
      const BothSides model(fmt::format(
          R"(({0}[50,3] x, int64[n,3] i, {0}[n,3] u) => (y) {{ y = ScatterElements<reduction = "{1}">(x, i, u) }})",
          name_of(type), reduction));
      const double low = type == DType::int32 ? -100 : 0;
      model.expect_schedule(
          {noise({50, 3}, low, 100, type), noise({4000, 3}, -40, 40, DType::int64), noise({4000, 3}, low, 100, type)},
          "a scatter");
    }
  }
}

TEST_F(GpuSchedules, ScatteredSumsKeepInfinitiesAndExtremes) {
  const BothSides model(
      R"((double[7] x, int64[14] i, double[14] u) => (y) { y = ScatterElements<reduction = "add">(x, i, u) })");
  const auto doubles = [](const std::vector<double>& values) {
    return Array::from_reals(DType::float64, std::array{std::ssize(values)}, values);
  };
  const double inf = HUGE_VAL;
  const Array y = model.gpu.first(
      {doubles({1, 1, 1, 1, 1e308, 5e-324, 0.25}), integers({14}, {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6}),
       doubles({inf, inf, -inf, 2, inf, -inf, NAN, 1, -1e308, 1e308, 5e-324, 5e-324, 1 << 30, -3})});
  EXPECT_THAT(y.as<double>(),
              ::testing::Pointwise(::testing::NanSensitiveDoubleEq(),
                                   std::vector<double>{inf, -inf, NAN, NAN, 1e308, 1.5e-323, (1 << 30) - 2.75}));
}

TEST_F(GpuSchedules, RunningSumsGoByBlocks) {
  for (const char* flags : {"exclusive = 0", "exclusive = 1, reverse = 1"}) {
    const BothSides model(
        fmt::format("(float[2,n,3] x) => (y) {{ a = Constant<value_int = 1>() y = CumSum<{}>(x, a) }}", flags));
    for (const int64_t n : {0, 1, 64, 10001}) model.expect_schedule({noise({2, n, 3})}, "each block of a line");
  }
}

TEST_F(GpuSchedules, EachClassOfBoxesIsAThread) {
  const BothSides model(R"((float[b,n,4] boxes, float[b,c,n] scores, int64[1] most) => (y)
    <float[1] overlap = {0.3}, float[1] least = {0.9}> { y = NonMaxSuppression(boxes, scores, most, overlap, least) })");
  for (const auto [classes, count, most] :
       {std::array<int64_t, 3>{70, 200, 9}, {1, 30, 100}, {0, 5, 5}, {2, 0, 5}, {2, 5, 0}})
    model.expect_schedule({noise({2, count, 4}), noise({2, classes, count}), integers({1}, {most})},
                          "each image and class");
}

TEST_F(GpuSchedules, RandomNumbersAreThoseOfTheCpu) {
  const BothSides model(
      "(float[n] x) => (u, g) { u = RandomUniformLike<seed = 3.0>(x) g = RandomNormalLike<seed = 4.0>(x) }");
  for (int call = 0; call < 2; ++call) {
    const std::vector<Datum> expected = model.cpu({noise({5000})}), actual = model.gpu({noise({5000})});
    EXPECT_EQ(actual[0].array(), expected[0].array());
    // A processor with no fused multiply-add rounds the logarithm and the cosine otherwise.
    for (int64_t i = 0; i < 5000; ++i) ASSERT_NEAR(actual[1].array().real_at(i), expected[1].array().real_at(i), 1e-5);
  }
}

TEST_F(GpuSchedules, EachItemOfABatchIsAThreadWithItsOwnBranchesAndLoops) {
  using Ints = Tensor<int32_t>;
  const auto collatz = [](const Ints& first) {
    const auto next = [](const std::pair<Ints, Ints>& s) {
      const Ints& n = s.first;
      return std::pair(
          If(n % 2 == 0, [&] { return Ints(n / 2); }, [&] { return Ints(3 * n + 1); }), Ints(s.second + 1));
    };
    return While(std::pair(first, Ints(0)), [](const std::pair<Ints, Ints>& s) { return s.first > 1; }, next).second;
  };
  const auto model = trace([&](const Ints& all) { return vmap(collatz)(all); }, Input<int32_t>{"n", {"items"}});
  const auto code = compile(model, on_gpu());
  const Ints items{Value(noise({1000}, 1, 10000, DType::int32))};
  Ints steps = code(items);
  EXPECT_EQ(traffic_of([&] { steps = code(items); }).waits, 1);
  EXPECT_EQ(steps.to_vector(), compile(model)(items).to_vector());
  EXPECT_THAT(code.explain(), HasSubstr("a loop with a thread for each item, which end on their own"));
}

TEST_F(GpuSchedules, TheRestRunsOnTheCpuAndIsCounted) {
  const BothSides sorts(
      "(float[4,100] x) => (y) { e = Exp(x) k = Constant<value_ints = [7]>() v, i = TopK(e, k) y = Neg(v) }");
  sorts.expect_agreement({noise({4, 100})});
  EXPECT_THAT(sorts.gpu.explain(), HasSubstr("on the CPU\n"));

  const BothSides remainder(
      "(double[100] x, double[100] d) => (y) { s = Softmax(x) r = Mod<fmod = 1>(s, d) y = Softmax(r) }");
  const std::vector<Datum> inputs{noise({100}, 0, 1, DType::float64), noise({100}, 1e-3, 2e-3, DType::float64)};
  remainder.expect_agreement(inputs);
  EXPECT_THAT(remainder.gpu.explain(), HasSubstr("not on the GPU, as it calls a function of the C library"));
  const std::string explanation = remainder.gpu.explain();
  const auto number_after = [&](const std::string& words) {
    return std::stoi(explanation.substr(explanation.rfind(words) + words.size()));
  };
  const int uploads = number_after("a call copies"), downloads = number_after("to the GPU and");
  EXPECT_GE(downloads, 2);
  EXPECT_EQ(traffic_of([&] { remainder.gpu(inputs); }).copies, uploads + downloads);
}

}  // namespace
}  // namespace clew::test
