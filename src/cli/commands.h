// What the subcommands of `clew` do. Each throws `Error` if it cannot do its job.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "clew/options.h"

namespace clew::cli {

struct RunArguments {
  std::filesystem::path model;
  /// Each is NAME=FILE.
  std::vector<std::string> inputs;
  /// Each is SIZE=N.
  std::vector<std::string> pins;
  /// Empty to print the outputs.
  std::filesystem::path out;
};
void run(const RunArguments& arguments, const CompileOptions& options);

struct CaseArguments {
  /// Folders of test cases. For `bench`, also bare models and their inputs as NAME=FILE.
  std::vector<std::string> subjects;
  std::vector<std::string> pins;
  bool json = false;
};
/// Both give whether every case passed.
bool test(const CaseArguments& arguments, const CompileOptions& options);
bool bench(const CaseArguments& arguments, CompileOptions options, double seconds_per_case);

enum class View : uint8_t { text, dot, svg };
void show(const std::filesystem::path& model, View view);
/// Runs the model once if there are inputs.
void explain(const RunArguments& arguments, const CompileOptions& options, bool shows_passes);

struct LiftArguments {
  std::filesystem::path model, out;
  /// Empty for that of the model's file.
  std::string name;
  bool force = false;
};
void lift(const LiftArguments& arguments);

struct CompileArguments {
  std::filesystem::path model, out;
  /// As NAME=FILE, as SIZE=N twice, and as OUTPUT=INPUT.
  std::vector<std::string> samples, pins, limits, state;
  std::string target;
  std::vector<std::string> cpus;
  bool shared = false, winograd = true;
  Precision precision = Precision::exact;
  Device device = Device::cpu;
};
void compile(const CompileArguments& arguments);

struct GradArguments {
  std::filesystem::path model, out;
  /// Outputs, which may be left out if there is one; and inputs or weights.
  std::vector<std::string> of, wrt;
  bool jacobian = false;
};

struct QuantizeArguments {
  std::filesystem::path model, out;
  /// Samples on which to calibrate and to measure the error, each as NAME=FILE.
  std::vector<std::string> inputs;
  int bits = 4;
  int64_t block = 32, min_size = 4096;
  bool int8 = false, zero_points = true, round_activations = false, standard = false;
};
void quantize(const QuantizeArguments& arguments);

}  // namespace clew::cli
