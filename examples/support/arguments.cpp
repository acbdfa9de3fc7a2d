#include "support/arguments.h"

#include <CLI/CLI.hpp>
#include <iostream>

namespace example {

int run(int argc, char** argv, const std::string& description, const std::string& default_file,
        const std::function<void(const Arguments&)>& job) {
  Arguments arguments{.file = default_file};
  CLI::App app(description);
  app.add_option("FILE", arguments.file, "The input (default: the example's own)")->type_name("");
  app.add_option("--save", arguments.save, "Save the model as ONNX")->type_name("PATH");
  app.add_flag("--built-in", arguments.built_in, "Make the input part of a model that takes no arguments");
  CLI11_PARSE(app, argc, argv);
  try {
    job(arguments);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace example
