// Attributes that Clew must not pass over: choices that an operator lacks, and names that a schema lacks.
#include <set>

#include "frontend/ways.h"
#include "ops/registry.h"

namespace clew::test {
namespace {

TEST(Choices, EveryTextIsCheckedUnlessItIsFree) {
  const std::set<std::string> free{"cats_strings",
                                   "classlabels_strings",
                                   "default_string",
                                   "delimiter",
                                   "equation",
                                   "keys_strings",
                                   "locale",
                                   "pattern",
                                   "pool_strings",
                                   "stopwords",
                                   "string_vocabulary",
                                   "value_string",
                                   "value_strings",
                                   "values_strings",
                                   "xs",
                                   "y",
                                   "zs"};
  using Kind = ops::AttributeSchema::Kind;
  for (const char* domain : {"", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training"}) {
    for (const ops::Schema* schema : ops::schemas_of(domain)) {
      for (const ops::AttributeSchema& attribute : schema->attributes) {
        if (attribute.kind != Kind::string && attribute.kind != Kind::strings) continue;
        const auto is_accepted = [&](const AttributeValue& value) {
          ir::Node node{.attributes = {{attribute.name, value}}};
          return ops::settle_choices(node, *schema).empty();
        };
        SCOPED_TRACE(schema->name + '.' + attribute.name);
        EXPECT_EQ(is_accepted(std::string("misspelt")), free.contains(attribute.name));
        EXPECT_TRUE(!attribute.default_value || is_accepted(*attribute.default_value));
      }
    }
  }
}

TEST(Choices, ATraceAndAPlainCallRefuseOneThatTheOperatorLacks) {
  const auto scatter = [](const Floats& x) {
    return op::ScatterElements(Floats::zeros({4}), op::Cast<int64_t>(x), x, {.reduction = "sum"});
  };
  const char* words = R"(reduction must be one of none, add, mul, max, min, but is "sum")";
  EXPECT_ERROR(scatter(Floats{1, 1, 2}), words);
  EXPECT_ERROR(trace(scatter, Floats{1, 1, 2}), words);
}

TEST(Choices, AnAttributeThatASchemaFileLacksIsLeftToOnnxRuntime) {
  const auto gelu = [](const Floats& x) {
    return Floats(call_operator("Gelu", {x}, {.attributes = {{"sharpness", 2.0F}}, .domain = "com.microsoft"})[0]);
  };
  EXPECT_ERROR(gelu(Floats{1}), "sharpness");
  EXPECT_ERROR(compile(trace(gelu, Floats{1}), {.fallback = false}), "an attribute, an input or a type that Clew");
}

TEST(Choices, AnEmptyPaddingIsNoPadding) {
  const auto pool = [](const Floats& x) -> Floats {
    return op::AveragePool(x, {.auto_pad = "", .ceil_mode = 1, .kernel_shape = {3}, .strides = {2}});
  };
  const Floats x = op::Reshape(Floats{1, 2, 3, 5}, {1, 1, 4});
  EXPECT_THAT(pool(x).to_vector(), testing::ElementsAre(2, 4));
  EXPECT_THAT(trace(pool, x).text(), testing::HasSubstr("NOTSET"));
}

}  // namespace
}  // namespace clew::test
