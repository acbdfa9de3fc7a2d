// The layers of the yardstick's `packed` class, for one token, with weights of each width.
#include <benchmark/benchmark.h>

#include <cmath>
#include <random>

#include "clew/clew.h"

namespace clew {
namespace {

using Floats = Tensor<float>;
constexpr int64_t width = 2048, hidden = 8192, layers = 6;

Floats random_matrix(int64_t rows, int64_t columns, std::minstd_rand& generator) {
  std::uniform_real_distribution<float> uniform(-1, 1);
  const float scale = 1.5F / std::sqrt(static_cast<float>(rows));
  Floats matrix = Floats::zeros({rows, columns});
  for (float& value : matrix.mutable_values()) value = scale * uniform(generator);
  return matrix;
}

template <class Multiply>
Floats forward(Floats x, const std::vector<quant::BlockWeights>& weights, const Multiply& multiply) {
  for (size_t i = 0; i < weights.size(); i += 2) x = x + multiply(op::Gelu(multiply(x, weights[i])), weights[i + 1]);
  return x;
}

void block_weights(benchmark::State& state) {
  const quant::BlockFormat format{.bits = static_cast<int>(state.range(0)), .round_activations = state.range(1) != 0};
  std::minstd_rand generator(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat
  std::vector<quant::BlockWeights> weights;
  for (int64_t i = 0; i < layers; ++i) {
    weights.emplace_back(random_matrix(width, hidden, generator), format);
    weights.emplace_back(random_matrix(hidden, width, generator), format);
  }
  const Floats x = random_matrix(1, width, generator);
  const auto packed = [](const Floats& a, const quant::BlockWeights& b) { return matmul(a, b); };
  const auto expanded = [](const Floats& a, const quant::BlockWeights& b) { return op::MatMul(a, b.dequantize()); };
  const auto run = compile(trace([&](const Floats& a) { return forward(a, weights, packed); }, x),
                           {.threads = 1, .fallback = false});

  const Floats expected = forward(x, weights, expanded);
  const float error = (op::ReduceL2(run(x) - expected) / op::ReduceL2(expected)).item();
  state.counters["error"] = error;
  if (!(error <= (format.round_activations ? 0.02 : 1e-5))) {
    return state.SkipWithError("the result differs from that of the dequantized floats");
  }
  while (state.KeepRunning()) benchmark::DoNotOptimize(run(x));
}
BENCHMARK(block_weights)
    ->ArgNames({"bits", "int8"})
    ->ArgsProduct({{2, 3, 4, 8}, {0, 1}})
    ->Iterations(200)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace clew
