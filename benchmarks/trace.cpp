// Tracing, exporting and compiling a chain of operators. trace_onnxscript.py builds the same graph with ONNX Script.
#include <benchmark/benchmark.h>
#include <clew/clew.h>

#include <cstdlib>
#include <filesystem>

#include "formats/onnx.h"

namespace {

using namespace clew;

Model chain(int64_t nodes) {
  const auto function = [nodes](const Tensor<float>& x, const Tensor<float>& w) {
    Tensor<float> y = x;
    for (int64_t i = 0; i < nodes; i += 4) y = op::Relu(op::MatMul(y, w) + x) * y;
    return y;
  };
  return trace(function, Input<float>{"x", {"n", 8}}, Input<float>{"w", {8, 8}});
}

template <class Action>
void per_node(benchmark::State& state, const Action& action) {
  action(chain(4));
  for ([[maybe_unused]] auto _ : state) action(chain(state.range(0)));
  state.counters["per_node"] = {static_cast<double>(state.range(0)),
                                benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void trace_only(benchmark::State& state) {
  per_node(state, [](const Model&) {});
}

/// To bytes in memory, as the peer does.
void trace_and_export(benchmark::State& state) {
  per_node(state, [](const Model& model) { formats::serialize_model(model.ir()); });
}

/// With the passes, and to a file that is flushed to the disk.
void trace_and_save(benchmark::State& state) {
  const std::filesystem::path path = std::filesystem::current_path() / "trace-benchmark.onnx";
  per_node(state, [&](const Model& model) { model.save(path); });
  std::filesystem::remove(path);
}

void trace_and_compile(benchmark::State& state) {
  setenv("CLEW_CACHE_DIR", "", 1);
  per_node(state, [](const Model& model) { compile(model); });
}

void sizes(benchmark::Benchmark* benchmark) {
  benchmark->RangeMultiplier(10)->Range(1'000, 100'000)->UseRealTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK(trace_only)->Apply(sizes);
BENCHMARK(trace_and_export)->Apply(sizes);
BENCHMARK(trace_and_save)->Apply(sizes);
BENCHMARK(trace_and_compile)->RangeMultiplier(10)->Range(100, 10'000)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
