// What the scheduler promises: what fuses, what is done once, and that none of it changes results.
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "engine/passes.h"
#include "native/codegen/compiler.h"
#include "support/errors.h"
#include "support/native.h"

namespace clew::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Shape = std::vector<int64_t>;

Array noise(const Shape& shape, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::vector<double> values(std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
  std::ranges::generate(values, [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); });
  return floats(shape, values);
}

/// A model whose inputs after the first are made constants.
ir::Model with_weights(std::string_view graph, const std::vector<Array>& weights) {
  ir::Model model = model_of(graph);
  for (size_t i = 0; i < weights.size(); ++i) model.graph->inputs[i + 1]->constant = weights[i];
  model.graph->inputs.resize(1);
  return model;
}

Array run(const ir::Runnable& code, const Array& x) {
  std::vector<Datum> outputs(1);
  code.run(std::vector<Datum>{x}, outputs);
  return outputs[0].array();
}

/// As a share of the largest element.
double relative_error(const Array& got, const Array& wanted) {
  EXPECT_EQ(got.type().str(), wanted.type().str());
  double error = 0, largest = 0;
  for (int64_t i = 0; i < std::min(got.size(), wanted.size()); ++i) {
    const double difference = std::abs(got.real_at(i) - wanted.real_at(i));
    error = std::isnan(difference) ? HUGE_VAL : std::max(error, difference);
    largest = std::max(largest, std::abs(wanted.real_at(i)));
  }
  return error / largest;
}

TEST(Schedule, ANormThatIsSpeltOutIsOneKernel) {
  const Native norm(R"((float[n,96] x) => (float[n,96] y) {
    last = Constant<value_ints = [1]>()  mean = ReduceMean(x, last)  d = Sub(x, mean)  square = Mul(d, d)
    variance = ReduceMean(square, last)  deviation = Sqrt(variance)  y = Div(d, deviation) })");
  EXPECT_THAT(norm.explain(), HasSubstr("\n1 kernels, 0 nodes on ONNX Runtime, 0 memory slots"));
  EXPECT_TRUE(norm.agrees_with_ort({ramp({5, 96})}));
}

TEST(Schedule, AttentionIsOneKernelForEveryLength) {
  const char* graph = R"((float[b,4,n,16] q, float[b,4,n,16] k, float[b,4,n,16] v) => (float[b,4,n,16] y) {
    t = Transpose<perm = [0, 1, 3, 2]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v) })";
  const Native attention(graph);
  const ir::Model oracle = model_of(graph);
  for (const int64_t length : {1, 7, 16, 19, 130}) {
    const Shape shape{length % 3 + 1, 4, length, 16};
    const std::vector<Datum> inputs{noise(shape, 1), noise(shape, 2), noise(shape, 3)};
    EXPECT_LT(relative_error(attention.first(inputs), run_on_ort(oracle, inputs)[0].array()), 1e-5) << length;
  }
  // One kernel takes a single query, and the other takes many in blocks.
  const std::string report = attention.explain(), general = report.substr(0, report.find("For a batch of one"));
  EXPECT_THAT(general, HasSubstr("\n2 kernels"));
  EXPECT_THAT(general.substr(0, general.find("else")), Not(HasSubstr("packs")));
  EXPECT_THAT(general.substr(general.find("else")), HasSubstr("up to 24"));
  EXPECT_TRUE(attention.was_compiled_once());
}

TEST(Schedule, AttentionWithOneHeadTakesAnyNumberOfQueries) {
  for (const char* middle : {"Softmax", "Tanh"}) {
    const std::string graph = fmt::format(
        "(float[s,8] q, float[8,t] k, float[t,8] v) => (float[s,8] y) "
        "{{ a = MatMul(q, k)  p = {}(a)  y = MatMul(p, v) }}",
        middle);
    const Native attention(graph, 21, {.threads = 2, .fallback = false});
    for (const auto& [queries, keys] : {std::pair(1, 9), {1, 9000}, {2, 1}, {24, 33}, {25, 33}, {100, 700}}) {
      const std::vector<Datum> inputs{noise({queries, 8}, 1), noise({8, keys}, 2), noise({keys, 8}, 3)};
      EXPECT_LT(relative_error(attention.first(inputs), run_on_ort(model_of(graph), inputs)[0].array()), 1e-4)
          << queries;
    }
  }
}

TEST(Schedule, OneCompilationServesAnyNumberOfRowsFromOneCopyOfTheWeights) {
  const ir::Model model = with_weights(
      "(float[b,n,700] x, float[700,1600] w) => (float[b,n,1600] y) { y = MatMul(x, w) }", {noise({700, 1600})});
  const auto code = engine::compile(model, {.fallback = false});
  for (const int64_t rows : {1, 2, 3, 5, 7, 8, 9, 13, 25}) {
    const Array x = noise({1, rows, 700});
    EXPECT_LT(relative_error(run(*code, x), run_on_ort(model, std::vector<Datum>{x})[0].array()), 1e-5) << rows;
  }
  EXPECT_THAT(code->explain(), HasSubstr("\n2 kernels"));
  EXPECT_THAT(code->explain(), Not(HasSubstr("Compiled again")));
  const std::string passes = engine::explain_passes(model, {}, {});
  EXPECT_THAT(passes, testing::ContainsRegex("packs c0.* as c1:(.|\n)*packs c0.* as c1:"));
  EXPECT_THAT(passes, Not(HasSubstr(" as c2")));
}

TEST(Schedule, ATinyLastAxisOfALargeInputIsBuiltIn) {
  const Native lengths("(float[n,d] x) => (float[n,1] y) <int64[1] last = {1}> { y = ReduceL2(x, last) }");
  for (const Shape& shape : {Shape{1, 3}, Shape{50, 3}, Shape{300, 40}})
    EXPECT_TRUE(lengths.agrees_with_ort({noise(shape)}));
  EXPECT_TRUE(lengths.was_compiled_once());
  EXPECT_TRUE(lengths.agrees_with_ort({noise({5000, 3})}));
  const std::string report = lengths.explain();
  EXPECT_THAT(report.substr(report.find("Compiled again")), HasSubstr("lanes along loop 0"));
}

TEST(Schedule, TheLastStepOfAnOpenAxisBroadcastsWithNoSecondCompilation) {
  const Native shares(R"((float[2,n] x) => (float[2,n] y) <int64[1] from = {-1}, int64[1] to = {9223372036854775807},
      int64[1] axis = {1}> { last = Slice(x, from, to, axis)  y = Div(x, last) })");
  for (const int64_t length : {9, 1, 40}) EXPECT_TRUE(shares.agrees_with_ort({ramp({2, length}, 1)}));
  EXPECT_TRUE(shares.was_compiled_once());
}

TEST(Schedule, TwoProductsNeverShareATile) {
  const ir::Model model = with_weights(R"((float[64,96] x, float[96,128] v, float[96,128] w) => (float[64,128] y) {
    gate = MatMul(x, v)  up = MatMul(x, w)  open = Sigmoid(gate)  y = Mul(open, up) })",
                                       {noise({96, 128}, 2), noise({96, 128}, 3)});
  const auto code = engine::compile(model, {.fallback = false});
  const Array x = noise({64, 96});
  EXPECT_LT(relative_error(run(*code, x), run_on_ort(model, std::vector<Datum>{x})[0].array()), 1e-5);
  EXPECT_THAT(code->explain(), HasSubstr("\n2 kernels"));
}

TEST(Schedule, FastProductsAreOfBfloat16WhereTheMachineHasThem) {
  const ir::Model model =
      with_weights("(float[n,77] x, float[77,50] w) => (float[n,50] y) { y = MatMul(x, w) }", {noise({77, 50}, 2)});
  const auto code = engine::compile(model, {.fallback = false, .precision = Precision::fast});
  const bool has_dots = native::host_machine().has_bfloat_dot;
  const Array x = noise({21, 77});
  EXPECT_LT(relative_error(run(*code, x), run_on_ort(model, std::vector<Datum>{x})[0].array()),
            has_dots ? 0x1p-7 : 1e-5);
  EXPECT_EQ(code->explain().find("by dots") != std::string::npos, has_dots);
  EXPECT_THAT(engine::compile(model, {})->explain(), Not(HasSubstr("by dots")));
}

TEST(Schedule, AReductionThatIsReadInsideAnotherAndBesideItStaysApart) {
  const Native model(R"((float[6,n] x) => (float[6,1] y) <int64[1] last = {1}> {
    peak = ReduceMax(x, last)  below = Sub(x, peak)  total = ReduceSum(below, last)  y = Add(total, peak) })");
  for (const int64_t length : {1, 3, 50}) EXPECT_TRUE(model.agrees_with_ort({noise({6, length})}));
}

TEST(Schedule, WorkOnConstantsLeavesNoKernel) {
  const ir::Model model = with_weights(
      "(float[n,40] x, float[40,40] w) => (float[n,40] y) { e = Tanh(w)  y = MatMul(x, e) }", {noise({40, 40})});
  const auto code = engine::compile(model, {});
  EXPECT_THAT(code->explain(), Not(HasSubstr("Tanh")));
  EXPECT_LT(relative_error(run(*code, noise({9, 40})), run_on_ort(model, {noise({9, 40})})[0].array()), 1e-5);
}

TEST(Schedule, ResultsDoNotDependOnTheNumberOfThreads) {
  const ir::Model model =
      with_weights("(float[n,200] x, float[200,150] w) => (float[n,150] y) { p = MatMul(x, w)  y = Softmax(p) }",
                   {noise({200, 150})});
  const Array x = noise({301, 200}), alone = run(*engine::compile(model, {.threads = 1}), x);
  for (const int threads : {2, 3, 7})
    EXPECT_TRUE(run(*engine::compile(model, {.threads = threads}), x) == alone) << threads;
}

TEST(Schedule, LongSumsStayAccurate) {
  constexpr int64_t kRows = 1 << 21;
  Array tenths = Array::allocate(DType::float32, Shape{kRows, 16});
  std::fill_n(static_cast<float*>(tenths.mutable_data()), tenths.size(), 0.1F);
  const auto sums = Native(
      "(float[n,16] x) => (float all, float[16] columns) { all = ReduceSum<keepdims = 0>(x)"
      "  first = Constant<value_ints = [0]>()  columns = ReduceSum<keepdims = 0>(x, first) }")({tenths});
  EXPECT_NEAR(sums[0].array().real_at(0) / (16 * kRows), 0.1, 3e-6);
  EXPECT_NEAR(sums[1].array().real_at(3) / kRows, 0.1, 3e-6);
}

TEST(Speculation, ACallThatBreaksAnAssumptionIsStillRight) {
  const Native add("(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }");
  EXPECT_EQ(text(add.first({ramp({2}), ramp({2})})), text(floats({2}, {0, 2})));
  EXPECT_TRUE(add.was_compiled_once());
  EXPECT_EQ(text(add.first({ramp({3}), ramp({1}, 10)})), text(floats({3}, {10, 11, 12})));
  EXPECT_EQ(text(add.first({ramp({1}, 10), ramp({3})})), text(floats({3}, {10, 11, 12})));
  EXPECT_ERROR(add({ramp({2}), ramp({3})}), "the shapes [2] and [3] do not broadcast");
}

TEST(Sizes, AnInferredOneCancelsThoseThatAreCopied) {
  const Native model(
      "(float[b,l,24] x) => (float[b,l,3] y) <int64[4] s = {0, 0, 3, -1}, int64[1] last = {3}>"
      "{ heads = Reshape(x, s)  y = ReduceSum<keepdims = 0>(heads, last) }");
  EXPECT_THAT(model.explain(), HasSubstr("reducing [8]"));
  EXPECT_EQ(model.first({ramp({0, 2, 24})}).type().str(), "float[0,2,3]");
}

TEST(Winograd, AgreesWithPlainConvolution) {
  for (const auto& [dims, shape] :
       {std::pair("1,64,24,24", Shape{1, 64, 24, 24}), std::pair("1,64,23,11", Shape{1, 64, 23, 11}),
        std::pair("n,64,h,w", Shape{2, 64, 7, 18})}) {
    const ir::Model model =
        with_weights(fmt::format("(float[{}] x, float[80,64,3,3] f, float[80] b) => (float[a,80,c,d] y)"
                                 "{{ s = Conv<pads = [1, 0, 1, 2]>(x, f, b)  y = Relu(s) }}",
                                 dims),
                     {noise({80, 64, 3, 3}), noise({80})});
    const auto code = engine::compile(model, {});
    EXPECT_THAT(code->explain(), HasSubstr("reducing [64]")) << "the sum should be over the channels alone";
    const Array x = noise(shape);
    EXPECT_LT(relative_error(run(*code, x), run_on_ort(model, {x})[0].array()), 1e-5) << dims;
  }
}

TEST(Winograd, LeavesAnInfinityInItsWindows) {
  const ir::Model model = with_weights(
      "(float[1,64,24,24] x, float[64,64,3,3] f) => (float[1,64,22,22] y) { y = Conv(x, f) }", {noise({64, 64, 3, 3})});
  Array x = noise({1, 64, 24, 24});
  static_cast<float*>(x.mutable_data())[10 * 24 + 10] = INFINITY;
  const Array y = run(*engine::compile(model, {}), x);
  EXPECT_EQ(std::ranges::count_if(y.as<float>(), [](float v) { return std::isinf(v); }), 64 * 9);
  EXPECT_EQ(std::ranges::count_if(y.as<float>(), [](float v) { return std::isnan(v); }), 0);
}

TEST(Winograd, LeavesAnInfiniteWeightInfinite) {
  Array weights = noise({64, 64, 3, 3});
  static_cast<float*>(weights.mutable_data())[0] = INFINITY;
  const ir::Model model =
      with_weights("(float[1,64,24,24] x, float[64,64,3,3] f) => (float[1,64,22,22] y) { y = Conv(x, f) }", {weights});
  const Array y = run(*engine::compile(model, {}), ramp({1, 64, 24, 24}, 1));
  EXPECT_EQ(std::ranges::count(y.as<float>(), INFINITY), 22 * 22);
}

TEST(Winograd, YieldsToTheOptionAndNeverCompilesAgain) {
  const ir::Model model = with_weights(
      "(float[1,64,24,24] x, float[64,64,3,3] f) => (float[1,64,22,22] y) { y = Conv(x, f) }", {noise({64, 64, 3, 3})});
  Array x = noise({1, 64, 24, 24});
  static_cast<float*>(x.mutable_data())[0] = -1e30;
  const auto plain = engine::compile(model, {.winograd = false}), usual = engine::compile(model, {});
  EXPECT_THAT(plain->explain(), Not(HasSubstr("reducing [64]")));
  EXPECT_NEAR(run(*usual, x).real_at(1), run(*plain, x).real_at(1), 1e-4);
  EXPECT_THAT(usual->explain(), Not(HasSubstr("Compiled again")));
}

TEST(Winograd, TakesLargerTilesAndAnyFiltersWhenFast) {
  const ir::Model model = with_weights(
      "(float[1,32,26,26] x, float[32,32,3,3] f) => (float[1,32,24,24] y) { y = Conv(x, f) }", {ramp({32, 32, 3, 3})});
  const auto exact = engine::compile(model, {}), fast = engine::compile(model, {.precision = Precision::fast});
  EXPECT_THAT(exact->explain(), Not(HasSubstr("reducing [32]")));
  EXPECT_THAT(fast->explain(), HasSubstr("loops [36, 32, 36] reducing [32]"));
  EXPECT_LT(relative_error(run(*fast, noise({1, 32, 26, 26})), run(*exact, noise({1, 32, 26, 26}))), 1e-4);
}

struct LowBitCase {
  int64_t bits, block, depth, rows, level;
};

TEST(LowBitProducts, AgreeWithTheirDequantizedWeights) {
  constexpr int64_t kWidth = 37;
  for (const auto [bits, block, depth, rows, level] : std::vector<LowBitCase>{{2, 32, 64, 1, 0},
                                                                              {3, 16, 40, 3, 0},
                                                                              {4, 128, 200, 9, 0},
                                                                              {5, 32, 96, 1, 0},
                                                                              {7, 64, 64, 2, 0},
                                                                              {8, 16, 48, 1, 0},
                                                                              {1, 64, 128, 1, 4},
                                                                              {2, 32, 96, 2, 4},
                                                                              {3, 32, 70, 1, 4},
                                                                              {4, 64, 128, 5, 4},
                                                                              {6, 32, 32, 1, 4},
                                                                              {8, 32, 64, 2, 4}}) {
    const int64_t blocks = (depth + block - 1) / block;
    std::mt19937 random(bits);
    const auto bytes = [&](const Shape& shape) {
      Array array = Array::allocate(DType::uint8, shape);
      std::generate_n(static_cast<uint8_t*>(array.mutable_data()), array.size(), [&] { return random() % 256; });
      return array;
    };
    const Array packed = bytes({kWidth, blocks, block * bits / 8}), zeros = bytes({kWidth, (blocks * bits + 7) / 8});
    const Array x = noise({rows, depth});
    Array scales = noise({kWidth, blocks});
    // Scales that fit bfloat16 are kept as that.
    for (uint32_t& scale : std::span(static_cast<uint32_t*>(scales.mutable_data()), bits % 2 == 0 ? scales.size() : 0))
      scale &= 0xffff0000;
    const auto field = [&](const Array& stream, int64_t row, int64_t index) {
      int64_t value = 0;
      for (int64_t bit = index * bits + bits; bit-- > index * bits;) {
        value = 2 * value + (stream.integer_at(row * (stream.size() / kWidth) + bit / 8) >> bit % 8 & 1);
      }
      return static_cast<double>(value);
    };
    std::vector<double> wanted(rows * kWidth);
    for (int64_t i = 0; i < rows * kWidth; ++i) {
      for (int64_t k = 0, n = i % kWidth; k < depth; ++k) {
        wanted[i] += x.real_at(i / kWidth * depth + k) * (field(packed, n, k) - field(zeros, n, k / block)) *
                     scales.real_at(n * blocks + k / block);
      }
    }
    const std::string graph = fmt::format(
        "(float[m,k] x, uint8[a,b,c] w, float[a,b] s, uint8[a,z] p) => (float[m,37] y) {{ y = com.microsoft.MatMulNBits"
        "<K = {}, N = 37, bits = {}, block_size = {}, accuracy_level = {}>(x, w, s, p) }}",
        depth, bits, block, level);
    // Level 4 lets A be rounded to 8 bits.
    const double tolerance = level == 4 ? 1e-2 : 1e-5;
    const Array expected = floats({rows, kWidth}, wanted);
    EXPECT_LT(
        relative_error(run(*engine::compile(with_weights(graph, {packed, scales, zeros}), {.fallback = false}), x),
                       expected),
        tolerance)
        << graph;
    EXPECT_LT(relative_error(Native(graph).first({x, packed, scales, zeros}), expected), tolerance) << graph;
  }
}

}  // namespace
}  // namespace clew::test
