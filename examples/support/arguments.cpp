#include "support/arguments.h"

#include <CLI/CLI.hpp>
#include <iostream>

namespace example {
namespace {

int parse_and_run(CLI::App& app, int argc, char** argv, const std::function<void()>& job) {
  CLI11_PARSE(app, argc, argv);
  try {
    job();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace

int run(int argc, char** argv, const std::string& description, const std::string& default_file,
        const std::function<void(const Arguments&)>& job) {
  Arguments arguments{.file = default_file};
  CLI::App app(description);
  app.add_option("FILE", arguments.file, "The input (default: the example's own)")->type_name("");
  app.add_option("--save", arguments.save, "Save the model as ONNX")->type_name("PATH");
  app.add_flag("--built-in", arguments.built_in, "Make the input part of a model that takes no arguments");
  return parse_and_run(app, argc, argv, [&] { job(arguments); });
}

int run(int argc, char** argv, const std::string& description, const std::vector<Option>& options,
        const std::function<void()>& job) {
  CLI::App app(description);
  for (const auto& [name, help, variable] : options) {
    if (const auto* count = std::get_if<int64_t*>(&variable)) {
      app.add_option(name, **count, help)
          ->check(CLI::Range(0, INT32_MAX).description(""))
          ->type_name("N")
          ->capture_default_str();
    } else if (const auto* real = std::get_if<double*>(&variable)) {
      app.add_option(name, **real, help)
          ->check(CLI::NonNegativeNumber.description(""))
          ->type_name("X")
          ->capture_default_str();
    } else if (const auto* path = std::get_if<std::string*>(&variable)) {
      app.add_option(name, **path, help)->type_name(name.starts_with('-') ? "PATH" : "")->capture_default_str();
    } else if (const auto* device = std::get_if<clew::Device*>(&variable)) {
      const auto choose = [chosen = *device](const std::string& text) { *chosen = clew::parse_device(text); };
      app.add_option_function<std::string>(name, choose, help)
          ->check(CLI::IsMember({"cpu", "cuda", "opencl"}).description(""))
          ->type_name("cpu|cuda|opencl");
    } else {
      app.add_flag(name, *std::get<bool*>(variable), help);
    }
  }
  return parse_and_run(app, argc, argv, job);
}

}  // namespace example
