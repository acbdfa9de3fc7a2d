#include "ir/builder.h"

#include "ir/rewrite.h"
#include "ops/infer.h"
#include "support/errors.h"
#include "support/native.h"

namespace clew::test {
namespace {

using ir::Builder;

class Building : public testing::Test {
 protected:
  ir::Value* input(const char* type) const { return model.graph->add_input(Type::parse(type), type); }

  /// Each output's inferred type and computed value.
  std::vector<std::string> run(const ir::Values& outputs, const std::vector<Datum>& inputs) {
    model.graph->outputs = outputs;
    model.output_names.resize(outputs.size());
    ir::verify(model);
    std::vector<Datum> results(outputs.size());
    engine::compile(model, {.fallback = false})->run(inputs, results);
    std::vector<std::string> lines;
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::string& line = lines.emplace_back(outputs[i]->type.str());
      const Array& array = results[i].array();
      for (int64_t k = 0; k < array.size(); ++k) line += fmt::format(" {}", array.real_at(k));
    }
    return lines;
  }

  ir::Model model;
  const Builder b{*model.graph, ops::infer, "main.cpp:7"};
};

TEST_F(Building, NodesWithAttributesConstantsAndSeveralOutputs) {
  ir::Value* x = input("float[2]");
  ir::Value* joined = b("Concat", {x, b("Mul", {x, b.like(x, 0.5)})}, {{"axis", 0}});
  const ir::Values parts = b.several(2, "Split", {joined, b.list({1, 3})});
  EXPECT_THAT(run({parts[1], b("com.microsoft.QuickGelu", {parts[0]}, {{"alpha", 0.0F}})}, {ramp({2}, 2)}),
              testing::ElementsAre("float[3] 3 1 1.5", "float[1] 1"));
}

TEST_F(Building, NumbersTakeATypeThatIsNotKnownYet) {
  ir::Value* x = input("double[]");
  const Builder untyped(*model.graph);
  ir::Value* tenth = untyped.like(untyped("Neg", {x}), 0.1);
  EXPECT_THAT(run({tenth}, {Array::from_reals(DType::float64, {}, std::array{1.0})})[0], testing::EndsWith(" 0.1"));
}

TEST_F(Building, AWrongNodeIsReportedAndLeftOut) {
  EXPECT_ERROR(b("MatMul", {input("float[2,3]"), input("float[4,5]")}), "MatMul at main.cpp:7");
  EXPECT_TRUE(model.graph->nodes.empty());
}

TEST_F(Building, ALoopWithABranchAndStateThatGrows) {
  ir::Value* x = input("float[1]");
  const auto trip = [&](const Builder& b, const ir::Values& in) {
    const ir::Values next = b.branch(
        b("Equal", {in[0], b.integer(DType::int64, 1)}), [&](const Builder& b) { return ir::Values{b("Neg", {x})}; },
        [&](const Builder& /*b*/) { return ir::Values{x}; });
    return ir::Values{in[1], b("Concat", {in[2], next[0]}, {{"axis", 0}}), b("ReduceSum", {in[2]})};
  };
  EXPECT_THAT(run(b.loop(b.integer(DType::int64, 3), nullptr, {x}, trip), {ramp({1}, 5)}),
              testing::ElementsAre("float[?] 5 5 -5 5", "float[3,1] 5 10 5"));
}

TEST_F(Building, AScanBackwardsAlongTheLastAxis) {
  ir::Value *first = input("float[2]"), *x = input("float[2,3]");
  const auto step = [](const Builder& b, const ir::Values& in) {
    EXPECT_EQ(in[1]->type.str(), "float[2]");
    return ir::Values{b("Add", in), b("Neg", {in[1]})};
  };
  const ir::Values results =
      b.scan({first}, {x}, step,
             {{"scan_input_axes", std::vector<int64_t>{-1}}, {"scan_input_directions", std::vector<int64_t>{1}}});
  EXPECT_THAT(run(results, {ramp({2}), ramp({2, 3}, 1)}),
              testing::ElementsAre("float[2] 6 16", "float[3,2] -3 -6 -2 -5 -1 -4"));
}

TEST_F(Building, ResultsOfARuleMayBeOldRepeatedOrReadByEachOther) {
  ir::Value *x = input("float[5]"), *one = input("float[1]");
  const ir::Values parts = b.several(5, "Split", {x}, {{"num_outputs", 5}});
  ir::Value* sum = b("Sum", parts);
  const auto rule = [&](const Builder& b, const ir::Node& node) -> ir::Values {
    if (!node.is("Split")) return {};
    ir::Value* twice = b("Add", {one, one});
    const auto square = [&](const Builder& b) { return ir::Values{b("Mul", {twice, twice})}; };
    ir::Value* yes = b.integer(DType::boolean, 1);
    return {twice, b.branch(yes, square, square)[0], twice, one, b.constant(floats({1}, {100}))};
  };
  ir::replace_nodes(model, rule, ops::infer);
  EXPECT_THAT(run({parts[1], sum}, {ramp({5}), ramp({1}, 3)}), testing::ElementsAre("float[1] 36", "float[1] 151"));
  EXPECT_EQ(ops_of(model), "Add If Mul Mul Identity Identity Identity Sum");
}

TEST(Rewriting, ReachesRegionsAndKeepsNames) {
  ir::Model model = model_of(R"((float[n] x, bool c) => (y) { [outer] h = Neg(x)
    y = If<then_branch = t () => (a) { a = Neg(h) }, else_branch = e () => (b) { b = Abs(h) }>(c) })");
  ir::replace_nodes(model, [](const Builder& b, const ir::Node& node) {
    return node.is("Neg") ? ir::Values{b("Mul", {node.inputs[0], b.like(node.inputs[0], -1)})} : ir::Values();
  });
  EXPECT_EQ(ops_of(model), "Mul If Abs Mul");
  const ir::Node& first = *model.graph->nodes[0];
  EXPECT_EQ(first.name + ' ' + first.outputs[0]->name + ' ' + first.outputs[0]->type.str(), "outer h float[n]");
}

}  // namespace
}  // namespace clew::test
