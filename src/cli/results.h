// What became of each case of `clew test` or `clew bench`.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "timing.h"

namespace clew::cli {

struct Timing {
  /// `load` is from the file to ready to run, with any compiling that calls cause.
  Seconds call, load;
};

struct Result {
  /// A case fails if an output is wrong, and is an error if it cannot be run.
  enum class Status : uint8_t { pass, fail, error };

  /// A test-case folder, or a bare model.
  std::filesystem::path path;
  Status status = Status::pass;
  std::string message;
  int fallback_nodes = 0;
  std::optional<Timing> native, ort;
  /// What a bare model was called with.
  std::string inputs;
  std::string profile;

  bool passed() const { return status == Status::pass; }
  /// Fails the case if there is a fault.
  void record(const std::optional<std::string>& fault);
  /// Adds to the message.
  void remark(const std::string& text);
};

/// Lets `trial` fill in the result. What it throws is this case's error, and the other cases go on.
Result try_case(const std::filesystem::path& path, const std::function<void(Result&)>& trial);

void print_json(std::span<const Result> results);

}  // namespace clew::cli
