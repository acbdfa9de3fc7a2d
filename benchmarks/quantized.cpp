// a / 2 + b on tensors of each kind of storage, on one thread, in the cache and out of it.
#include <benchmark/benchmark.h>

#include "clew/clew.h"

namespace clew {
namespace {

template <class Element>
void blend(benchmark::State& state) {
  using T = Tensor<Element>;
  const int64_t size = state.range(0);
  const T x = Tensor<float>::full({size}, 0.3);
  const auto repeat = [](const T& first, const T& b) {
    return For(20, first, [&](const T& a) -> T { return a / 2 + b; });
  };
  const auto run = compile(trace(repeat, x, x), {.threads = 1, .fallback = false});
  while (state.KeepRunning()) benchmark::DoNotOptimize(run(x, x));
  state.SetItemsProcessed(state.iterations() * 20 * size);
}

void sizes(benchmark::Benchmark* each) { each->Arg(50'000)->Arg(20'000'000)->Unit(benchmark::kMillisecond); }

BENCHMARK(blend<float>)->Apply(sizes);
BENCHMARK(blend<quant::Fixed<2, 1.0>>)->Apply(sizes);
BENCHMARK(blend<quant::Fixed<5, 1.0>>)->Apply(sizes);
BENCHMARK(blend<quant::Fixed<8, 1.0>>)->Apply(sizes);
BENCHMARK(blend<quant::Fixed<10, 1.0>>)->Apply(sizes);
BENCHMARK(blend<quant::Float<5, 11>>)->Apply(sizes);

}  // namespace
}  // namespace clew
