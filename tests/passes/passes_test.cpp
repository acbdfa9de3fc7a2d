#include "passes/dead_code.h"
#include "passes/edit.h"
#include "passes/share.h"
#include "passes/simplify.h"
#include "support/errors.h"
#include "support/models.h"

namespace clew::test {
namespace {

using Names = std::vector<std::string>;

void evaluate_on_ort(const ir::Node& node, std::span<const Datum> inputs, std::span<Datum> outputs) {
  std::vector<Array> constants;
  for (const Datum& input : inputs) {
    if (input) constants.push_back(input.array());
  }
  std::ranges::copy(run_on_ort(ir::isolate(node, {}, constants), {}), outputs.begin());
}

std::string after(void (*pass)(ir::Model&), std::string_view graph) {
  ir::Model model = model_of(graph);
  pass(model);
  return ops_of(model);
}

std::string folded(std::string_view graph) {
  return after([](ir::Model& model) { passes::simplify(model, evaluate_on_ort, 4000); }, graph);
}

TEST(DeadCode, RemovesStateThatFeedsOnlyItself) {
  ir::Model model = model_of(R"((float x, int64 n) => (float y) {
    unused = Exp(x)
    dead, y, helper, log = Loop<body = b (i, c, d, a, h) => (c, d2, a2, h2, l) {
      d2 = Sin(d)  a2 = Add(a, h)  h2 = Neg(h)  l = Cos(a) }>(n, "", unused, x, x) })");
  passes::remove_dead_code(model);
  EXPECT_EQ(ops_of(model), "Loop Add Neg");
  EXPECT_EQ(text(run_on_ort(model, {floats({}, {2}), integers({}, {3})})[0]), "4");
}

TEST(DeadCode, RemovesBranchResultsFunctionsAndOptionalOutputs) {
  ir::Model model = model_of(R"((float[1,1,2] x, bool c) => (y) {
    p, indices = MaxPool<kernel_shape = [1]>(x)
    z, y = If<then_branch = t () => (a, p) { a = local.F(x) }, else_branch = e () => (x, b) { b = Abs(x) }>(c) }
    <domain: "local"> F (v) => (r) { r = Neg(v) })");
  passes::remove_dead_code(model);
  EXPECT_EQ(ops_of(model), "MaxPool If Abs");
  EXPECT_EQ(model.graph->nodes[0]->output(1), nullptr);
  EXPECT_TRUE(model.functions.empty());
}

TEST(Share, MergesEqualWorkOnly) {
  const auto shared = [](const std::string& nodes) {
    return after(passes::share_repeated_work,
                 "(float x) => (a, b) <float p = {1}, float q = {1}, float r = {2}> {" + nodes + "}");
  };
  EXPECT_EQ(shared("i = Identity(x) a = Add(x, p) b = Add(i, q)"), "Add");
  EXPECT_EQ(shared("a = Add(x, p) b = Add(x, r)"), "Add Add");
  EXPECT_EQ(shared("a = Elu<alpha = 0.0>(x) b = Elu<alpha = -0.0>(x)"), "Elu Elu");
  EXPECT_EQ(shared("a = RandomUniformLike(x) b = RandomUniformLike(x)"), "RandomUniformLike RandomUniformLike");
}

TEST(Share, RespectsRegions) {
  EXPECT_EQ(after(passes::share_repeated_work, R"((float x, bool c) => (n, y, z) { n = Neg(x)
    y = If<then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Abs(x) }>(c)  z = Abs(x) })"),
            "Neg If Abs Abs");
}

TEST(Fold, ComputesConstants) {
  ir::Model model = model_of(R"((float x) => (float y) <float w = {3}> { s = Mul(w, w)  c = Greater(s, w)
    y = If<then_branch = t () => (a) { n = Neg(s) a = Add(x, n) }, else_branch = e () => (b) { b = Abs(x) }>(c) })");
  passes::simplify(model, evaluate_on_ort);
  EXPECT_EQ(ops_of(model), "Add");
  EXPECT_EQ(text(run_on_ort(model, {floats({}, {1})})[0]), "-8");
}

TEST(Fold, LeavesWhatMustStay) {
  EXPECT_EQ(
      folded("() => (a, b) <int64[1] n = {600}, int64[1] m = {601}> { a = ConstantOfShape(n) b = ConstantOfShape(m) }"),
      "ConstantOfShape");
  EXPECT_EQ(folded("() => (y) <int64[1] n = {99999999999}> { y = ConstantOfShape(n) }"), "ConstantOfShape");
  EXPECT_EQ(folded("() => (y) { y = RandomNormal<shape = [1]>() }"), "RandomNormal");
  EXPECT_EQ(folded("() => (y) <int8[2] q = {1, 2}, float s = {2}> { y = DequantizeLinear(q, s) }"), "DequantizeLinear");
  EXPECT_EQ(folded("() => (y) <int8[2] q = {1, 2}> { y = Cast<to = 1>(q) }"), "Cast");
  EXPECT_EQ(folded("() => (y) <int64 a = {1}, int64 b = {0}> { y = Div(a, b) }"), "Div");
  EXPECT_EQ(folded("(float w = {1}) => (y) { y = Neg(w) }"), "Neg");
  EXPECT_EQ(folded(R"(() => (y) <int64 n = {2}> { y = Loop<body = b (i, c, a) => (c, e) { e = Neg(a) }>(n, "", n) })"),
            "Loop Neg");
}

constexpr const char* layers = R"((float[n,2] x, float[n,2] skip) => (float[n,2] y) <float[2] w = {1, 2}> {
  scaled = Mul(x, w)  hidden = Neg(scaled)  y = Add(hidden, skip) })";

TEST(Edit, CutsAtNamedValues) {
  const ir::Model model = model_of(layers);
  const ir::Model head = passes::cut(model, {}, Names{"scaled"});
  EXPECT_EQ(text(run_on_ort(head, {floats({1, 2}, {3, 4})})[0]), "[[3, 8]]");
  const ir::Model tail = passes::cut(model, Names{"skip", "scaled"}, {});
  EXPECT_EQ(ops_of(tail), "Neg Add");
  EXPECT_EQ(text(run_on_ort(tail, {floats({1, 2}, {1, 1}), floats({1, 2}, {3, 8})})[0]), "[[-2, -7]]");
  EXPECT_ERROR(passes::cut(model, Names{"scaled"}, {}), "also needs the input 'skip'");
  EXPECT_ERROR(passes::cut(model, {}, Names{"hiden"}), "no value named 'hiden'");
}

TEST(Edit, PinsSizes) {
  ir::Model model = model_of(layers);
  EXPECT_ERROR(passes::pin_size(model, "batch", 4), "no input has a size named 'batch'; the named sizes are [n]");
  EXPECT_ERROR(passes::pin_input(model, "x", Type::parse("float[4,3]")),
               "'x' is float[n,2], so it cannot become float[4,3]");
  passes::pin_size(model, "n", 4);
  EXPECT_EQ(model.graph->outputs[0]->type.str(), "float[4,2]");
}

TEST(Edit, RenamesAndReplacesWeights) {
  ir::Model model = model_of(layers);
  passes::rename(model, "w", "gain");
  passes::rename(model, "y", "out");
  EXPECT_EQ(model.output_names, Names{"out"});
  EXPECT_ERROR(passes::rename(model, "x", "skip"), "has a value named 'skip' already");
  EXPECT_ERROR(passes::weight(model, "w"), "no weight named 'w'");
  EXPECT_ERROR(passes::replace_weight(model, "gain", floats({1}, {1})),
               "'gain' is float[2], but its replacement is float[1]");
  passes::replace_weight(model, "gain", floats({2}, {5, 6}));
  EXPECT_EQ(passes::weights(model).at(0), std::pair(std::string("gain"), floats({2}, {5, 6})));
  EXPECT_EQ(text(run_on_ort(model, {floats({1, 2}, {1, 1}), floats({1, 2}, {0, 0})})[0]), "[[-5, -6]]");
}

}  // namespace
}  // namespace clew::test
