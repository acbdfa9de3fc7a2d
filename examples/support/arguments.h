// The command line that the examples share.
#pragma once

#include <clew/options.h>

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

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

/// A count or a real that is not negative, a path, a flag or a device. The variable holds the default.
struct Option {
  std::string name, help;
  std::variant<int64_t*, double*, std::string*, bool*, clew::Device*> variable;
};

/// The same for an example that reads no file and has options of its own.
int run(int argc, char** argv, const std::string& description, const std::vector<Option>& options,
        const std::function<void()>& job);

}  // namespace example
