// Models that are large in nodes or in weights: the time for each node, and the peak memory of saving and loading.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "formats/onnx.h"
#include "ir/builder.h"
#include "ops/infer.h"
#include "passes/edit.h"
#include "passes/simplify.h"
#include "types/fail.h"

namespace clew {
namespace {

namespace fs = std::filesystem;

ir::Model chain(int64_t nodes) {
  ir::Model model{.output_names = {"y"}};
  ir::Graph& graph = *model.graph;
  ir::Value* x = graph.add_input(Type::parse("float[n,8]"), "x");
  ir::Value* y = x;
  const ir::Builder b(graph, ops::infer);
  for (int64_t i = 0; i < nodes; i += 2) y = b("Relu", {b("Add", {y, x})});
  graph.outputs = {y};
  return model;
}

template <class Work>
void time_each_node(benchmark::State& state, const Work& work) {
  work();
  while (state.KeepRunning()) benchmark::DoNotOptimize(work());
  state.counters["per_node"] = {static_cast<double>(state.range(0)),
                                benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void build_and_infer(benchmark::State& state) {
  time_each_node(state, [&] { return chain(state.range(0)); });
}

void simplify_and_export(benchmark::State& state) {
  const ir::Model model = chain(state.range(0));
  time_each_node(state, [&] {
    ir::Model copy = ir::clone(model);
    passes::simplify(copy);
    return formats::serialize_model(copy);
  });
}

void import_and_infer(benchmark::State& state) {
  const std::string bytes = formats::serialize_model(chain(state.range(0)));
  time_each_node(state, [&] { return formats::parse_model(bytes); });
}

constexpr int64_t layer_count = 48;
constexpr int64_t width = 4096;
constexpr double model_bytes = layer_count * width * width * sizeof(float);

ir::Model three_gibibytes() {
  ir::Model model{.output_names = {"y"}};
  ir::Graph& graph = *model.graph;
  const ir::Builder b(graph, ops::infer);
  ir::Value* y = graph.add_input(Type::tensor(DType::float32, {"n", width}), "x");
  for (int64_t i = 0; i < layer_count; ++i) {
    Array weight = Array::allocate(DType::float32, std::array{width, width});
    std::fill_n(static_cast<float*>(weight.mutable_data()), weight.size(), static_cast<float>(i));
    y = b("MatMul", {y, graph.add_constant(std::move(weight), fmt::format("w{}", i))});
  }
  graph.outputs = {y};
  return model;
}

/// The process's peak resident memory since the last call, mapped files included.
double take_peak_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kibibytes = 0;
  status >> kibibytes;
  std::ofstream("/proc/self/clear_refs") << 5;
  return kibibytes * 1024;
}

void save_and_load_3_gib(benchmark::State& state) {
  const fs::path folder = fs::temp_directory_path() / fmt::format("clew-large-model-{}", getpid());
  fs::create_directory(folder);
  while (state.KeepRunning()) {
    formats::write_model(three_gibibytes(), folder / "model.onnx");
    state.counters["save_peak_over_size"] = take_peak_bytes() / model_bytes;
    take_peak_bytes();
    const ir::Model loaded = formats::read_model(folder / "model.onnx");
    for (int64_t i = 0; i < layer_count; ++i) {
      const auto is_right = [&](float value) { return value == static_cast<float>(i); };
      if (!std::ranges::all_of(passes::weight(loaded, fmt::format("w{}", i)).as<float>(), is_right)) {
        state.SkipWithError("a weight changed");
      }
    }
    state.counters["load_and_read_peak_over_size"] = take_peak_bytes() / model_bytes;
  }
  fs::remove_all(folder);
}

BENCHMARK(build_and_infer)->RangeMultiplier(10)->Range(1000, 100'000)->Unit(benchmark::kMillisecond);
BENCHMARK(simplify_and_export)->RangeMultiplier(10)->Range(1000, 100'000)->Unit(benchmark::kMillisecond);
BENCHMARK(import_and_infer)->RangeMultiplier(10)->Range(1000, 100'000)->Unit(benchmark::kMillisecond);
BENCHMARK(save_and_load_3_gib)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

}  // namespace
}  // namespace clew
