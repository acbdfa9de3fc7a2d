// What became of each case of `clew test` or `clew bench`.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "timing.h"

namespace clew::cli {

struct Timings {
  Seconds native_call, ort_call, native_load, ort_load;
  double speedup() const { return ort_call / native_call; }
};

struct Result {
  /// A case fails if an output is wrong, and is an error if it cannot be run.
  enum class Status : uint8_t { pass, fail, error };

  std::filesystem::path folder;
  Status status = Status::pass;
  std::string message;
  int fallback_nodes = 0;
  std::optional<Timings> timings;
  std::string profile;

  bool passed() const { return status == Status::pass; }
  /// Fails the case if there is a fault.
  void record(std::optional<std::string> fault);
};

/// Lets `trial` fill in the result. What it throws is this case's error, and the other cases go on.
Result try_case(const std::filesystem::path& folder, const std::function<void(Result&)>& trial);

void print_json(std::span<const Result> results);

}  // namespace clew::cli
