#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <map>

#include "cases.h"
#include "clew/executable.h"
#include "commands.h"
#include "native/runtime/pool.h"
#include "ort/ort.h"
#include "print.h"
#include "results.h"

namespace clew::cli {
namespace {

namespace fs = std::filesystem;

/// Both back ends are called through this one loop, and both get their last outputs back to write into.
template <class Runnable>
Rival calls_of(const Runnable& runnable, const DataSet& data_set, std::vector<Datum>& outputs) {
  outputs.resize(data_set.expected.size());
  return [&](int64_t calls) {
    for (int64_t i = 0; i < calls; ++i) runnable.run(data_set.inputs, outputs);
  };
}

/// Reading the clock slows small kernels, so the profile comes from a compilation of its own.
std::string profile(const Model& model, const DataSet& data_set, const CompileOptions& options, Seconds budget) {
  const auto timed = compile(model, options);
  std::vector<Datum> outputs;
  race(std::array{calls_of(timed, data_set, outputs)}, budget);
  return timed.explain();
}

void bench_case(Result& result, const CompileOptions& wanted, Seconds budget) {
  CompileOptions options = wanted;
  options.profile = false;
  const fs::path file = model_file(result.folder);
  std::optional<Model> model;
  std::optional<Executable> native;
  std::shared_ptr<const ir::Runnable> peer;
  const Seconds native_load = time_of([&] {
    model = load(file);
    native = compile(*model, options);
  });
  const Expectations expectations(result.folder, model->ir());
  result.record(expectations.check(*native));
  result.fallback_nodes = native->fallback_nodes();
  if (!result.passed()) return;

  const Seconds ort_load = time_of([&] { peer = ort::open(file, model->ir(), options); });
  if (const auto fault = expectations.check(*peer)) result.message = "ONNX Runtime is wrong in " + *fault;

  const DataSet& data_set = expectations.first_data_set();
  std::vector<Datum> native_outputs, peer_outputs;
  const auto medians =
      race(std::array{calls_of(*native, data_set, native_outputs), calls_of(*peer, data_set, peer_outputs)}, budget);
  // A repeated call reuses memory that the first did not, and must be right too.
  result.record(expectations.check(data_set, native_outputs));
  if (result.passed()) result.timings = Timings{medians[0], medians[1], native_load, ort_load};
  if (wanted.profile) result.profile = profile(*model, data_set, wanted, budget / 2);
}

/// Three significant digits, but never an exponent.
std::string rounded(double value) { return fmt::format("{:.{}f}", value, value < 10 ? 2 : value < 100 ? 1 : 0); }

std::string text_of(Seconds time) {
  const double seconds = time.count();
  if (seconds < 1e-6) return rounded(seconds * 1e9) + " ns";
  if (seconds < 1e-3) return rounded(seconds * 1e6) + " µs";
  return seconds < 1 ? rounded(seconds * 1e3) + " ms" : rounded(seconds) + " s";
}

/// Prints each row as soon as it is measured.
class Table {
 public:
  Table(std::span<const fs::path> folders, int threads) {
    for (const fs::path& folder : folders) width_ = std::max(width_, folder.string().size());
    fmt::println("Median time of a call on {} thread{}, against ONNX Runtime {}\n", threads, threads == 1 ? "" : "s",
                 ort::version());
    print_row("case", {"native", "ORT", "ratio", "compile", "ORT load"}, "");
  }

  void add(const Result& result) {
    if (!result.timings) return print_row(result.folder.string(), {"-", "-", "-", "-", "-"}, result.message);
    const Timings& timings = *result.timings;
    const std::string fallback = result.fallback_nodes ? fmt::format("{} nodes on ORT ", result.fallback_nodes) : "";
    print_row(result.folder.string(),
              {text_of(timings.native_call), text_of(timings.ort_call), rounded(timings.speedup()) + "×",
               text_of(timings.native_load), text_of(timings.ort_load)},
              fallback + result.message);
    if (!result.profile.empty()) fmt::println("\n{}", result.profile);
    speedups_[result.folder.parent_path()].push_back(timings.speedup());
  }

  void print_means() const {
    for (const auto& [folder, speedups] : speedups_) {
      if (speedups.size() < 2) continue;
      double sum = 0;
      for (const double speedup : speedups) sum += std::log(speedup);
      print_row((folder / "*").string(), {"", "", rounded(std::exp(sum / speedups.size())) + "×", "", ""},
                fmt::format("geometric mean of {}", speedups.size()));
    }
  }

 private:
  void print_row(const std::string& name, const std::array<std::string, 5>& cells, const std::string& note) const {
    fmt::print("{:<{}}", printable(name), width_);
    for (const std::string& cell : cells) fmt::print("{:>10}", cell);
    print_line("{}{}", note.empty() ? "" : "  ", note);
    std::fflush(stdout);
  }

  size_t width_ = 4;
  std::map<fs::path, std::vector<double>> speedups_;
};

}  // namespace

bool bench(const CaseArguments& arguments, CompileOptions options, double seconds_per_case) {
  // Left to themselves, the two might count cores differently.
  if (options.threads == 0) options.threads = native::available_cores();
  const auto folders = find_cases(arguments.folders);
  std::optional<Table> table;
  if (!arguments.json) table.emplace(folders, options.threads);
  std::vector<Result> results;
  for (const fs::path& folder : folders) {
    results.push_back(
        try_case(folder, [&](Result& result) { bench_case(result, options, Seconds(seconds_per_case)); }));
    if (table) table->add(results.back());
  }
  if (table) {
    table->print_means();
  } else {
    print_json(results);
  }
  return std::ranges::all_of(results, &Result::passed);
}

}  // namespace clew::cli
