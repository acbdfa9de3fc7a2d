// Random models on a GPU, judged as those on the CPU are.
#include "engine/engine.h"
#include "ir/printer.h"
#include "oracle/judge.h"
#include "oracle/seeds.h"
#include "support/device.h"

namespace clew::oracle {
namespace {

using GpuRandomModels = test::GpuTest;

TEST_F(GpuRandomModels, KeepTheRules) {
  int models = 0, whole = 0;
  for_each_seed([&](uint64_t seed) {
    const RandomCase c = random_case(seed);
    std::shared_ptr<const ir::Runnable> code;
    Subject subject = compiled(c.model, on_gpu());
    subject.run = [&](const std::vector<Datum>& inputs) {
      if (!code) code = engine::compile(c.model, on_gpu());
      std::vector<Datum> outputs(c.model.graph->outputs.size());
      return code->run(inputs, outputs), outputs;
    };
    const Verdict verdict = judge(c, subject);
    EXPECT_EQ(verdict.fault + verdict.error, "") << "seed " << seed << "\n" << ir::print(c.model);
    ++models, whole += code && code->explain().find("\n0 steps on the CPU") != std::string::npos ? 1 : 0;
  });
  std::cout << whole << " of " << models << " models had every kernel on the device.\n";
  EXPECT_GE(whole, models * 9 / 10);
}

TEST_F(GpuRandomModels, KeepTheRulesUnderAnyLegalSchedule) {
  for_each_seed([&](uint64_t seed) {
    const RandomCase c = random_case(seed);
    const Verdict verdict = judge(c, scheduled_at_random(c.model, on_gpu(), seed));
    EXPECT_EQ(verdict.fault + verdict.error, "") << "seed " << seed << "\n" << ir::print(c.model);
  });
}

}  // namespace
}  // namespace clew::oracle
