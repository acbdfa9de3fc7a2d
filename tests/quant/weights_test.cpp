// Block-scaled weights: their rounding, their products, their forms in a file, and converting a model.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "clew/quant/int8.h"
#include "exactly.h"

namespace clew::test {
namespace {

using ::testing::HasSubstr;

Floats random_floats(const Shape& shape, unsigned seed) {
  std::mt19937 generator(seed);
  Floats values = Floats::zeros(shape);
  for (float& value : values.mutable_values()) value = static_cast<float>(generator()) * 0x1p-31F - 0.75F;
  return values;
}

float distance(const Floats& a, const Floats& b) { return op::ReduceMax(op::Abs(a - b)).item(); }

/// Natively, where the weights must stay packed, and on ONNX Runtime.
void expect_product(const Model& model, const Floats& x, const Floats& expected) {
  const Executable native = compile(model, {.fallback = false});
  EXPECT_THAT(native.explain(), HasSubstr("MatMulNBits"));
  EXPECT_LT(distance(native(x), expected), 1e-4);
  // One of ONNX Runtime's rewrites of DequantizeLinear rounds the other operand to 8 bits.
  EXPECT_LT(distance(compile(model, {.backend = Backend::ort, .ort = {.optimize = false}})(x), expected), 1e-4);
}

double squared_error(const Floats& a, const Floats& b) { return op::ReduceSumSquare(a - b).item(); }

/// Rows of three sizes, around zero.
Floats uneven_rows(int64_t rows, int64_t columns) {
  Floats sizes = Floats::zeros({rows, 1});
  for (int64_t i = 0; i < rows; ++i) sizes.mutable_values()[i] = std::array{1.0F, 0.25F, 4.0F}[i % 3];
  return (random_floats({rows, columns}, 7) - 0.25) * sizes;
}

TEST(BlockWeights, KeepWhatLiesOnAGrid) {
  for (const Floats& column : {Floats{{-4}, {1}, {3}, {0}}, Floats{{-0.3}, {0.4}, {0.1}}, Floats::zeros({2, 1})}) {
    for (const bool zero_points : {false, true})
      EXPECT_LT(distance(quant::BlockWeights(column, {3, 32, zero_points}).dequantize(), column), 1e-6);
  }
  const Floats skewed = {{-1}, {0}, {2}, {6}};
  EXPECT_LT(distance(quant::BlockWeights(skewed, {.bits = 3}).dequantize(), skewed), 1e-6);
}

TEST(BlockWeights, LoseLessThanOnAGridThatSpansThem) {
  const Floats uniform = random_floats({32, 60}, 1) - 0.25, matrix = uniform * op::Abs(uniform);
  const Floats low = op::ReduceMin(matrix, {0}, {.keepdims = 1}), high = op::ReduceMax(matrix, {0}, {.keepdims = 1});
  for (const int bits : {2, 4, 8}) {
    const Floats step = (high - low) / ((1 << bits) - 1);
    EXPECT_LT(squared_error(quant::BlockWeights(matrix, {.bits = bits}).dequantize(), matrix),
              0.9 * squared_error(op::Round(matrix / step) * step, matrix));
  }
}

TEST(BlockWeights, GiveSmallRowsFinerSteps) {
  const Floats matrix = uneven_rows(96, 128), x = random_floats({2, 96}, 1);
  const quant::BlockWeights weights(matrix, {});
  EXPECT_LT(distance(weights.dequantize()[1], matrix[1]), 0.25 / 10);
  const Floats expected = op::MatMul(x, weights.dequantize());
  EXPECT_LT(distance(matmul(x, weights), expected), 1e-4);
  expect_product(saved_and_loaded(trace([&](const Floats& a) { return matmul(a, weights); }, x)), x, expected);
  EXPECT_LT(distance(weights.columns({5})[0], op::Transpose(weights.dequantize())[5]), 1e-6);
}

TEST(BlockWeights, ServeAsAnEmbedding) {
  const Floats table = random_floats({9, 40}, 0);
  const Tensor<int64_t> ids = {{8, 0}, {-2, 8}};
  for (const int bits : {3, 4, 8}) {
    const quant::BlockFormat format{.bits = bits, .zero_points = bits == 3};
    const auto weights = quant::BlockWeights::transposed(table, format);
    const Floats expected = op::Transpose(quant::BlockWeights(op::Transpose(table), format).dequantize())[ids];
    const auto model = trace([&](const Tensor<int64_t>& x) { return weights.columns(x); }, ids);
    EXPECT_EQ(weights.columns(ids).array(), expected.array());
    EXPECT_EQ(compile(model, {.backend = Backend::ort})(ids).array(), expected.array());
    EXPECT_ERROR(weights.columns({9}), "index 9 is out of range");
  }
}

TEST(BlockWeights, MultiplyAsTheirFloatsDoAtEveryWidth) {
  for (int bits = 2; bits <= 8; ++bits) {
    for (const bool zero_points : {false, true}) {
      SCOPED_TRACE(fmt::format("{} bits, zero points: {}", bits, zero_points));
      const int64_t inner = zero_points == (bits % 2 == 0) ? 75 : 128, block = bits == 5 ? 16 : 32;
      const Floats matrix = random_floats({inner, 19}, bits), x = random_floats({2, inner}, 0);
      const quant::BlockWeights weights(matrix, {.bits = bits, .block = block, .zero_points = zero_points});
      const int64_t blocks = (inner + block - 1) / block;
      EXPECT_EQ(weights.bytes(), 19 * (blocks * (block * bits / 8 + 4) + (zero_points ? (blocks * bits + 7) / 8 : 0)));
      // The weights span 2 and reach 1.25. Errors that are spread evenly have a mean square of a twelfth of a step's.
      const double step = (zero_points ? 2.0 : 2.5) / ((1 << bits) - 1);
      EXPECT_LE(squared_error(weights.dequantize(), matrix) / matrix.size(), step * step / 12);

      const Floats expected = op::MatMul(x, weights.dequantize());
      EXPECT_LT(distance(matmul(x, weights), expected), 1e-4);
      const Model loaded = saved_and_loaded(trace([&](const Floats& a) { return matmul(a, weights); }, x));
      EXPECT_EQ(count_nodes(loaded, "MatMulNBits"), bits == 4 ? 1 : 0);
      EXPECT_EQ(count_nodes(loaded, "DequantizeLinear"), 0);
      expect_product(loaded, x, expected);
    }
  }
}

TEST(BlockWeights, ComeFromABlockedDequantizeLinear) {
  const Floats x = random_floats({1, 40}, 1), scales = random_floats({3, 5}, 2);
  const auto digits = op::Cast<int8_t>(random_floats({40, 5}, 3) * 20), zeros = op::Cast<int8_t>(scales * -9);
  const auto product = [&](const Floats& a) {
    return op::MatMul(a, op::DequantizeLinear(digits, scales, zeros, {.axis = 0, .block_size = 16}));
  };
  expect_product(trace(product, x), x, product(x));
}

TEST(BlockWeights, NameMistakes) {
  const Floats matrix = {{1}, {2}};
  EXPECT_ERROR(quant::BlockWeights(matrix, {.bits = 9}), "block-scaled weights have 2 to 8 bits, not 9");
  EXPECT_ERROR(quant::BlockWeights(matrix, {.block = 24}),
               "a block holds a power of two of weights, from 16 to 65536, not 24");
  EXPECT_ERROR(quant::BlockWeights(Floats{1}, {}), "a matrix of float, float16 or bfloat16, not float[1]");
  EXPECT_ERROR(quant::BlockWeights(matrix / 0, {}), "block-scaled weights must be finite");
}

TEST(Quantize, ConvertsTheLargeMatricesThatOnlyProductsRead) {
  const Floats first = random_floats({64, 64}, 1) / 8, second = random_floats({96, 64}, 2) / 8,
               bias = random_floats({96}, 3);
  const Floats tied = random_floats({96, 64}, 4) / 8, small = random_floats({64, 4}, 5), x = random_floats({3, 64}, 6);
  const auto network = [&](const Floats& a, const Floats& w1, const Floats& w2) {
    const auto layer = function("Layer", [&](const Floats& h) { return op::Relu(op::MatMul(h, w1)); });
    const Floats hidden = op::Gemm(layer(layer(a)), w2, bias, {.alpha = 0.5, .beta = 2, .transB = 1});
    return op::MatMul(op::MatMul(hidden, tied) + tied[0], small);
  };
  const Model model = trace([&](const Floats& a) { return network(a, first, second); }, Input<float>{"x", {"n", 64}});

  for (const QuantizeOptions& chosen :
       {QuantizeOptions{.format = {.bits = 3}}, QuantizeOptions{.standard_operators = true},
        QuantizeOptions{.format = {.zero_points = false}, .standard_operators = true}}) {
    QuantizeOptions options = chosen;
    std::vector<int64_t> left;
    options.progress = [&](int64_t done, int64_t total) { left.push_back(total - done); };
    options.samples = {{{"x", x}}};
    const QuantizeResult result = quantize(model, options);
    EXPECT_EQ(result.matrices, 2);
    EXPECT_THAT(left, testing::IsSupersetOf({8192, 6144, 3072, 0}));
    EXPECT_TRUE(std::ranges::is_sorted(left, std::greater()));
    EXPECT_LT(result.bytes_after, result.bytes_before - 3 * 10240);
    EXPECT_EQ(count_nodes(result.model, "MatMulNBits"), options.standard_operators ? 0 : 3);

    const auto rounded = [&](const Floats& w) { return quant::BlockWeights(w, options.format).dequantize(); };
    const Floats expected = network(x, rounded(first), op::Transpose(rounded(op::Transpose(second))));
    expect_product(saved_and_loaded(result.model), x, expected);
    const Floats original = network(x, first, second);
    ASSERT_EQ(result.errors.size(), 1);
    EXPECT_NEAR(result.errors[0].largest, distance(expected, original), 1e-4);
    EXPECT_NEAR(result.errors[0].relative, (op::ReduceL2(expected - original) / op::ReduceL2(original)).item(), 1e-4);
  }
}

TEST(Quantize, ToInt8CalibratesOnSamples) {
  const Floats weights = random_floats({64, 64}, 1), x = random_floats({50, 64}, 2);
  const Model model = trace([&](const Floats& a) { return op::MatMul(a, weights); }, Input<float>{"x", {"n", 64}});
  const QuantizeResult result = quantize_int8(model, {.samples = {{{"x", x}}}});
  EXPECT_EQ(result.matrices, 1);
  EXPECT_EQ(count_nodes(result.model, "DequantizeLinear"), 2);
  const Floats exact = op::MatMul(x, weights);
  EXPECT_LT(squared_error(result.model(x), exact), 1e-4 * op::ReduceSumSquare(exact).item());
  EXPECT_ERROR(quantize_int8(model, {}), "int8 needs a sample");
}

}  // namespace
}  // namespace clew::test
