// Measures the error of the native float functions at every float. Arguments, such as Exp, pick some of them.
#include <future>
#include <thread>

#include "support/ulps.h"

namespace {

using namespace clew::test;

WorstCase sweep_all(const UlpMeter& meter) {
  constexpr uint32_t kBlock = 1 << 16;
  std::atomic<uint32_t> next = 0;
  std::vector<std::future<WorstCase>> parts(std::max(std::thread::hardware_concurrency(), 1U));
  for (auto& part : parts) {
    part = std::async(std::launch::async, [&] {
      WorstCase worst;
      for (uint32_t block = next++; block < kBlock; block = next++)
        worst = std::max(worst, meter.sweep(block * kBlock, 1, kBlock));
      return worst;
    });
  }
  WorstCase worst;
  for (auto& part : parts) worst = std::max(worst, part.get());
  return worst;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> chosen(argv + 1, argv + argc);
  bool holds = true;
  for (const MathsFunction& function : kMathsFunctions) {
    if (!chosen.empty() && std::ranges::count(chosen, function.op) == 0) continue;
    const WorstCase worst = sweep_all(UlpMeter(function));
    fmt::println("{:5} at most {:.2f} ULP, at x = {}", function.op, worst.ulps, worst.x);
    holds = holds && worst.ulps <= function.most_ulps;
  }
  return holds ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
