#include <limits>

#include "support/errors.h"
#include "support/models.h"

namespace clew::test {
namespace {

Array many(double value) { return floats({5000}, std::vector(5000, value)); }

TEST(Ort, PassesEveryKindOfDatum) {
  const Type any_floats = Type::tensor(DType::float32);
  const auto result = [](const char* graph, const Datum& input) {
    return text(run_on_ort(model_of(graph), {input})[0]);
  };
  const char* append = "(seq(float[]) s) => (t) <float v = {7}> { t = SequenceInsert(s, v) }";
  EXPECT_EQ(result(append, Datum::sequence(any_floats, {})), "(7)");
  EXPECT_EQ(result(append, Datum::sequence(any_floats, {floats({1}, {1})})), "([1], 7)");
  EXPECT_EQ(result("(seq(float[]) s) => (t) { t = SequenceErase(s) }", Datum::sequence(any_floats, {floats({}, {1})})),
            "()");
  const char* pass = "(optional(float[]) o) => (p) { p = Identity(o) }";
  EXPECT_EQ(result(pass, Datum::optional(any_floats)), "none");
  EXPECT_EQ(result(pass, Datum::optional(any_floats, floats({}, {2}))), "2");
  EXPECT_EQ(
      result(R"((map(string, float) m) => (v) { v = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(m) })",
             Datum::map(strings({"b"}), floats({1}, {3}))),
      "[[0, 3]]");
  EXPECT_EQ(
      result("(float[1,2] x) => (m) { m = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 5]>(x) }", floats({1, 2}, {1, 2})),
      "({4: 1, 5: 2})");
  const Array odd = strings({std::string("a\0b", 3), ""});
  EXPECT_EQ(run_on_ort(model_of("(string[2] s) => (t) { t = Identity(s) }"), {odd})[0].array(), odd);
}

TEST(Ort, ResultsOutliveTheSessionAndTheInputs) {
  for (const bool optimize : {false, true}) {
    std::vector<Datum> outputs(3);
    {
      ir::Model model = model_of("(float[5000] x) => (x, y) { y = Neg(x) }");
      model.graph->outputs.push_back(model.graph->add_constant(many(2)));
      model.output_names.emplace_back("w");
      ort::compile(model, {.ort = {.optimize = optimize}})->run(std::vector<Datum>{many(1)}, outputs);
    }
    const std::vector<Array> reuse_of_freed_memory{many(9), many(9), many(9), many(9)};
    EXPECT_EQ(outputs[0].array(), many(1));
    EXPECT_EQ(outputs[1].array(), many(-1));
    EXPECT_EQ(outputs[2].array(), many(2));
  }
}

TEST(Ort, TakesASnapshotOfBorrowedWeights) {
  std::vector<float> memory(5000, 1);
  ir::Model model{.output_names = {"y"}};
  ir::Value* weight =
      model.graph->add_constant(Array::borrow(DType::float32, std::vector<int64_t>{5000}, memory.data()));
  model.graph->outputs = model.graph->add_node("Neg", {weight})->outputs;
  const auto compiled = ort::compile(model, plain_ort);
  memory[0] = 5;
  std::vector<Datum> outputs(1);
  compiled->run({}, outputs);
  EXPECT_EQ(outputs[0].array(), many(-1));
}

TEST(Ort, IntegerDivisionNeverTraps) {
  using enum DType;
  for (const DType dtype : {int8, uint8, int16, int32, uint32, int64, uint64}) {
    const auto model =
        model_of(fmt::format("({0}[n] a, {0}[n] b) => (q, r) {{ q = Div(a, b) r = Mod(a, b) }}", name_of(dtype)));
    const auto run = [&](int64_t a, int64_t b) {
      return run_on_ort(model, {integers({1}, {a}, dtype), integers({1}, {b}, dtype)});
    };
    EXPECT_EQ(text(run(7, 2)[0]) + text(run(7, 2)[1]), "[3][1]");
    EXPECT_ERROR(run(7, 0), "integer division by zero");
    EXPECT_EQ(text(run_on_ort(model, {integers({0}, {}, dtype), integers({0}, {}, dtype)})[0]), "[]");
    if (!is_signed(dtype)) continue;
    const int64_t lowest = std::numeric_limits<int64_t>::min() >> (64 - bits_of(dtype));
    EXPECT_EQ(run(lowest, -1)[0].array().integer_at(0), lowest);
    EXPECT_EQ(run(lowest, -1)[1].array().integer_at(0), 0);
    EXPECT_EQ(run(5, -1)[0].array().integer_at(0), -5);
  }
}

TEST(Ort, TrainingLeavesTheStatisticsAlone) {
  const auto model = model_of(R"((float[2,1] x, float[1] start) => (y, mean, variance) <float[1] one = {1}> {
    y, mean, variance = BatchNormalization<training_mode = 1, momentum = 0.5, epsilon = 0.0>(x, one, one, start, one) })");
  for (const bool optimize : {false, true}) {
    const auto compiled = ort::compile(model, {.ort = {.optimize = optimize}});
    const std::vector<Datum> inputs{floats({2, 1}, {1, 7}), floats({1}, {2})};
    for (int call = 0; call < 2; ++call) {
      std::vector<Datum> outputs(3);
      compiled->run(inputs, outputs);
      EXPECT_TRUE(are_close(outputs, std::vector<Datum>{floats({2, 1}, {0, 2}), floats({1}, {3}), floats({1}, {5})}))
          << optimize << call << outputs[0] << outputs[1] << outputs[2];
    }
  }
}

TEST(Ort, WrongInputsAreNamed) {
  const auto model = model_of("(float[n,2] x, float k = {3}) => (y) { y = Mul(x, k) }");
  EXPECT_EQ(text(run_on_ort(model, {floats({1, 2}, {1, 2}), {}})[0]), "[[3, 6]]");
  EXPECT_EQ(text(run_on_ort(model, {floats({1, 2}, {1, 2}), floats({}, {2})})[0]), "[[2, 4]]");
  EXPECT_ERROR(run_on_ort(model, {integers({1, 2}, {1, 2}, DType::float64), {}}),
               "the input 'x' must be float[n,2], but is double[1,2]");
  EXPECT_ERROR(run_on_ort(model, {{}, {}}), "the input 'x' (float[n,2]) was not given and has no default");
  EXPECT_ERROR(run_on_ort(model, {}), "the model takes 2 inputs, but 0 were given");
}

TEST(Ort, WrongOptionsAreNamed) {
  const auto compile = [](const OrtOptions& options) {
    return ort::compile(model_of("(float x) => (y) { y = Neg(x) }"), {.ort = options});
  };
  EXPECT_THAT(compile({.providers = {{"CPUExecutionProvider"}}})->explain(),
              testing::HasSubstr("ONNX Runtime " + ort::version()));
  EXPECT_THAT(error_of([&] { compile({.providers = {{"Abacus"}}}); }),
              testing::ContainsRegex("has no execution provider 'Abacus'; it has .*CPU"));
  EXPECT_ERROR(compile({.operator_libraries = {"absent_operators.so"}}), "absent_operators.so");
  EXPECT_ERROR(compile({.library = "absent_runtime.so"}), "cannot load ONNX Runtime: absent_runtime.so");
  EXPECT_ERROR(compile({.library = "libm.so.6"}), "'libm.so.6' is not an ONNX Runtime library");
}

}  // namespace
}  // namespace clew::test
