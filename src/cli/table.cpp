#include "table.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "ort/ort.h"
#include "print.h"

namespace clew::cli {
namespace {

/// Three significant digits, but never an exponent.
std::string rounded(double value) { return fmt::format("{:.{}f}", value, value < 10 ? 2 : value < 100 ? 1 : 0); }

std::string text_of(Seconds time) {
  const double seconds = time.count();
  if (seconds < 1e-6) return rounded(seconds * 1e9) + " ns";
  if (seconds < 1e-3) return rounded(seconds * 1e6) + " µs";
  return seconds < 1 ? rounded(seconds * 1e3) + " ms" : rounded(seconds) + " s";
}

}  // namespace

Table::Table(std::span<const std::filesystem::path> cases, int threads) {
  for (const std::filesystem::path& path : cases) width_ = std::max(width_, path.string().size());
  fmt::println("Median time of a call on {} thread{}, against ONNX Runtime {}\n", threads, threads == 1 ? "" : "s",
               ort::version());
  print_row("case", {"native", "ORT", "ratio", "compile", "ORT load"}, "");
}

void Table::add(const Result& result) {
  const auto cell = [](const std::optional<Timing>& timing, Seconds Timing::* part) {
    return timing ? text_of(*timing.*part) : "-";
  };
  std::string ratio = "-";
  if (result.native && result.ort) {
    const double speedup = result.ort->call / result.native->call;
    speedups_[result.path.parent_path()].push_back(speedup);
    ratio = rounded(speedup) + "×";
  }
  const std::string fallback = result.fallback_nodes ? fmt::format("{} nodes on ORT ", result.fallback_nodes) : "";
  print_row(result.path.string(),
            {cell(result.native, &Timing::call), cell(result.ort, &Timing::call), ratio,
             cell(result.native, &Timing::load), cell(result.ort, &Timing::load)},
            fallback + result.message);
  if (!result.inputs.empty()) print_line("  on {}", result.inputs);
  if (!result.profile.empty()) fmt::println("\n{}", result.profile);
}

void Table::print_means() const {
  for (const auto& [folder, speedups] : speedups_) {
    if (speedups.size() < 2) continue;
    double sum = 0;
    for (const double speedup : speedups) sum += std::log(speedup);
    print_row((folder / "*").string(), {"", "", rounded(std::exp(sum / speedups.size())) + "×", "", ""},
              fmt::format("geometric mean of {}", speedups.size()));
  }
}

void Table::print_row(const std::string& name, const std::array<std::string, 5>& cells, const std::string& note) const {
  fmt::print("{:<{}}", printable(name), width_);
  for (const std::string& cell : cells) fmt::print("{:>10}", cell);
  print_line("{}{}", note.empty() ? "" : "  ", note);
  std::fflush(stdout);
}

}  // namespace clew::cli
