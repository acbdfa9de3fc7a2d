#include "ops/schema.h"

#include "ops/expand.h"
#include "ops/infer.h"
#include "support/errors.h"
#include "support/models.h"

namespace clew::test {
namespace {

using ops::find_schema;

/// The types of the outputs of one call. An empty text leaves an input out.
std::string infer(const std::string& op, const std::vector<std::string>& inputs, std::vector<Attribute> attributes = {},
                  const std::string& domain = "", size_t outputs = 1) {
  ir::Graph graph;
  std::vector<ir::Value*> values;
  values.reserve(inputs.size());
  for (const std::string& type : inputs) values.push_back(type.empty() ? nullptr : graph.add_input(Type::parse(type)));
  ir::Node& node = *graph.add_node(op, values, outputs, std::move(attributes), domain);
  node.location = "main.cpp:7";
  ops::infer(node);
  std::string result;
  for (const ir::Value* output : node.outputs) result += (result.empty() ? "" : " ") + output->type.str();
  return result;
}

std::string output_type(std::string_view graph) { return model_of(graph).graph->outputs[0]->type.str(); }

TEST(Schema, FindsVersions) {
  EXPECT_EQ(find_schema("", "Softmax", 12)->version, 11);
  EXPECT_EQ(find_schema("", "Softmax")->attribute("axis")->default_value, AttributeValue(int64_t{-1}));
  EXPECT_EQ(find_schema("ai.onnx.ml", "TreeEnsembleRegressor")->version, 3);
  EXPECT_EQ(find_schema("", "Gelu", 19), nullptr);
  EXPECT_THAT(ops::schemas_of(""), testing::Contains(find_schema("", "Gelu")));
  EXPECT_THAT(ops::schemas_of("com.microsoft"), testing::Contains(find_schema("com.microsoft", "MatMulNBits")));
}

TEST(Infer, ErrorsGiveOperatorRuleAndTypes) {
  EXPECT_EQ(infer("MatMul", {"float[n,3]", "float[3,5]"}), "float[n,5]");
  EXPECT_ERROR(
      infer("MatMul", {"float[2,3]", "float[4,5]"}),
      "MatMul at main.cpp:7: Incompatible dimensions for matrix multiplication; received float[2,3], float[4,5]");
  EXPECT_ERROR(infer("Add", {"float[2]", "int64[2]"}), "'A' and 'B' must have the same type, but are float and int64");
  EXPECT_ERROR(infer("Sqrt", {"int64[]"}), "'X' cannot be int64; it must be one of float16, float, double, bfloat16");
  EXPECT_ERROR(infer("Add", {"float[2]"}), "the input 'B' is required");
  EXPECT_ERROR(infer("Concat", {"float[2]"}), "the attribute 'axis' is required");
  EXPECT_ERROR(infer("Relu", {"float[2]"}, {{"alpha", 1.0F}}), "it has no attribute 'alpha'");
  EXPECT_ERROR(infer("Elu", {"float[2]"}, {{"alpha", int64_t{1}}}), "'alpha' must be a real, not an integer");
}

TEST(Infer, RefusesWhatWouldCrashLibonnx) {
  EXPECT_ERROR(model_of("(float[2] x) => (y) <int64 n = {0}> { y = SplitToSequence(x, n) }"),
               "a single 'split' must be positive");
  EXPECT_ERROR(infer("GatherND", {"float[2,2]", "int64[2,1]"}, {{"batch_dims", int64_t{-2}}}),
               "'batch_dims' must be from 0 to 64, not -2");
  EXPECT_ERROR(infer("Attention", {"float[1,2,4]", "float[1,2,4]", "float[1,2,4]"}, {{"kv_num_heads", int64_t{0}}}),
               "'kv_num_heads' must be from 1 to");
  EXPECT_ERROR(infer("Reshape", {"float[2]", "int64[9999999999]"}), "'shape' must have a length from 0 to 64");
  EXPECT_ERROR(model_of("(int64[2] i, float[2] v) => (y) <float[0] d = {}> { y = OneHot(i, d, v) }"),
               "'depth' must have a length from 1 to 1");
}

TEST(Infer, FillsLibonnxsGaps) {
  EXPECT_EQ(infer("ReduceSum", {"float[2,3]", "int64[1]"}), "float[?,?]");
  EXPECT_EQ(infer("ReduceSum", {"float[2,3]", "int64[1]"}, {{"keepdims", int64_t{0}}}), "float[?]");
  EXPECT_EQ(infer("Unsqueeze", {"float[2]", "int64[2]"}), "float[?,?,?]");
  EXPECT_EQ(infer("Unsqueeze", {"float[2]", "int64[k]"}), "float[*]");
  EXPECT_EQ(infer("Split", {"float[2,6]", "int64[2]"}, {{"axis", int64_t{-1}}}, "", 2), "float[2,?] float[2,?]");
  EXPECT_EQ(infer("Scaler", {"int64[n,3]"}, {}, "ai.onnx.ml"), "float[n,3]");
  EXPECT_EQ(infer("BatchNormalization", {"float[n,3]", "float[3]", "float[3]", "float[3]", "float[3]"}, {}, "", 3),
            "float[n,3] float[*] float[*]");
}

TEST(Infer, LoopStateWidensUntilItHolds) {
  EXPECT_EQ(output_type(R"((float[1,2] x, int64 n) => (y) { y, z = Loop<body = b (i, c, p, q) => (c, q, r) {
    r = Concat<axis = 0>(q, x) }>(n, "", x, x) })"),
            "float[?,2]");
  EXPECT_EQ(output_type(R"((float[1,2] x, int64 n) => (y) { y = Loop<body = b (i, c) => (c, x) {}>(n, "") })"),
            "float[?,1,2]");
  EXPECT_ERROR(model_of(R"((float x, int64 n) => (y) { y = Loop<body = b (i, c, p) => (c, i) {}>(n, "", x) })"),
               "Loop: carried value 0 starts as float[], but the body gives int64[]");
}

TEST(Infer, BranchesMustAgreeOnTypesOnly) {
  const auto choice = [](const char* other) {
    return fmt::format(
        "(bool c, float[2,3] a, {} b) => (y) {{ y = If<then_branch = t () => (a) {{}}, else_branch = e () => (b) "
        "{{}}>(c) }}",
        other);
  };
  EXPECT_EQ(output_type(choice("float[2,4]")), "float[2,?]");
  EXPECT_EQ(output_type(choice("float")), "float[*]");
  EXPECT_ERROR(model_of(choice("int8")),
               "the branches must give the same types, but result 0 is float[2,3] and int8[]");
}

TEST(Infer, MicrosoftOperators) {
  const std::string ms = "com.microsoft";
  const auto number = [](const char* name, int64_t value) { return Attribute{name, value}; };
  EXPECT_EQ(infer("MatMulNBits", {"float[b,s,64]", "uint8[8,2,16]", "float[8,2]"},
                  {number("K", 64), number("N", 8), number("block_size", 32)}, ms),
            "float[b,s,8]");
  EXPECT_EQ(infer("GroupQueryAttention", {"float[b,s,96]", "", "", "", "", "int32[b]", "int32[]"},
                  {number("num_heads", 4), number("kv_num_heads", 1)}, ms, 3),
            "float[b,s,64] float[b,1,?,16] float[b,1,?,16]");
  EXPECT_EQ(infer("MultiHeadAttention", {"float[b,s,8]", "float[b,t,8]", "float[b,t,6]"}, {number("num_heads", 2)}, ms),
            "float[b,s,6]");
  EXPECT_EQ(infer("Attention", {"float[b,s,8]", "float[8,12]"}, {number("num_heads", 2)}, ms), "float[b,s,4]");
  EXPECT_EQ(infer("GatherBlockQuantized", {"uint8[9,64]", "int64[b,s]", "float16[9,1]"}, {}, ms), "float16[b,s,128]");
  EXPECT_EQ(infer("GatherBlockQuantized", {"int4[9,128]", "int64[b]", "float[9,1]"}, {}, ms), "float[b,128]");
  EXPECT_EQ(infer("SkipLayerNormalization", {"float[b,4]", "float[b,4]", "float[4]"}, {}, ms, 2),
            "float[b,4] float[b,1]");
  EXPECT_EQ(infer("FastGelu", {"float[*]"}, {}, ms), "float[*]");
}

TEST(Infer, QuantizedMicrosoftOperators) {
  const std::string ms = "com.microsoft";
  EXPECT_EQ(infer("QGemm", {"uint8[m,4]", "float[]", "uint8[]", "int8[4,3]", "float[]", "int8[]"}, {}, ms),
            "float[m,3]");
  EXPECT_EQ(
      infer("QGemm", {"uint8[m,4]", "float[]", "uint8[]", "int8[3,4]", "float[]", "int8[]", "", "float[]", "int8[]"},
            {{"transB", 1}}, ms),
      "int8[m,3]");
  EXPECT_EQ(infer("QuantizeLinear", {"float[n]", "float[]"}, {}, ms), "uint8[n]");
  EXPECT_EQ(infer("QLinearAdd", {"int8[4]", "float[]", "", "int8[n,4]", "float[]", "", "float[]"}, {}, ms),
            "int8[?,?]");
  EXPECT_EQ(infer("DynamicQuantizeMatMul", {"float[b,s,4]", "int8[4,3]", "float[]"}, {}, ms), "float[b,s,3]");
  EXPECT_EQ(infer("DynamicQuantizeMatMul", {"float[4]", "int8[b,4,3]", "float[]"}, {}, ms), "float[?,?]");
  EXPECT_EQ(infer("GatherBlockQuantized", {"float8e4m3fn[9,128]", "int64[b]", "float[9,1]"}, {}, ms), "float[b,128]");
  EXPECT_EQ(
      infer("GroupQueryAttention", {"float[b,s,96]", "", "", "int8[b,1,p,16]", "int8[b,1,p,16]", "int32[b]", "int32[]"},
            {{"num_heads", 4}, {"kv_num_heads", 1}}, ms, 3),
      "float[b,s,64] int8[b,1,?,16] int8[b,1,?,16]");
}

TEST(SchemaFile, RegistersAUsersOperator) {
  ops::register_schemas(ops::parse_schemas(R"json({"domain": "test.schema", "version": 2, "operators": [
    {"name": "Pool", "types": {"T": ["float", "tensor(double)"]}, "inputs": [{"name": "X", "type": "T"}],
     "outputs": [{"name": "Y", "type": "T", "shape": "X[:-1], (X[-1] + by - 1) / by"}],
     "attributes": [{"name": "by", "type": "int", "default": 2}]}]})json"));
  EXPECT_EQ(infer("Pool", {"double[n,7]"}, {}, "test.schema"), "double[n,4]");
  EXPECT_EQ(ops::newest_opset("test.schema"), 2);
}

TEST(SchemaFile, MistakesNameTheOperator) {
  const auto parse = [](const char* output) {
    return ops::parse_schemas(
        fmt::format(R"({{"domain": "d", "operators": [{{"name": "Op", "inputs": [], "outputs": [{}]}}]}})", output));
  };
  EXPECT_ERROR(parse(R"({"name": "Y", "type": "T"})"),
               "in the schema of 'Op': 'T' is neither a type nor a type variable");
  EXPECT_ERROR(parse(R"({"name": "Y", "type": "float", "optinal": true})"), "unknown key 'optinal'");
  EXPECT_ERROR(parse(R"({"name": "Y", "type": "float", "shape": "2, X"})"),
               "needs a number, an input or an attribute at column 4");
  for (const std::string version : {"1.5", "1e31", "4294967297"}) {
    EXPECT_ERROR(ops::parse_schemas(R"({"domain": "d", "operators": [{"name": "A", "version": )" + version + "}]}"),
                 "is not a whole number in range");
  }
  EXPECT_ERROR(ops::parse_schemas("{"), "in the schema file: [json.exception.parse_error");
}

TEST(Expand, GivesTheFunctionBody) {
  const ir::Model model = model_of("(float[2] x) => (float[2] y) { y = LeakyRelu(x) }");
  const ir::Model body{.graph = ops::expand(*model.graph->nodes[0]), .output_names = {"y"}};
  EXPECT_THAT(ops_of(body), testing::HasSubstr("Where"));
  EXPECT_EQ(text(run_on_ort(body, {floats({2}, {-100, 3})})[0]), "[-1, 3]");
  EXPECT_EQ(ops::expand(*model_of("(float x) => (float y) { y = Neg(x) }").graph->nodes[0]), nullptr);
}

}  // namespace
}  // namespace clew::test
