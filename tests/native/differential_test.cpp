// Random models must give the same results natively as on ONNX Runtime with its rewrites off.
// CLEW_TEST_SEEDS=FIRST-END runs other seeds than the usual ones.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "clew/error.h"
#include "engine/engine.h"
#include "ir/printer.h"
#include "support/random_graph.h"

namespace clew::test {
namespace {

std::vector<Datum> run(const RandomCase& c, const CompileOptions& options) {
  std::vector<Datum> outputs(c.model.graph->outputs.size());
  engine::compile(c.model, options)->run(c.inputs, outputs);
  return outputs;
}

testing::AssertionResult agree(const Array& got, const Array& wanted) {
  if (got.type() != wanted.type())
    return testing::AssertionFailure() << got.type().str() << " for " << wanted.type().str();
  double scale = 1;
  for (const float x : wanted.as<float>()) scale = std::max<double>(scale, std::abs(x));
  for (int64_t i = 0; i < got.size(); ++i) {
    if (std::abs(got.real_at(i) - wanted.real_at(i)) <= 1e-3 * scale) continue;
    return testing::AssertionFailure() << "element " << i << " is " << got.real_at(i) << " for " << wanted.real_at(i);
  }
  return testing::AssertionSuccess();
}

TEST(Differential, RandomModelsAgreeWithOnnxRuntime) {
  const std::string seeds = std::getenv("CLEW_TEST_SEEDS") ? std::getenv("CLEW_TEST_SEEDS") : "0-300";
  const uint64_t first = std::stoull(seeds), end = std::stoull(seeds.substr(seeds.find('-') + 1));
  uint64_t refused = 0;
  for (uint64_t seed = first; seed < end; ++seed) {
    const RandomCase c = random_case(seed);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + ir::print(c.model));
    std::vector<Datum> wanted, got;
    try {
      wanted = run(c, {.backend = Backend::ort, .threads = 1, .ort = {.optimize = false}});
    } catch (const Error&) {
      ++refused;
      continue;
    }
    EXPECT_NO_THROW(got = run(c, {.threads = 2, .fallback = false}));
    for (size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(agree(got[i].array(), wanted[i].array())) << "output " << i;
  }
  EXPECT_LE(refused, (end - first) / 20) << "ONNX Runtime refuses too many of the models to be an oracle";
}

}  // namespace
}  // namespace clew::test
