// What one call costs on four floats, where the arithmetic is negligible.
#include <benchmark/benchmark.h>
#include <clew/clew.h>

namespace {

using namespace clew;
using Floats = Tensor<float>;

const Floats& four() {
  static const Floats values = {1, 2, 3, 4};
  return values;
}

Floats add(const Floats& a, const Floats& b) { return a + b; }

template <class Call>
void repeat(benchmark::State& state, const Call& call) {
  call();
  for ([[maybe_unused]] auto _ : state) call();
}

void eager_unary(benchmark::State& state) {
  repeat(state, [] { op::Relu(four()); });
}

void eager_binary(benchmark::State& state) {
  repeat(state, [] { add(four(), four()); });
}

void eager_with_literal(benchmark::State& state) {
  repeat(state, [] { return four() * 2; });
}

void eager_with_attribute(benchmark::State& state) {
  repeat(state, [] { op::LeakyRelu(four(), {.alpha = 0.5}); });
}

void eager_with_list(benchmark::State& state) {
  repeat(state, [] { op::ReduceSum(four(), {0}); });
}

void compiled(benchmark::State& state, Backend backend) {
  const auto function = compile(trace(add, four(), four()), {.backend = backend, .threads = 1});
  repeat(state, [&] { function(four(), four()); });
}

void compiled_into(benchmark::State& state) {
  const auto function = compile(trace(add, four(), four()), {.threads = 1});
  Floats result;
  repeat(state, [&] { function.into(result, four(), four()); });
}

/// The same work as `compiled_into`, without the typed layer.
void compiled_untyped(benchmark::State& state) {
  const auto function = compile(trace(add, four(), four()), {.threads = 1});
  const Datum inputs[] = {four().array(), four().array()};
  Datum outputs[1];
  repeat(state, [&] { function.run(inputs, outputs); });
}

void executed(benchmark::State& state) {
  repeat(state, [] { execute(add, four(), four()); });
}

BENCHMARK(eager_unary);
BENCHMARK(eager_binary);
BENCHMARK(eager_with_literal);
BENCHMARK(eager_with_attribute);
BENCHMARK(eager_with_list);
BENCHMARK_CAPTURE(compiled, native, Backend::native);
BENCHMARK_CAPTURE(compiled, ort, Backend::ort);
BENCHMARK(compiled_into);
BENCHMARK(compiled_untyped);
BENCHMARK(executed);

}  // namespace
