#include "ir/printer.h"
#include "ir/splice.h"
#include "support/errors.h"
#include "support/models.h"

namespace clew::test {
namespace {

constexpr const char* choice = R"((float[n] x, bool c) => (y) <float k = {2}> { h = Elu<alpha = 0.5>(x)
  y = If<then_branch = t () => (a) { a = Mul(h, k) }, else_branch = e () => (x) {}>(c) })";

TEST(Graph, PrintsAndClones) {
  EXPECT_EQ(ir::print(ir::clone(model_of(choice))), R"(graph g(%x: float[n], %c: bool[]) {
  %h: float[n] = Elu(%x) alpha=0.5
  %y: float[n] = If(%c)
    else_branch() {
      return %x
    }
    then_branch() {
      %a: float[n] = Mul(%h, float[]{2})
      return %a
    }
  return %y
}
)");
}

TEST(Graph, IsolatesANodeWithItsCaptures) {
  const ir::Model model = model_of(choice);
  const ir::Node& node = *model.graph->nodes[1];
  std::vector types{node.inputs[0]->type};
  for (const ir::Value* captured : ir::captures(node)) types.push_back(captured->type);
  const auto outputs = run_on_ort(ir::isolate(node, types), {integers({}, {1}, DType::boolean), floats({1}, {0}),
                                                             floats({1}, {3}), floats({}, {5})});
  EXPECT_EQ(text(outputs[0]), "[15]");
}

TEST(Graph, SplicingKeepsDifferentFunctionsOfOneNameApart) {
  ir::Model caller{.output_names = {"y"}};
  std::vector values{caller.graph->add_input(Type::parse("float[]"))};
  for (const char* op : {"Neg", "Relu", "Neg"}) {
    const auto callee = model_of(
        fmt::format(R"((float x) => (y) {{ y = local.F(x) }} <domain: "local"> F (v) => (r) {{ r = {}(v) }})", op));
    values = ir::splice(callee, *caller.graph, values, caller.functions);
  }
  caller.graph->outputs = values;
  EXPECT_EQ(ops_of(caller), "F F_2 F");
  EXPECT_EQ(text(run_on_ort(caller, {floats({}, {-3})})[0]), "-3");
}

TEST(Graph, VerifierFindsAValueOutsideItsRegion) {
  const ir::Model model = model_of(choice);
  model.graph->outputs = model.graph->nodes[1]->region("then_branch").outputs;
  EXPECT_THAT([&] { ir::verify(model); },
              testing::ThrowsMessage<InternalError>(testing::HasSubstr("uses a value outside its graph")));
}

}  // namespace
}  // namespace clew::test
