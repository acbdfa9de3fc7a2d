#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "cases.h"
#include "commands.h"
#include "engine/engine.h"
#include "pins.h"
#include "print.h"
#include "progress.h"
#include "results.h"

namespace clew::cli {
namespace {

void test_case(Result& result, const NamedSizes& pins, const CompileOptions& options) {
  Progress progress(result.path.string());
  progress.begin("compiling");
  const Model model = load_pinned(model_file(result.path), pins);
  const Expectations expectations(result.path, model.ir(), !pins.empty());
  const auto runnable = engine::compile(model.ir(), options);
  progress.begin("running");
  result.record(expectations.check(*runnable));
  result.remark(expectations.remark());
  result.fallback_nodes = runnable->fallback_nodes();
}

void print_summary(std::span<const Result> results) {
  const auto count = [&](Result::Status status) { return std::ranges::count(results, status, &Result::status); };
  const auto helped = std::ranges::count_if(results, [](const Result& r) { return r.passed() && r.fallback_nodes; });
  fmt::println("{} passed{}, {} failed, {} could not run", count(Result::Status::pass),
               helped ? fmt::format(" ({} with nodes on ONNX Runtime)", helped) : "", count(Result::Status::fail),
               count(Result::Status::error));
}

}  // namespace

bool test(const CaseArguments& arguments, const CompileOptions& options) {
  std::vector<Result> results;
  const NamedSizes pins = parse_pins(arguments.pins);
  const std::vector<std::filesystem::path> roots(arguments.subjects.begin(), arguments.subjects.end());
  for (const auto& folder : find_cases(roots)) {
    const Result& result = results.emplace_back(try_case(folder, [&](Result& r) { test_case(r, pins, options); }));
    if (arguments.json || (result.passed() && result.message.empty())) continue;
    constexpr std::array labels{"PASS ", "FAIL ", "ERROR"};
    print_line("{} {}: {}", labels.at(static_cast<size_t>(result.status)), folder.string(), result.message);
    std::fflush(stdout);
  }
  if (arguments.json) {
    print_json(results);
  } else {
    print_summary(results);
  }
  return std::ranges::all_of(results, &Result::passed);
}

}  // namespace clew::cli
