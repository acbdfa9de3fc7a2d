// The command line that the examples share.
#pragma once

#include <functional>
#include <string>

namespace example {

struct Arguments {
  /// The input.
  std::string file;
  /// Where to save the model; empty for nowhere.
  std::string save;
  /// Whether the input becomes part of the model, which then takes no arguments.
  bool built_in = false;
};

/// Parses the arguments, calls `job` and reports what it throws. Returns the exit status.
int run(int argc, char** argv, const std::string& description, const std::string& default_file,
        const std::function<void(const Arguments&)>& job);

}  // namespace example
