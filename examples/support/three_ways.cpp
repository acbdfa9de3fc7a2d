#include "support/three_ways.h"

#include <clew/eager.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>

namespace example {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

struct Outcome {
  clew::Value result;
  /// The first call counts from `start`, and so includes compiling.
  Milliseconds first_call, best_call;
};

Outcome measure(Clock::time_point start, const std::function<clew::Value()>& call) {
  Outcome outcome{.result = call()};
  outcome.first_call = outcome.best_call = Clock::now() - start;
  // A very long job is run only once.
  const auto end = Clock::now() + (outcome.first_call < Milliseconds(20000) ? Milliseconds(100) : Milliseconds(0));
  for (auto before = Clock::now(); before < end; before = Clock::now()) {
    call();
    outcome.best_call = std::min<Milliseconds>(outcome.best_call, Clock::now() - before);
  }
  return outcome;
}

bool agree(const clew::Array& a, const clew::Array& b) {
  if (a.type() != b.type()) return false;
  for (int64_t i = 0; i < a.size(); ++i) {
    if (!(std::abs(a.real_at(i) - b.real_at(i)) <= 1e-4)) return false;
  }
  return true;
}

}  // namespace

clew::Value run_three_ways(const clew::Model& model, const std::vector<clew::Value>& inputs,
                           const std::function<clew::Value()>& call_eagerly) {
  const clew::UseBackend on_one_thread({.threads = 1});
  const auto measure_compiled = [&](clew::Backend backend) {
    const auto start = Clock::now();
    const clew::Executable compiled = clew::compile(model, {.backend = backend, .threads = 1});
    return measure(start, [&] { return compiled.call(inputs)[0]; });
  };
  const std::pair<const char*, Outcome> ways[] = {{"eager", measure(Clock::now(), call_eagerly)},
                                                  {"ONNX Runtime", measure_compiled(clew::Backend::ort)},
                                                  {"native", measure_compiled(clew::Backend::native)}};
  const clew::Value& result = ways[0].second.result;
  fmt::println("{:<14}{:>14}{:>14}", "one thread", "first call", "best call");
  for (const auto& [name, outcome] : ways) {
    if (!agree(outcome.result.datum().array(), result.datum().array())) {
      throw std::runtime_error(fmt::format("the {} and eager results differ", name));
    }
    fmt::println("{:<14}{:>11.1f} ms{:>11.3f} ms", name, outcome.first_call.count(), outcome.best_call.count());
  }
  fmt::println("All three agree.");
  return result;
}

}  // namespace example
