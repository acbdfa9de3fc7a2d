// Inference and lowering each work out the shapes of results. They must agree on every one of ONNX's test cases.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <onnx/onnx_pb.h>

#include <fstream>

#include "clew/error.h"
#include "engine/engine.h"
#include "ops/infer.h"
#include "support/models.h"
#include "types/lattice.h"

namespace clew::test {
namespace {

namespace fs = std::filesystem;

/// Whether the datum has the element type, and the rank and sizes as far as the type gives them.
bool describes(const Type& type, const Datum& datum) {
  if (type.kind() != datum.type().kind()) return false;
  if (!type.is_tensor()) {
    return agree_but_for_shapes(type, datum.type()) &&
           (type.kind() == Type::Kind::map ||
            std::ranges::all_of(datum.items(), [&](const Datum& item) { return describes(type.element(), item); }));
  }
  const auto fits = [](const Dim& dim, int64_t size) { return !dim.is_fixed() || dim.size == size; };
  return type.dtype() == datum.array().dtype() &&
         (!type.has_rank() || std::ranges::equal(type.dims(), datum.array().shape(), fits));
}

void strip_declared_types(onnx::GraphProto& graph) {
  graph.clear_value_info();
  for (auto& output : *graph.mutable_output()) output.clear_type();
  for (auto& node : *graph.mutable_node()) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) strip_declared_types(*attribute.mutable_g());
    }
  }
}

ir::Model read_with_input_types_only(const fs::path& path) {
  onnx::ModelProto proto;
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(proto.ParseFromIstream(&file));
  strip_declared_types(*proto.mutable_graph());
  return formats::parse_model(proto.SerializeAsString());
}

void forget_inferred_types(ir::Model& model) {
  ir::for_each_node(*model.graph, [](const ir::Node& node) {
    for (ir::Value* output : node.outputs) {
      if (output) output->type = without_shapes(output->type);
    }
  });
}

/// As when a model is traced on constants: inference can then read shapes and axes.
ir::Model with_constant_inputs(const ir::Model& original, const std::vector<Datum>& inputs) {
  ir::Model model = ir::clone(original);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].is_tensor()) model.graph->inputs[i]->constant = inputs[i].array();
  }
  forget_inferred_types(model);
  ops::infer(model);
  return model;
}

struct Tally {
  int outputs = 0, fixed = 0;

  void compare(const ir::Model& model, const std::vector<Datum>& results) {
    for (size_t i = 0; i < results.size(); ++i) {
      const Type type = model.graph->outputs[i]->type;
      EXPECT_TRUE(describes(type, results[i])) << type.str() << " was inferred for " << results[i].type().str();
      ++outputs;
      fixed += type == results[i].type() ? 1 : 0;
    }
  }
};

TEST(InferredShapes, AreThoseOfNativeResults) {
  Tally by_types, by_values;
  for (const char* suite : {"node", "simple", "pytorch-converted", "pytorch-operator"}) {
    for (const fs::path& folder : fs::directory_iterator(fs::path(CLEW_ONNX_TEST_DATA) / suite)) {
      SCOPED_TRACE(folder.filename().string());
      const ir::Model model = read_with_input_types_only(folder / "model.onnx");
      std::vector<Datum> inputs, results(model.graph->outputs.size());
      for (const ir::Value* input : model.graph->inputs) {
        const fs::path path = folder / "test_data_set_0" / fmt::format("input_{}.pb", inputs.size());
        inputs.push_back(fs::exists(path) ? formats::read_datum(path, input->type) : Datum());
      }
      try {
        engine::compile(model, {.fallback = false})->run(inputs, results);
      } catch (const Error& error) {
        // `suites.py` lists the cases that are not native.
        EXPECT_THAT(error.what(), testing::HasSubstr("fallback is off"));
        continue;
      }
      by_types.compare(model, results);
      by_values.compare(with_constant_inputs(model, inputs), results);
    }
  }
  // Inference cannot pass by leaving sizes open. With onnx 1.22 these are 2266, 1610 and 1883.
  EXPECT_GE(by_types.outputs, 2250);
  EXPECT_GE(by_types.fixed, 1600);
  EXPECT_GE(by_values.fixed, 1870);
}

TEST(InferredShapes, MayBeOpenButNotWrong) {
  const Array result = floats({2, 1}, {0, 0});
  for (const char* type : {"float[2,1]", "float[n,?]"}) EXPECT_TRUE(describes(Type::parse(type), result)) << type;
  for (const char* type : {"float[2,2]", "float[2]", "double[2,1]"}) {
    EXPECT_FALSE(describes(Type::parse(type), result)) << type;
  }
  EXPECT_FALSE(describes(Type(), result));
}

}  // namespace
}  // namespace clew::test
