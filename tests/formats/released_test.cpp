// Files that earlier releases wrote or read must open, whole. They are never written again.
#include "formats/files.h"
#include "frontend/ways.h"
#include "ops/infer.h"
#include "ops/schema.h"

namespace clew::test {
namespace {

using testing::ElementsAre;

const std::string folder = CLEW_SOURCE_DIR "/tests/formats/released/0.1.0/";

struct Layer {
  Floats weight;
  Tensor<int8_t> steps;
};

struct Net {
  std::vector<Layer> layers;
};

TEST(Released, ModelWithAFunction) {
  const Model model = load(folder + "model.onnx");
  EXPECT_EQ(model.doc(), "Relu(2x - bias)");
  EXPECT_EQ(model.metadata().at("key"), "value");
  EXPECT_EQ(model.inputs()[0].type.str(), "float[n,2]");
  EXPECT_THAT(Floats(model.weight("bias")).to_vector(), ElementsAre(1, 2));
  EXPECT_THAT(model.as<Floats(Floats)>()(Floats{{0, 3}, {2, 1}}).to_vector(), ElementsAre(0, 4, 3, 0));
}

TEST(Released, ModelWithExternalData) {
  EXPECT_THAT(load(folder + "external.onnx").as<Floats(Ints)>()(Ints{0, 7, 1023}).to_vector(), ElementsAre(0, 7, 1023));
}

TEST(Released, ModelOfQuantizedTensors) {
  using Tenths = Tensor<quant::Fixed<10, quant::scale(0.1)>>;
  const Model model = load(folder + "quantized.onnx");
  EXPECT_EQ(model.metadata().at("clew.quant.version"), "1");
  EXPECT_EQ(model.inputs()[0].type.str(), "qfixed(10,0.1)[n]");
  EXPECT_THAT(model.as<Tenths(Tenths)>()(Tenths{0.5, -1}).to_vector(), ElementsAre(1, -2));
}

TEST(Released, Weights) {
  const Net net = load_weights<Net>(folder + "weights.safetensors");
  ASSERT_EQ(net.layers.size(), 1);
  expect_equal(net.layers[0].weight, Floats{{1, 2}, {3, 4}});
  EXPECT_THAT(net.layers[0].steps.to_vector(), ElementsAre(-1, 5));
}

TEST(Released, SchemaFile) {
  ops::register_schemas(ops::parse_schemas(formats::read_file(folder + "operators.json").bytes));
  ir::Graph graph;
  ir::Node& pool = *graph.add_node("Pool", {graph.add_input(Type::parse("float[n,5]"))}, 1, {}, "com.example.released");
  ops::infer(pool);
  EXPECT_EQ(pool.outputs[0]->type.str(), "float[n,3]");
}

}  // namespace
}  // namespace clew::test
