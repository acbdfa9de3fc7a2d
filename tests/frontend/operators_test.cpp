// The functions that opgen writes.
#include "frontend/ways.h"
#include "ir/graph.h"
#include "opset11.h"
#include "own_operators.h"

namespace clew::test {
namespace {

const ir::Node& last_node(const Model& model) { return *model.ir().graph->nodes.back(); }

TEST(Operators, ABracedListIsAnInputAndNamedFieldsAreAttributes) {
  const Floats x = {{1, 2}, {3, 4}};
  expect_gives(Floats::copy_of({1, 2}, {4, 6}), [](Floats a) { return op::ReduceSum(a, {0}); }, x);
  expect_gives(10, [](Floats a) { return op::ReduceSum(a, {.keepdims = 0}); }, x);
  expect_gives({3, 7}, [](Floats a) { return op::ReduceSum(a, {-1}, {.keepdims = 0}); }, x);
}

TEST(Operators, TakeHostDataForInputs) {
  const Floats x = {{1, 2, 3}, {4, 5, 6}};
  expect_gives({{1, 2}, {3, 4}, {5, 6}}, [](Floats a) { return op::Reshape(a, {a.dim(-1), 2}); }, x);
  expect_gives({{2}, {5}}, [](Floats a) { return op::Slice(a, {1}, {2}, std::vector<int64_t>{1}); }, x);
  expect_gives({4, 5, 6}, [](Floats a) { return op::Gather(a, 1); }, x);
  expect_gives({0, 1, 2}, [](Floats a) { return op::Range<int64_t>(0, a.dim(1), 1); }, x);
  expect_gives({7, 7}, [](Floats a) { return op::ConstantOfShape<int64_t>({a.dim(0)}, 7); }, x);
}

TEST(Operators, OptionalInputsMayBeLeftOutInTheMiddle) {
  expect_gives({-5, 2}, [](Floats a) { return op::Clip(a, none, 2); }, Floats{-5, 5});
  expect_gives({1, 1, 2, 2}, [](Floats a) { return op::Resize(a, {}, {}, {4}, {.mode = "nearest"}); }, Floats{1, 2});
}

TEST(Operators, VariadicInputsAndOutputs) {
  const auto swap_halves = [](Floats a) {
    const std::vector<Floats> parts = op::Split(a, {1, 2});
    return std::pair(op::Concat({parts[1], parts[0]}, {.axis = 0}), op::Sum(op::Split(a, {.num_outputs = 3})));
  };
  expect_gives({{2, 3, 1}, {6}}, swap_halves, Floats{1, 2, 3});
}

TEST(Operators, ResultTypesAreTemplateArguments) {
  expect_gives({1, -2}, [](Floats a) { return op::Cast<int8_t>(a); }, Floats{1.5, -2.5});
  const Floats square = Floats::zeros({2, 2});
  expect_gives({{1, 0}, {0, 1}}, [](Floats a) { return op::EyeLike<int64_t>(a); }, square);
  expect_gives({{1, 0}, {0, 1}}, [](Floats a) { return op::EyeLike(a); }, square);
  const auto quantize = [](Floats a) {
    const Tensor<int8_t> shifted = op::QuantizeLinear(a, 0.5, Tensor<int8_t>(1));
    return std::tuple(shifted, op::QuantizeLinear(a, 0.5), op::DequantizeLinear(shifted, Floats(0.5), 1));
  };
  expect_gives({{-1, 5}, {0, 4}, {-1, 2}}, quantize, Floats{-1, 2});
}

TEST(Operators, SeveralOutputsAreAStruct) {
  const auto pool = [](Floats a) {
    const auto [largest, indices] = op::MaxPool(a, {.kernel_shape = {2}, .strides = {2}});
    return std::pair(op::Reshape(largest, {-1}), op::Reshape(indices, {-1}));
  };
  expect_gives({{5, 4}, {1, 2}}, pool, Floats::copy_of({1, 1, 4}, {1, 5, 4, 2}));
}

TEST(Operators, ATraceDropsOptionalOutputsThatNobodyReads) {
  const auto pool = [](Floats a) -> Floats { return op::MaxPool(a, {.kernel_shape = {2}}); };
  EXPECT_EQ(last_node(trace(pool, Input<float>{"a", {1, 1, 4}})).output(1), nullptr);
}

TEST(Operators, AnOptionalOutputThatIsReadLaterIsOfTheInputsAsTheyWere) {
  std::vector<float> memory{1, 5};
  const auto pooled = op::MaxPool(Floats::borrow({1, 1, 2}, memory), {.kernel_shape = {2}});
  memory[0] = 9;
  EXPECT_EQ(pooled.Indices.item(), 1);
}

TEST(Operators, BatchNormalizationGivesStatisticsOnlyInTraining) {
  const auto normalize = [](Floats a) {
    const Floats one = {1}, zero = {0};
    const auto inferred = op::BatchNormalization(a, one, zero, one, one, {.epsilon = 0});
    EXPECT_FALSE(inferred.running_mean.has_value());
    return std::pair(inferred.Y, op::BatchNormalization(a, one, zero, {5}, {7}, {.epsilon = 0, .training_mode = 1}).Y);
  };
  expect_gives({{{1}, {3}}, {{-1}, {1}}}, normalize, Floats{{2}, {4}});
}

TEST(Operators, AttributesAtTheirDefaultsAreLeftOut) {
  const Input<float> a{"a", {2, 2}};
  EXPECT_TRUE(last_node(trace([](Floats x) { return op::Gemm(x, x, {.alpha = 1}); }, a)).attributes.empty());
  EXPECT_EQ(last_node(trace([](Floats x) { return op::Gemm(x, x, {.transB = 1}); }, a)).get<int64_t>("transB"), 1);
}

TEST(Operators, MachineLearningDomain) {
  const auto encode = [](Tensor<std::string> words) {
    return op::ml::LabelEncoder<int64_t>(words, {.keys_strings = {"a", "b"}, .values_int64s = {10, 20}});
  };
  expect_gives({20, -1}, encode, Tensor<std::string>{"b", "z"});
}

TEST(Operators, MicrosoftDomain) {
  expect_gives({0, 0.8413447}, [](Floats a) { return op::ms::BiasGelu(a, {1, 1}); }, Floats{-1, 0});
  const auto product = [](Tensor<uint8_t> a) { return op::ms::QGemm(a, 0.5F, 1, Tensor<int8_t>{{2}, {-4}}, 1.0F, 0); };
  EXPECT_EQ(product(Tensor<uint8_t>{{3, 5}}).to_vector(), std::vector{-6.0F});
}

TEST(Operators, AnOlderOpsetKeepsItsMeaning) {
  // Before opset 13, axes were attributes and Softmax flattened the axes from its own on.
  const auto old = [](Floats a) { return opset11::Squeeze(opset11::Softmax(a), {.axes = {0}}); };
  expect_gives({{0.25, 0.25}, {0.25, 0.25}}, old, Floats::zeros({1, 2, 2}));
}

TEST(Operators, AUsersSchemaGivesTypedCalls) {
  const auto call = [](Floats a) {
    return own_operators::Blend(a, {1, 2}, {.class_ = "soft", .weight = 0.25}).blended;
  };
  const Model model = saved_and_loaded(trace(call, Input<float>{"a", {"n", 2}}));
  EXPECT_EQ(model.outputs()[0].type.str(), "float[n,2]");
  EXPECT_EQ(last_node(model).domain, "org.example");
  EXPECT_EQ(*last_node(model).find<std::string>("class"), "soft");
  EXPECT_EQ(last_node(model).get<float>("weight"), 0.25);
}

TEST(Operators, CanBeCalledByName) {
  const auto top = [](Floats a) {
    return call_operator("TopK", {a, Ints{1}}, {.attributes = {{"largest", 0}}, .outputs = {{}, {}}})
        .as<std::pair<Floats, Ints>>();
  };
  expect_gives({{1}, {2}}, top, Floats{3, 2, 1});
}

}  // namespace
}  // namespace clew::test
