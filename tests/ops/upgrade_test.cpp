// Each upgrade rule gives what ONNX Runtime gives on the original model.
#include <random>

#include "support/errors.h"
#include "support/folder.h"
#include "support/protos.h"

namespace clew::test {
namespace {

struct Case {
  const char* name;
  int opset;
  const char* graph;
};

void PrintTo(const Case& each, std::ostream* out) { *out << each.name; }

std::vector<Datum> random_inputs(const ir::Model& model) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  std::vector<Datum> inputs;
  for (const ir::Value* input : model.graph->inputs) {
    std::vector<int64_t> shape;
    for (const Dim& dim : input->type.dims()) shape.push_back(dim.size);
    std::vector<double> values(Array::bytes_for(DType::uint8, shape));
    for (double& value : values) value = std::uniform_real_distribution(0.1, 3.0)(random);
    inputs.emplace_back(Array::from_reals(input->type.dtype(), shape, values));
  }
  return inputs;
}

class Upgrade : public testing::TestWithParam<Case> {};

TEST_P(Upgrade, KeepsTheResult) {
  const Folder folder;
  const auto path = put(folder / "old.onnx", proto_of(GetParam().graph, GetParam().opset).SerializeAsString());
  const ir::Model model = formats::read_model(path);
  ir::verify(model);
  const auto inputs = random_inputs(model);
  const auto expected = run_file_on_ort(path, model, inputs);
  const auto actual = run_on_ort(model, inputs);
  EXPECT_TRUE(are_close(actual, expected)) << actual[0] << "\nexpected\n" << expected[0];
  formats::write_model(model, folder / "new.onnx");
  formats::check_model_file(folder / "new.onnx");
}

constexpr auto cases = std::to_array<Case>({
    {"Softmax", 11, "(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax(x) }"},
    {"SoftmaxOfLastAxis", 11, "(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis = 2>(x) }"},
    {"LogSoftmax", 9, "(float[2,3,4] x) => (float[2,3,4] y) { y = LogSoftmax<axis = 0>(x) }"},
    {"Hardmax", 11, "(float[2,3,4] x) => (float[2,3,4] y) { y = Hardmax<axis = -2>(x) }"},
    {"Clip", 7,
     "(float[9] x) => (float[9] y, float[9] z) { y = Clip<min = 1.0, max = 2.0>(x) z = Clip<max = 1.0>(x) }"},
    {"Pad", 7, "(float[2,2] x) => (float[3,4] y) { y = Pad<pads = [1, 0, 0, 2], value = 5.0>(x) }"},
    {"Slice", 9, "(float[4,5] x) => (float[4,3] y) { y = Slice<starts = [1], ends = [-1], axes = [1]>(x) }"},
    {"Split", 11,
     "(float[6] x) => (float[1] a, float[5] b, float[3] c, float[3] d) { a, b = Split<split = [1, 5]>(x) c, d = "
     "Split(x) }"},
    {"Squeeze", 11,
     "(float[1,3,1] x) => (float[1,1,3] y, float[3] z) { s = Squeeze<axes = [2]>(x) y = Unsqueeze<axes = [0]>(s) z = "
     "Squeeze(x) }"},
    {"Reduce", 12,
     "(float[2,3] x) => (float[2] y, float[1,3] z, float[1,1] w) { y = ReduceSum<axes = [1], keepdims = 0>(x) z = "
     "ReduceMax<axes = [0]>(x) w = ReduceMean(x) }"},
    {"TopK", 9, "(float[2,5] x) => (float[2,2] y, int64[2,2] i) { y, i = TopK<k = 2>(x) }"},
    {"Dropout", 7, "(float[4] x) => (float[4] y) { y, mask = Dropout<ratio = 0.3>(x) }"},
    {"Scatter", 9, "(float[4] x, float[1] u) => (float[4] y) <int64[1] i = {2}> { y = Scatter(x, i, u) }"},
    {"Upsample7", 7, "(float[1,1,2,3] x) => (float[1,1,4,7] y) { y = Upsample<scales = [1.0, 1.0, 2.0, 2.5]>(x) }"},
    {"Upsample9", 9,
     R"((float[1,1,2,3] x) => (float[1,1,4,7] y) <float[4] s = {1, 1, 2, 2.5}> { y = Upsample<mode = "linear">(x, s) })"},
    {"ResizeLinear", 10,
     R"((float[1,1,5,3] x) => (float[1,1,3,7] y) <float[4] s = {1, 1, 0.6, 2.5}> { y = Resize<mode = "linear">(x, s) })"},
    {"ResizeNearest", 10,
     "(float[1,1,5,3] x) => (float[1,1,3,7] y) <float[4] s = {1, 1, 0.6, 2.5}> { y = Resize(x, s) }"},
    {"ResizeToSizes", 11,
     "(float[1,1,2,3] x) => (float[1,1,3,5] y) <float[0] e = {}, int64[4] n = {1, 1, 3, 5}> { y = Resize(x, e, e, n) "
     "}"},
    {"ResizeOfTensorFlow", 11,
     R"((float[1,1,4,7] x) => (float[1,1,7,3] y, float[1,1,7,3] z) <float[0] e = {}, int64[4] n = {1, 1, 7, 3}> {
       y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "floor">(x, e, e, n)
       z = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, e, e, n) })"},
    {"RoiAlign", 10,
     "(float[1,1,6,6] x) => (float[1,1,2,2] y) <float[1,4] r = {1, 1, 4, 5}, int64[1] b = {0}> { y = "
     "RoiAlign<output_height = 2, output_width = 2>(x, r, b) }"},
    {"GridSample", 16,
     R"((float[1,1,4,4] x) => (float[1,1,1,2] y) <float[1,1,2,2] g = {0.1, -0.3, 0.7, 0.2}> { y = GridSample<mode = "bicubic">(x, g) })"},
    {"Dft", 17, "(float[1,4,3,1] x) => (float[1,4,3,2] y) { y = DFT(x) }"},
    {"GroupNormalization", 18,
     "(float[2,6,3] x, float[2] s, float[2] b) => (float[2,6,3] y) { y = GroupNormalization<num_groups = 2>(x, s, b) "
     "}"},
    {"BatchNormalization", 7,
     "(float[2,3,2] x, float[3] s, float[3] b, float[3] m, float[3] v) => (float[2,3,2] y) { y = "
     "BatchNormalization<spatial = 1>(x, s, b, m, v) }"},
    {"BatchNormalizationPerElement", 7,
     "(float[2,3,2] x, float[3,2] s, float[3,2] b, float[3,2] m, float[3,2] v) => (float[2,3,2] y) { y = "
     "BatchNormalization<spatial = 0>(x, s, b, m, v) }"},
    {"Scan", 8, R"((float[2,2] s, float[2,3,2] x) => (float[2,2] t, float[2,3,2] y) {
       t, y = Scan<num_scan_inputs = 1, directions = [1], body = b (float[2] a, float[2] e) => (float[2] n, float[2] o) {
         n = Add(a, e) o = Neg(n) }>("", s, x) })"},
    {"ScanWithLengths", 8, R"((float[2,2] s, float[2,3,2] x) => (float[2,2] t, float[2,3,2] y) <int64[2] l = {3, 2}> {
       t, y = Scan<num_scan_inputs = 1, body = b (float[2] a, float[2] e) => (float[2] n, float[2] o) {
         n = Add(a, e) o = Neg(n) }>(l, s, x) })"},
    {"LoopWithInputsOfRankOne", 11, R"((float[1] x) => (float[1] y, int64[3,1] z) <int64[1] n = {3}, bool[1] t = {1}> {
       y, z = Loop<body = b (int64[1] i, bool[1] c, float[1] a) => (bool[1] d, float[1] e, int64[1] j) {
         d = Identity(c) e = Add(a, a) j = Identity(i) }>(n, t, x) })"},
    {"LayerNormalizationBeforeItsTime", 12,
     "(float[2,4] x, float[4] s) => (float[2,4] y) { y = LayerNormalization(x, s) }"},
    {"CubicUpsample", 9,
     R"((float[1,1,3,3] x) => (float[1,1,6,6] y) <float[4] s = {1, 1, 2, 2}> { y = Upsample<mode = "cubic">(x, s) })"},
    {"ExperimentalActivations", 8, R"((float[9] x) => (float[9] a, float[9] b, float[9] c, float[9] d, float[9] e) {
       a = Affine<alpha = 2.0, beta = 3.0>(x)  b = ScaledTanh<alpha = 2.0, beta = 0.3>(x)  c = Scale<scale = 3.0>(x)
       d = ParametricSoftplus<alpha = 2.0, beta = 0.3>(x)  e = ThresholdedRelu<alpha = 0.5>(x) })"},
    {"ExperimentalImages", 8, R"((float[2,2,5,6] x) => (float[2,2,5,6] a, float[2,2,3,2] b, float[2,2,1,3] c) {
       a = ImageScaler<scale = 0.5, bias = [1.0, -2.0]>(x)
       b = Crop<border = [1, 2, 3, 0]>(x)  c = Crop<border = [1, 2, 0, 0], scale = [1, 3]>(x) })"},
    {"DynamicSlice", 9,
     "(float[3,4] x) => (float[3,2] y) <int32[1] a = {1}, int32[1] b = {-1}> { y = DynamicSlice(x, a, b, a) }"},
    {"MeanVarianceNormalization", 8, R"((float[2,2,3,3] x) => (float[2,2,3,3] a, float[2,2,3,3] b, float[2,2,3,3] c) {
       a = MeanVarianceNormalization(x)  b = MeanVarianceNormalization<across_channels = 1>(x)
       c = MeanVarianceNormalization<normalize_variance = 0>(x) })"},
});

INSTANTIATE_TEST_SUITE_P(Rules, Upgrade, testing::ValuesIn(cases), testing::PrintToStringParamName());

TEST(Opset11, SoftmaxOfTheLastAxisStaysPlainAfterRunTimeShapes) {
  EXPECT_EQ(ops_of(model_of(R"((float[n] x, int64[3] s, int64[1] e) => (y) {
    r = Reshape(x, s)  c = Slice(r, e, e)  y = Softmax<axis = 2>(c) })",
                            11)),
            "Reshape Slice Softmax");
}

// ONNX Runtime has no kernels for these, so the expected values are worked out from the specification.
TEST(Opset6, BroadcastsAlongTheGivenAxis) {
  const auto model = model_of(R"((float[1,2,2] x, float[2] b) => (float[1,2,2] y, float[1,2,2] z) {
    y = Add<broadcast = 1, axis = 1>(x, b) z = PRelu(x, b) })",
                              6);
  const auto outputs = run_on_ort(model, {floats({1, 2, 2}, {-1, -2, -3, 4}), floats({2}, {10, 20})});
  EXPECT_EQ(outputs[0].array(), floats({1, 2, 2}, {9, 8, 17, 24}));
  EXPECT_EQ(outputs[1].array(), floats({1, 2, 2}, {-10, -20, -60, 4}));
}

TEST(Opset21, APoolIsSavedWithoutTheWindowThatStartsPastItsInput) {
  const Folder folder;
  for (const char* pool : {"MaxPool", "AveragePool", "LpPool"}) {
    const ir::Model model = model_of(fmt::format(R"((float[1,1,2] x) => (float[1,1,2] y) <float[1,1,2] p> {{
      p = {}<kernel_shape = [1], strides = [2], ceil_mode = 1>(x)  y = Neg(p) }})",
                                                 pool));
    EXPECT_EQ(model.graph->outputs[0]->type.str(), "float[1,1,1]");
    formats::write_model(model, folder / "m.onnx");
    formats::check_model_file(folder / "m.onnx");
  }
}

TEST(Opset6, OlderOperatorsAreRefused) {
  EXPECT_ERROR(model_of("(float[4] x) => (float[2,2] y) { y = Reshape<shape = [2, 2]>(x) }", 4),
               "Reshape of opset 4 cannot be upgraded: Clew reads opset 6 and later");
}

TEST(LabelEncoder, FirstVersionGoesBothWays) {
  const auto model = formats::parse_model_text(R"(<ir_version: 8, opset_import: ["": 13, "ai.onnx.ml": 1]>
    g (string[2] x) => (int64[2] n, string[2] y) {
      n = ai.onnx.ml.LabelEncoder<classes_strings = ["a", "b"]>(x)
      y = ai.onnx.ml.LabelEncoder<classes_strings = ["A", "B"], default_string = "?">(n) })");
  const auto outputs = run_on_ort(model, {strings({"b", "c"})});
  EXPECT_EQ(text(outputs[0]), "[1, -1]");
  EXPECT_EQ(text(outputs[1]), R"(["B", "?"])");
}

}  // namespace
}  // namespace clew::test
