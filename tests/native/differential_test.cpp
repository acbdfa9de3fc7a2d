// Random models must give the same results compiled whole, run eagerly node by node, and on ONNX Runtime with its
// rewrites off. CLEW_TEST_SEEDS=FIRST-END runs other seeds than the usual ones.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <unordered_map>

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

/// Runs each node alone, as eager calls do: nothing is fused, and no size is known in advance.
std::vector<Datum> run_unfused(const RandomCase& c) {
  const ir::Graph& graph = *c.model.graph;
  std::unordered_map<const ir::Value*, Datum> known;
  for (size_t i = 0; i < graph.inputs.size(); ++i) known[graph.inputs[i]] = c.inputs[i];
  const auto data_of = [&](const std::vector<ir::Value*>& values) {
    std::vector<Datum> data;
    for (const ir::Value* value : values) data.push_back(value->constant ? value->constant : known.at(value));
    return data;
  };
  const CompileOptions options{.threads = 2, .fallback = false};
  for (const auto& node : graph.nodes) {
    std::vector<Datum> inputs = data_of(node->inputs), outputs(node->outputs.size());
    if (node->regions.empty()) {
      engine::run_operator({node->domain, node->op, node->attributes, inputs}, outputs, options);
    } else {
      std::ranges::copy(data_of(ir::captures(*node)), std::back_inserter(inputs));
      std::vector<Type> types(inputs.size());
      std::ranges::transform(inputs, types.begin(), &Datum::type);
      engine::compile(ir::isolate(*node, types), options)->run(inputs, outputs);
    }
    for (size_t i = 0; i < outputs.size(); ++i) known[node->outputs[i]] = outputs[i];
  }
  return data_of(graph.outputs);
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
    std::vector<Datum> wanted;
    try {
      wanted = run(c, {.backend = Backend::ort, .threads = 1, .ort = {.optimize = false}});
    } catch (const Error&) {
      ++refused;
      continue;
    }
    for (const bool is_fused : {true, false}) {
      std::vector<Datum> got;
      EXPECT_NO_THROW(got = is_fused ? run(c, {.threads = 2, .fallback = false}) : run_unfused(c));
      for (size_t i = 0; i < got.size(); ++i) {
        EXPECT_TRUE(agree(got[i].array(), wanted[i].array())) << (is_fused ? "fused" : "unfused") << " output " << i;
      }
    }
  }
  EXPECT_LE(refused, (end - first) / 20) << "ONNX Runtime refuses too many of the models to be an oracle";
}

}  // namespace
}  // namespace clew::test
