// Each element that a random model gives must lie in the range that the reference works out for it.
#include <gtest/gtest.h>

#include <cmath>

#include "ir/printer.h"
#include "oracle/judge.h"
#include "oracle/seeds.h"

namespace clew::oracle {
namespace {

void expect_right(const std::string& problem, uint64_t seed, const char* way, const RandomCase& c) {
  if (!problem.empty())
    ADD_FAILURE() << "seed " << seed << ", " << way << ", " << problem << "\n" << ir::print(c.model);
}

TEST(Differential, RandomModelsKeepTheRules) {
  double models = 0, vague = 0, second_calls = 0;
  for_each_seed([&](uint64_t seed) {
    const RandomCase c = random_case(seed);
    const CompileOptions options{.threads = 1 + static_cast<int>(seed % 2), .fallback = false};
    const Verdict whole = judge(c, compiled(c.model, options));
    expect_right(whole.fault + whole.error, seed, "compiled", c);
    if (seed % 15 == 0) {
      const Verdict eager = judge(c, node_by_node(c.model, options));
      expect_right(eager.fault + eager.error, seed, "node by node", c);
    }
    ++models;
    vague += static_cast<double>(whole.vague_elements) / std::max<double>(whole.elements, 1);
    second_calls += whole.calls > 1 ? 1 : 0;
  });
  std::cout << "In the mean model, " << 100 * vague / models << "% of the elements have a vague range. "
            << 100 * second_calls / models << "% of the models were called twice.\n";
  // The models are a sample, whose counts stray by the root of their number.
  EXPECT_LE(vague, 0.04 * models + std::sqrt(models)) << "the ranges are too wide to catch faults";
  EXPECT_GE(second_calls, 0.6 * models - std::sqrt(models));
}

TEST(Differential, AnyLegalScheduleKeepsTheRules) {
  for_each_seed([](uint64_t seed) {
    const RandomCase c = random_case(seed);
    const CompileOptions options{.threads = 1 + static_cast<int>(seed % 2), .fallback = false};
    const Verdict verdict = judge(c, scheduled_at_random(c.model, options, seed));
    expect_right(verdict.fault + verdict.error, seed, "scheduled at random", c);
  });
}

TEST(Differential, PreparedModelsHaveAllTheMemoryThatTheyNeed) {
  int64_t models = 0, refused = 0;
  for_each_seed([&](uint64_t seed) {
    if (seed % 2 == 1) return;
    const RandomCase c = random_case(seed);
    const Verdict verdict = judge(c, prepared(c.model, {.threads = seed % 8 == 0 ? 2 : 0}, seed % 3 == 0 ? 5 : 0));
    const bool is_refused = verdict.error.find("cannot be prepared, as") != std::string::npos ||
                            verdict.error.find("give samples") != std::string::npos;
    expect_right(verdict.fault + (is_refused ? "" : verdict.error), seed, "prepared", c);
    ++models, refused += is_refused ? 1 : 0;
  });
  EXPECT_LE(refused, models / 20 + 1) << "of " << models;
}

TEST(Differential, ReferenceAgreesWithOnnxRuntime) {
  int64_t models = 0, refused = 0;
  for_each_seed([&](uint64_t seed) {
    if (!is_tame(seed)) return;
    const RandomCase c = random_case(seed);
    Subject ort = compiled(c.model, {.backend = Backend::ort, .threads = 1, .ort = {.optimize = false}});
    ort.rules = {.allows_winograd = false, .slack = 1e-5};
    const Verdict verdict = judge(c, ort);
    expect_right(verdict.fault, seed, "ONNX Runtime", c);
    ++models;
    refused += verdict.elements == 0 && !verdict.error.empty() ? 1 : 0;
  });
  EXPECT_LE(refused, models / 20 + 1) << "ONNX Runtime refuses too many of the models to check the reference";
}

}  // namespace
}  // namespace clew::oracle
