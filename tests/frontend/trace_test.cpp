// Tracing, executing and compiling: names, weights and local functions.
#include <thread>

#include "engine/engine.h"
#include "formats/files.h"
#include "frontend/ways.h"
#include "ir/graph.h"

namespace clew::test {
namespace {

using testing::ElementsAre;

struct Dense {
  Floats weight, bias;
  Floats operator()(Floats x) const { return op::MatMul(x, weight) + bias; }
};

struct Cell {
  Floats h;
  std::vector<Floats> history;
};

std::vector<std::string> describe(const std::vector<Port>& ports) {
  std::vector<std::string> lines;
  lines.reserve(ports.size());
  for (const Port& port : ports) lines.push_back(port.name + ' ' + port.type.str());
  return lines;
}

Cell step(Floats x, const Cell& cell) { return {cell.h + x, {cell.h, cell.history[0]}}; }

TEST(Trace, MembersNameInputsAndOutputs) {
  const auto model = trace(step, Floats{1, 2}, Cell{Input<float>{"", {"n", 2}}, {Input<float>{"past", {{}}}}});
  EXPECT_THAT(describe(model.inputs()), ElementsAre("input float[2]", "h float[n,2]", "past float[?]"));
  EXPECT_THAT(describe(model.outputs()), ElementsAre("h_out float[n,2]", "history.0 float[n,2]", "history.1 float[?]"));
  const Cell cell{{{1, 1}, {2, 2}}, {Floats{7}}};
  const Cell expected{{{2, 3}, {3, 4}}, {cell.h, Floats{7}}};
  expect_equal(compile(model)({1, 2}, cell), expected);
  expect_equal(model({1, 2}, cell), expected);
  Cell fresh;
  compile(model).into(fresh, {1, 2}, cell);
  expect_equal(fresh, expected);
  expect_equal(saved_and_loaded(model)(Floats{1, 2}, cell)["h_out"], Value(expected.h));
}

TEST(Trace, AStructMayBeLocalToAFunction) {
  struct Moments {
    Floats sum, mean;
  };
  const Model model = trace([](Floats x) { return Moments{op::ReduceSum(x), op::ReduceMean(x)}; }, Floats{1, 2});
  EXPECT_THAT(describe(model.outputs()), ElementsAre("sum float[1]", "mean float[1]"));
}

TEST(Trace, AWeightIsOneInitializerHoweverOftenItIsRead) {
  const Dense layer = named("dense", Dense{{{0, 1}, {1, 0}}, {1, 2}});
  const auto thrice = [&](Floats x) { return For(2, layer(x), [copy = layer](Floats y) { return copy(y); }); };
  const Model model = trace(thrice, Input<float>{"x", {2}});
  EXPECT_THAT(model.weights().names(), ElementsAre("dense.weight", "dense.bias"));
  EXPECT_THAT(saved_and_loaded(model, {.optimize = false}).weights().names(), testing::IsSupersetOf({"dense.weight"}));
}

TEST(Trace, OperatorsOnConcreteTensorsLeaveNodesUntilTheModelIsSaved) {
  const Floats w = {1, 2};
  const Model model = trace([&](Floats x) { return x + w * 2 + eagerly([&] { return w - 1; }); }, w);
  EXPECT_EQ(count_nodes(model, "Mul"), 1);
  EXPECT_EQ(count_nodes(model, "Sub"), 0);
  EXPECT_EQ(count_nodes(saved_and_loaded(model), "Mul"), 0);
}

TEST(Trace, SavesTheSameBytesEachTime) {
  const Folder folder;
  for (const char* name : {"a", "b"}) trace(Dense{{{1}, {2}}, {3}}, Input<float>{"x", {"n", 2}}).save(folder / name);
  EXPECT_EQ(formats::read_file(folder / "a").bytes, formats::read_file(folder / "b").bytes);
}

TEST(Trace, RemaindersOfWideIntegersAreExactEverywhere) {
  const int64_t odd = (int64_t{1} << 53) + 1;
  expect_gives({993, -993, 0}, [](Ints a, Ints b) { return a % b; }, Ints{odd, -odd, INT64_MIN}, Ints{1000, 1000, -1});
}

TEST(Trace, AnInputMayHaveADefault) {
  const auto model =
      trace([](Floats by, Floats x) { return x * by; }, Input<float>{"by", {}, 2}, Input<float>{"x", {1}});
  const Model loaded = saved_and_loaded(model);
  expect_equal<Floats>(loaded(Floats{4}), {8});
  expect_equal<Floats>(loaded.call_named({{"x", Floats{4}}, {"by", Floats(3)}}), {12});
  expect_equal(compile(loaded.as<Floats(Floats)>())({5}), {10});
}

TEST(Trace, EndsWhenTheFunctionThrows) {
  EXPECT_ERROR(trace([](Floats x) { return x + Floats{1, 2, 3}; }, Floats{1, 2}), "Add");
  EXPECT_FALSE(is_tracing());
  EXPECT_EQ((Floats(1) + 1).item(), 2);
}

TEST(Execute, NeverUsesStaleWeights) {
  for (const Backend backend : {Backend::native, Backend::ort}) {
    const UseBackend chosen(backend);
    std::vector<float> memory{0, 0};
    Dense layer{{{1, 0}, {0, 1}}, Floats::borrow({2}, memory)};
    const Floats x = {1, 2};
    const auto snapshot = compile(trace(layer, x), {.backend = backend});
    expect_equal(execute(layer, x), {1, 2});
    layer.weight.mutable_values()[0] = 5;
    expect_equal(execute(layer, x), {5, 2});
    memory[1] = 10;
    expect_equal(execute(layer, x), {5, 12});
    expect_equal(snapshot(x), {1, 2});
  }
}

TEST(Execute, ReadsBorrowedMemoryAsItIsAtEachUse) {
  const auto add_in_turn = [](Floats x) {
    std::vector<float> scratch(1);
    const Floats step = Floats::borrow({1}, scratch);
    for (const float value : {1.F, 10.F, 100.F}) {
      scratch[0] = value;
      x = x + step;
    }
    return x;
  };
  expect_gives({111}, add_in_turn, Floats{0});
}

TEST(Execute, CompilesOnceForAllSizes) {
  const Dense layer{{{1, 0}, {0, 2}}, {1, 1}};
  const auto code_for = [&](int64_t rows) {
    std::vector<Datum> further_inputs;
    return engine::compile_cached(ir::clone(trace(layer, Floats::zeros({rows, 2})).ir()), {}, further_inputs);
  };
  for (const int64_t rows : {1, 2, 7}) {
    expect_equal(execute(layer, Floats::full({rows, 2}, 1)), Floats::zeros({rows, 1}) + Floats{2, 3});
    EXPECT_EQ(code_for(rows), code_for(1));
  }
}

TEST(Execute, FollowsSizesThatDecideTheGraph) {
  const auto share = [](Floats x) { return op::Squeeze(x) / x.size(); };
  expect_equal(execute(share, Floats{{2, 4}}), {1, 2});
  expect_equal(execute(share, Floats{{3, 6, 9}}), {1, 2, 3});
  expect_equal(execute(share, Floats{{4, 8}, {4, 8}}), {{1, 2}, {1, 2}});
  const auto no_trips = [](Floats x) { return For(0, x, [](Floats y) { return ScanReturn{y, y * 2}; }).outputs; };
  for (const Backend backend : {Backend::native, Backend::ort}) {
    const UseBackend chosen(backend);
    for (const int64_t n : {2, 3}) expect_equal(execute(no_trips, Floats::zeros({n})), Floats::zeros({0, n}));
  }
}

TEST(Execute, PassesHostArgumentsAndIsAPlainCallInATrace) {
  const auto power = [](Floats x, int times) {
    for (int i = 0; i < times; ++i) x = x * x;
    return x;
  };
  expect_gives({16}, [&](Floats x) { return execute(power, x, 2); }, Floats{2});
  expect_equal(execute(power, Floats{2}, 3), {256});
}

TEST(Compiled, FeedsAResultBackIntoItself) {
  const auto twice = compile(trace([](Floats x) { return x * 2; }, Input<float>{"x", {"n"}}));
  Floats state = {1, 2};
  const Floats first = state;
  for (int i = 0; i < 3; ++i) twice.into(state, state);
  EXPECT_ERROR(twice.into(state, Floats(1)), "'x'");
  expect_equal(state, {8, 16});
  expect_equal(first, {1, 2});
}

TEST(Compiled, ThreadsTraceAndCallOnTheirOwn) {
  const auto shared = compile(trace([](Ints x) { return x + 1; }, Ints(0)));
  std::vector<int64_t> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (int64_t& result : results) {
      threads.emplace_back([&] {
        for (int i = 0; i < 100; ++i) result = execute([](Ints x) { return x * 1; }, shared(result) + 1).item();
      });
    }
  }
  EXPECT_THAT(results, testing::Each(200));
}

TEST(Function, LayersWithTheirOwnWeightsShareOneDefinition) {
  std::vector<Dense> layers;
  layers.reserve(12);
  for (int i = 0; i < 12; ++i) layers.push_back({{{0, 1}, {1, 0}}, {i, 0}});
  const auto network = [&](Floats x) {
    for (const Dense& layer : layers) x = function("Dense", layer)(x);
    return x;
  };
  expect_gives({36, 30}, network, Floats{0, 0});
  const Model model = saved_and_loaded(trace(network, Input<float>{"x", {"n", 2}}));
  EXPECT_EQ(count_nodes(model, "Dense"), 12);
  EXPECT_EQ(count_nodes(model, "MatMul"), 1);
}

TEST(Function, CallsThatRecordDifferentOperatorsGetDifferentDefinitions) {
  const auto scale = function("Scale", [](Floats x, float by) { return x * by; });
  const auto nested = [&](Floats x) {
    const auto with_outer =
        function("Outer", [&](Floats y) { return For(2, y, [&](Floats z) { return scale(z, 2.F) + x; }); });
    return scale(with_outer(scale(x, 3.F)), 2.F);
  };
  expect_gives({30}, nested, Floats{1});
  EXPECT_EQ(trace(nested, Floats{1}).ir().functions.size(), 3);
}

}  // namespace
}  // namespace clew::test
