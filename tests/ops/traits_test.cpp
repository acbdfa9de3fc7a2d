#include "ops/traits.h"

#include "passes/dead_code.h"
#include "support/errors.h"
#include "support/models.h"

namespace clew::test {
namespace {

/// "pure", "folded", both or neither, for a node with so many inputs.
std::string traits(const char* op, size_t inputs = 1, const char* domain = "") {
  ir::Value input;
  const ir::Node node{.domain = domain, .op = op, .inputs = std::vector(inputs, &input)};
  return std::string(ops::is_pure(node) ? "pure" : "") + (ops::may_be_folded(node) ? " folded" : "");
}

TEST(Traits, SayWhatMayBeMergedAndFolded) {
  EXPECT_EQ(traits("Add"), "pure folded");
  EXPECT_EQ(traits("Dropout", 2), "pure folded");
  EXPECT_EQ(traits("Dropout", 3), "");
  EXPECT_EQ(traits("DequantizeLinear"), "pure");
  EXPECT_EQ(traits("GatherBlockQuantized", 3, "com.microsoft"), "pure");
  EXPECT_EQ(traits("Decode", 1, "clew.quant"), "pure");
  EXPECT_EQ(traits("Encode", 1, "clew.quant"), "pure folded");
  EXPECT_EQ(traits("Add", 2, "com.example.unknown"), "");
}

// These would notice an operator that a newer libonnx adds, and that the table lacks.
TEST(Traits, CoverTheStandardOperators) {
  for (const ops::Schema* schema : ops::schemas_of("")) {
    EXPECT_EQ(schema->traits.is_random, schema->attribute("seed") != nullptr) << schema->name;
    for (const ops::Parameter& output : schema->outputs) {
      EXPECT_EQ(output.is_cache, output.name.starts_with("present")) << schema->name;
    }
  }
}

TEST(Traits, ASchemaFileThatDeclaresNoCacheNamesIt) {
  const auto schemas = ops::parse_schemas(R"({"domain": "com.example.traits", "operators": [{"name": "Old",
    "inputs": [{"name": "x", "type": "float"}, {"name": "past_key", "type": "float", "optional": true}],
    "outputs": [{"name": "y", "type": "float"}, {"name": "present_key", "type": "float", "optional": true}]}]})");
  for (const auto& parameters : {schemas[0].inputs, schemas[0].outputs}) {
    EXPECT_FALSE(parameters[0].is_cache);
    EXPECT_TRUE(parameters[1].is_cache);
  }
}

TEST(Traits, ACacheIsDeclaredAndNotNamed) {
  ops::register_schemas(ops::parse_schemas(R"({"domain": "com.example.traits", "operators": [{"name": "Step",
    "inputs": [{"name": "x", "type": "float"}, {"name": "memory", "type": "float", "optional": true, "cache": true}],
    "outputs": [{"name": "y", "type": "float"}, {"name": "next", "type": "float", "optional": true, "cache": true},
                {"name": "presentation", "type": "float", "optional": true}]}]})"));
  for (const size_t inputs : {1, 2}) {
    ir::Model model;
    const std::vector given(inputs, model.graph->add_input(Type::parse("float[2]")));
    const ir::Node& node = *model.graph->add_node("Step", given, 3, {}, "com.example.traits");
    model.graph->outputs = {node.outputs[0]};
    passes::remove_dead_code(model);
    EXPECT_EQ(node.output(1) != nullptr, inputs == 2);
    EXPECT_EQ(node.output(2), nullptr);
  }
}

TEST(Attributes, HaveTheirSchemasDefaults) {
  const ir::Node node{.op = "LRN", .attributes = {{"beta", 2.0F}}};
  EXPECT_EQ(ops::attribute<float>(node, "beta"), 2);
  EXPECT_EQ(ops::attribute<float>(node, "bias", 7), 1);
  EXPECT_EQ(ops::attribute<int64_t>(node, "size", 7), 7);
  EXPECT_ERROR(ops::attribute<int64_t>(node, "size"), "the attribute 'size' is missing");
}

}  // namespace
}  // namespace clew::test
