#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "cases.h"
#include "commands.h"
#include "engine/engine.h"
#include "print.h"
#include "results.h"

namespace clew::cli {
namespace {

void test_case(Result& result, const CompileOptions& options) {
  const ir::Model model = engine::load(model_file(result.folder));
  const Expectations expectations(result.folder, model);
  const auto runnable = engine::compile(model, options);
  result.record(expectations.check(*runnable));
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
  for (const auto& folder : find_cases(arguments.folders)) {
    const Result& result = results.emplace_back(try_case(folder, [&](Result& r) { test_case(r, options); }));
    if (arguments.json || result.passed()) continue;
    print_line("{} {}: {}", result.status == Result::Status::fail ? "FAIL " : "ERROR", folder.string(), result.message);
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
