#include "native/codegen/processors.h"

#include <llvm/MC/MCSubtargetInfo.h>

#include <algorithm>

#include "native/codegen/compiler.h"
#include "native/codegen/target_machine.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// For a platform whose libraries check nothing.
Processor only_processor(const Platform& platform, const std::vector<std::string>& names) {
  const std::string name = names.empty() ? std::string(platform.usual_cpu) : names[0];
  if (names.size() > 1 || name.empty() || (name != platform.usual_cpu && name != platform.other_cpu)) {
    fail("a library for {} is for one processor, which is {}{}{}", platform.name, platform.usual_cpu,
         platform.other_cpu.empty() ? "" : " or ", platform.other_cpu);
  }
  return {name, describe_machine(llvm::Triple::normalize(platform.triple), name, std::string(platform.given_features))};
}

Processor processor_named(const Platform& platform, const std::string& name) {
  const llvm::Triple triple(llvm::Triple::normalize(platform.triple));
  const Machine named = name == "native" ? host_machine() : Machine{triple.str(), name};
  if (llvm::Triple(named.triple).getArch() != triple.getArch())
    fail("the processor cannot be \"native\" when compiling for {}", triple.getArchName().str());
  const auto machine = target_machine_for(named);
  const auto has = [&](const std::string& feature) { return machine->getMCSubtargetInfo()->checkFeatures(feature); };
  if (triple.isX86() && named.cpu != "generic" && !has("+64bit")) fail("\"{}\" is not a 64-bit processor", name);

  Processor processor{.name = named.cpu};
  std::string features;
  for (const clew_feature& feature : platform.features) {
    if (!has(std::string("+") + feature.name)) continue;
    processor.features.push_back(feature);
    features += fmt::format("{}+{}", features.empty() ? "" : ",", feature.name);
  }
  processor.target = describe_machine(triple.str(), std::string(platform.least_cpu), features);
  return processor;
}

}  // namespace

std::vector<Processor> processors_for(const Platform& platform, std::vector<std::string> names) {
  if (platform.features.empty()) return {only_processor(platform, names)};
  if (names.empty()) names.emplace_back(platform.usual_cpu);
  std::vector<Processor> processors;
  for (const std::string& name : names) {
    Processor processor = processor_named(platform, name);
    const auto is_alike = [&](const Processor& other) { return other.target.features == processor.target.features; };
    if (std::ranges::none_of(processors, is_alike)) processors.push_back(std::move(processor));
  }
  std::ranges::stable_sort(processors, std::greater(), [](const Processor& each) { return each.features.size(); });
  return processors;
}

}  // namespace clew::native
