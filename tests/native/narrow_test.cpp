// Element types of 8 bits or fewer, and the quantized operators.
#include <numeric>
#include <random>
#include <regex>

#include "support/errors.h"
#include "support/native.h"

namespace clew::test {
namespace {

using enum DType;

Array random_bytes(DType type, const std::vector<int64_t>& shape) {
  std::vector<uint8_t> bytes(Array::bytes_for(type, shape));
  std::ranges::generate(bytes, std::minstd_rand(bytes.size() + 1));
  return Array::copy_of(type, shape, bytes.data());
}

Native caster(DType from, DType to) {
  return Native(fmt::format("({}[n] x) => ({}[n] y) {{ y = Cast<to = {}>(x) }}", name_of(from), name_of(to),
                            static_cast<int>(to)),
                25);
}

Array every_code(DType type) {
  std::vector<uint8_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), 0);
  return Array::copy_of(type, std::vector<int64_t>{2048 / bits_of(type) - (bits_of(type) < 8 ? 1 : 0)}, bytes.data());
}

TEST(Narrow, EveryCodeWidensExactlyAndComesBack) {
  for (int code = static_cast<int>(float8e4m3fn); code <= static_cast<int>(int2); ++code) {
    const auto type = static_cast<DType>(code);
    const Array codes = every_code(type), wide = caster(type, float32).first({codes});
    const Array back = caster(float32, type).first({wide});
    for (int64_t i = 0; i < codes.size(); ++i) {
      const double value = codes.real_at(i);
      ASSERT_THAT(wide.real_at(i), testing::NanSensitiveDoubleEq(value)) << name_of(type) << " " << i;
      ASSERT_THAT(back.real_at(i),
                  testing::NanSensitiveDoubleEq(std::isinf(value) ? std::copysign(57344, value) : value));
    }
  }
}

TEST(Narrow, DoublesRoundOnceToTheNearestEvenValue) {
  for (const DType type : {float8e4m3fn, float8e4m3fnuz, float8e5m2, float8e5m2fnuz}) {
    const Array codes = every_code(type);
    std::vector<double> given;
    std::vector<int> wanted;
    for (int low = 0; low < 127 && std::isfinite(codes.real_at(low + 1)); ++low) {
      const double middle = (codes.real_at(low) + codes.real_at(low + 1)) / 2;
      given.insert(given.end(), {std::nextafter(middle, 0), middle, std::nextafter(middle, HUGE_VAL)});
      wanted.insert(wanted.end(), {low, low + low % 2, low + 1});
    }
    const Array got = caster(float64, type).first({Array::from_reals(float64, std::vector{std::ssize(given)}, given)});
    EXPECT_THAT(got.as<uint8_t>(), testing::ElementsAreArray(wanted)) << name_of(type);
  }
}

TEST(Narrow, ExponentsRoundAsTheyAreTold) {
  const auto rounded = [](std::string_view attributes) {
    const Native model(fmt::format("(float[n] x) => (float8e8m0[n] y) {{ y = Cast<to = 24, {}>(x) }}", attributes), 25);
    const Array y = model.first({floats({6}, {1, 1.25, 1.5, 0, 3e38, HUGE_VAL})});
    return std::vector<int>(y.as<uint8_t>().begin(), y.as<uint8_t>().end());
  };
  EXPECT_THAT(rounded(R"(round_mode = "up")"), testing::ElementsAre(127, 128, 128, 0, 254, 254));
  EXPECT_THAT(rounded(R"(round_mode = "down")"), testing::ElementsAre(127, 127, 127, 0, 254, 254));
  EXPECT_THAT(rounded(R"(round_mode = "nearest", saturate = 0)"), testing::ElementsAre(127, 127, 128, 255, 255, 255));
}

TEST(Narrow, ViewsOfPackedTensorsMayStartWithinAByte) {
  const Native model("(int4[r, c] x) => (int4[c, r] y) { y = Transpose(x) }");
  const Array x = random_bytes(int4, {7, 37}), y = model.first({x});
  for (int64_t i = 0; i < x.size(); ++i) ASSERT_EQ(y.integer_at(i % 37 * 7 + i / 37), x.integer_at(i));
}

TEST(Quantized, PackedWeightsAreNeverExpanded) {
  ir::Model model = model_of(R"((float[m, 70] x) => (float[m, 334] y) <uint4[1] w = {0}, float[1] s = {0}> {
    real = DequantizeLinear<axis = 0, block_size = 32>(w, s)
    y = MatMul(x, real) })");
  const std::vector<ir::Value*>& operands = model.graph->nodes[0]->inputs;
  operands[0]->type = (operands[0]->constant = random_bytes(uint4, {70, 334})).type();
  operands[1]->type = (operands[1]->constant = ramp({3, 334}, 1)).type();
  const auto code = engine::compile(model, {.fallback = false});
  for (const int64_t rows : {1, 5, 15, 16, 43}) {
    const std::vector<Datum> inputs{ramp({rows, 70})};
    std::vector<Datum> outputs(1);
    code->run(inputs, outputs);
    EXPECT_TRUE(are_close(outputs, run_on_ort(model, inputs))) << rows;
  }
  const std::string report = code->explain();
  EXPECT_THAT(report, testing::HasSubstr("MatMulNBits"));
  EXPECT_THAT(report, testing::Not(testing::HasSubstr("DequantizeLinear")));
  // Many rows have the weights decoded too, but only within a loop over their panels.
  const std::regex decoding(R"(packs an operand)"), in_panels(R"(shared outer loops around:\s+packs an operand)");
  const auto count = [&](const std::regex& what) {
    return std::distance(std::sregex_iterator(report.begin(), report.end(), what), std::sregex_iterator());
  };
  EXPECT_GT(count(decoding), 0);
  EXPECT_EQ(count(in_panels), count(decoding));
}

TEST(Quantized, AnEmptyBatchOfLongSequencesKeepsItsShape) {
  ir::Model model = model_of(R"((float[b, n, 32] x) => (float[b, n, 8] y) <uint4[1] w = {0}, float[1] s = {0}> {
    real = DequantizeLinear<axis = 0, block_size = 32>(w, s)
    y = MatMul(x, real) })");
  const std::vector<ir::Value*>& operands = model.graph->nodes[0]->inputs;
  operands[0]->type = (operands[0]->constant = random_bytes(uint4, {32, 8})).type();
  operands[1]->type = (operands[1]->constant = ramp({1, 8}, 1)).type();
  std::vector<Datum> outputs(1);
  engine::compile(model, {.fallback = false})->run(std::vector<Datum>{ramp({0, 100, 32})}, outputs);
  EXPECT_THAT(outputs[0].array().shape(), testing::ElementsAre(0, 100, 8));
}

TEST(Quantized, WeightsThatTheSetUpPacksStayForTheModel) {
  ir::Model model = model_of(
      "(uint8[32, 256] x) => (int32[32, 64] y) <int8[1] w = {0}, uint8 z = {9}> { y = MatMulInteger(x, w, z) }");
  ir::Value& weights = *model.graph->nodes[0]->inputs[1];
  weights.type = (weights.constant = random_bytes(int8, {256, 64})).type();
  const Array x = random_bytes(uint8, {32, 256});
  std::vector<Datum> outputs(1);
  engine::compile(model, {.fallback = false})->run(std::vector<Datum>{x}, outputs);
  for (int64_t i = 0; i < int64_t{32} * 64; ++i) {
    int64_t sum = 0;
    for (int64_t k = 0; k < 256; ++k)
      sum += (x.integer_at(i / 64 * 256 + k) - 9) * weights.constant.integer_at(k * 64 + i % 64);
    ASSERT_EQ(outputs[0].array().integer_at(i), sum);
  }
}

TEST(Quantized, IntegerProductsAgreeWithOnnxRuntime) {
  const Native product(
      "(uint8[b, m, k] a, uint8[k, n] w, uint8 za, uint8[n] zw) => (int32[b, m, n] y) {"
      " y = MatMulInteger(a, w, za, zw) }");
  EXPECT_TRUE(product.agrees_with_ort({random_bytes(uint8, {2, 9, 33}), random_bytes(uint8, {33, 21}),
                                       integers({}, {131}, uint8), random_bytes(uint8, {21})}));
  const Native convolution(
      R"((uint8[1, 4, 9, 9] x, uint8[6, 2, 3, 3] w, float[6] sw, int32[6] bias) => (uint8[1, 6, 9, 9] y)
      <float s = {0.25}, float sy = {512}, uint8 z = {120}> {
    y = QLinearConv<group = 2, pads = [1, 1, 1, 1]>(x, s, z, w, sw, z, sy, z, bias) })");
  EXPECT_TRUE(convolution.agrees_with_ort({random_bytes(uint8, {1, 4, 9, 9}), random_bytes(uint8, {6, 2, 3, 3}),
                                           ramp({6}, 1), integers({6}, {0, 99, -99, 5000, -5000, 1}, int32)}));
}

TEST(Quantized, IntegerProductsTakeEitherSignAndAZeroPointForEachRow) {
  for (const auto& [left, right] : {std::pair(uint8, int8), {int8, uint8}, {int8, int8}}) {
    const Native model(
        fmt::format("({0}[m, k] a, {1}[k, n] w, {0}[m] za, {1}[n] zw) => (int32[m, n] y) {{"
                    " y = MatMulInteger(a, w, za, zw) }}",
                    name_of(left), name_of(right)));
    for (const int64_t k : {0, 3, 64, 70}) {
      const Array a = random_bytes(left, {13, k}), w = random_bytes(right, {k, 19});
      const Array za = random_bytes(left, {13}), zw = random_bytes(right, {19}), y = model.first({a, w, za, zw});
      for (int64_t i = 0; i < y.size(); ++i) {
        const int64_t row = i / 19, column = i % 19;
        int64_t sum = 0;
        for (int64_t j = 0; j < k; ++j)
          sum += (a.integer_at(row * k + j) - za.integer_at(row)) *
                 (w.integer_at(j * 19 + column) - zw.integer_at(column));
        ASSERT_EQ(y.integer_at(i), sum) << name_of(left) << " " << name_of(right) << " " << k;
      }
    }
  }
}

TEST(Quantized, ScalesThatDoNotFitAreRefused) {
  const auto dequantize = [](int block) {
    return Native(
        fmt::format("(int8[r, c] x, float[{}] s) => (float[r, c] y) {{ y = DequantizeLinear<block_size = {}>(x, s) }}",
                    block > 0 ? "r, k" : "k", block));
  };
  EXPECT_ERROR(dequantize(0)({random_bytes(int8, {2, 5}), ramp({3})}), "the shape [3] does not broadcast to [5]");
  EXPECT_ERROR(dequantize(2)({random_bytes(int8, {2, 5}), ramp({2, 2})}), "must have the shape [2, 3], but has [2, 2]");
}

}  // namespace
}  // namespace clew::test
