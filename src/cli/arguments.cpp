// The arguments of `clew`, and its exit status: 1 if the job failed, 2 if the arguments make no sense.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <iostream>
#include <new>

#include "clew/command_line.h"
#include "clew/error.h"
#include "clew/model_derivatives.h"
#include "commands.h"
#include "types/printable.h"

namespace clew::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "clew " CLEW_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer("`clew SUBCOMMAND --help` describes one subcommand.");
    app_.failure_message([](const CLI::App*, const CLI::Error& error) {
      return std::string("clew: ") + error.what() + "\nRun with --help for more information.\n";
    });
    add_run();
    add_test();
    add_bench();
    add_show();
    add_explain();
    add_lift();
    add_quantize();
    add_grad();
    add_compile();
  }

  int execute(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      return 2;
    }
    return passed_ ? 0 : 1;
  }

 private:
  CLI::App& add_command(const std::string& name, const std::string& description, const std::string& example) {
    return *app_.add_subcommand(name, description)->footer("Example: clew " + name + ' ' + example);
  }

  static void add_model(CLI::App& command, std::filesystem::path& model) {
    command.add_option("MODEL", model, "An ONNX model, binary or text")->required()->type_name("");
  }

  void add_native_options(CLI::App& command) {
    command.add_option("--threads", options_.threads, "The most threads that a call uses (default: one a core)")
        ->check(CLI::Range(1, 4096).description(""))
        ->type_name("N");
    command.add_flag_callback(
        "--no-fallback", [this] { options_.fallback = false; }, "Fail rather than hand an operator to ONNX Runtime");
    add_arithmetic(command, options_.precision, options_.winograd);
    add_device(command, options_.device);
  }

  static void add_device(CLI::App& command, Device& device) {
    const auto choose = [&device](const std::string& name) { device = parse_device(name); };
    command.add_option_function<std::string>("--device", choose, "Where native kernels run (default: cpu)")
        ->check(CLI::IsMember({"cpu", "cuda", "opencl"}).description(""))
        ->type_name("cpu|cuda|opencl");
  }

  static void add_arithmetic(CLI::App& command, Precision& precision, bool& winograd) {
    const auto choose = [&precision](const std::string& name) {
      precision = name == "fast" ? Precision::fast : Precision::exact;
    };
    command.add_option_function<std::string>("--precision", choose, "fast trades accuracy for speed (default: exact)")
        ->check(CLI::IsMember({"exact", "fast"}).description(""))
        ->type_name("exact|fast");
    command.add_flag_callback(
        "--no-winograd", [&winograd] { winograd = false; }, "Convolve by plain sums: slower, but with smaller weights");
  }

  void add_backend_options(CLI::App& command) {
    const auto choose = [this](const std::string& name) {
      options_.backend = name == "ort" ? Backend::ort : Backend::native;
    };
    command.add_option_function<std::string>("--backend", choose, "What runs the model (default: native)")
        ->check(CLI::IsMember({"native", "ort"}).description(""))
        ->type_name("native|ort");
    add_native_options(command);
  }

  static void add_pins(CLI::App& command, std::vector<std::string>& pins) {
    command.add_option("--pin", pins, "Fix a named size of the inputs, as in batch=1")
        ->allow_extra_args(false)
        ->type_name("SIZE=N");
  }

  void add_case_options(CLI::App& command, const std::string& subject, const std::string& description) {
    command.add_option(subject, cases_.subjects, description)->required()->type_name("");
    command.add_flag("--json", cases_.json, "Print the results as one JSON object");
    add_pins(command, cases_.pins);
  }

  void add_run() {
    CLI::App& command = add_command("run", "Run a model on inputs from files", "lenet.onnx images=seven.npy --out .");
    add_model(command, run_.model);
    command.add_option("INPUT", run_.inputs, "Each as NAME=FILE, where FILE is a .npy or .pb file")->type_name("");
    command.add_option("--out", run_.out, "Write each output to DIR/NAME.npy instead of printing it")->type_name("DIR");
    command.add_flag("--stop-at-nan", options_.stop_at_nan, "Fail at the first node that gives a NaN, and name it");
    add_pins(command, run_.pins);
    add_backend_options(command);
    command.callback([this] { run(run_, options_); });
  }

  void add_test() {
    CLI::App& command = add_command("test", "Check models against their expected outputs", "cases --no-fallback");
    add_case_options(command, "DIR", "Test-case folders (model.onnx, test_data_set_*), or folders above them");
    add_backend_options(command);
    command.callback([this] { passed_ = test(cases_, options_); });
  }

  void add_bench() {
    CLI::App& command = add_command("bench", "Time models natively and on ONNX Runtime", "model.onnx --threads 1");
    add_case_options(command, "MODEL|DIR",
                     "Models, with any inputs as NAME=FILE (others are made up); or folders as for `clew test`");
    add_native_options(command);
    command.add_option("--seconds", seconds_, "How long to time each case (default: 1)")
        ->check(CLI::Range(0.001, 3600.0).description(""))
        ->type_name("S");
    command.add_flag("--profile", options_.profile, "Also list the time of each kernel, with the nodes that it covers");
    command.callback([this] { passed_ = bench(cases_, options_, seconds_); });
  }

  void add_show() {
    CLI::App& command = add_command("show", "Print a model's graph, or draw it", "maze.onnx --svg > maze.svg");
    add_model(command, model_);
    auto* dot = command.add_flag_callback("--dot", [this] { view_ = View::dot; }, "In Graphviz's DOT language");
    command.add_flag_callback("--svg", [this] { view_ = View::svg; }, "As a picture")->excludes(dot);
    command.callback([this] { show(model_, view_); });
  }

  void add_explain() {
    CLI::App& command =
        add_command("explain", "Print a model's kernels, what fused, and what falls back and why", "lenet.onnx");
    add_model(command, run_.model);
    command.add_option("INPUT", run_.inputs, "For a model whose code depends on its inputs, each as NAME=FILE")
        ->type_name("");
    add_pins(command, run_.pins);
    add_native_options(command);
    command.add_flag("--passes", shows_passes_, "Print the program after each pass of the compiler instead");
    command.callback([this] { explain(run_, options_, shows_passes_); });
  }

  void add_lift() {
    CLI::App& command = add_command("lift", "Write a model as C++ source, with its weights", "lenet.onnx -o lenet");
    add_model(command, lift_.model);
    command.add_option("-o,--out", lift_.out, "The folder to write to")->required()->type_name("DIR");
    command.add_option("--name", lift_.name, "Of the namespace and the targets (default: the model's file name)")
        ->type_name("NAME");
    command.add_flag("--force", lift_.force, "Replace files that exist");
    command.callback([this] { lift(lift_); });
  }

  void add_quantize() {
    CLI::App& command = add_command("quantize", "Store a model's large weights in 2 to 8 bits, or compute in bytes",
                                    "lenet.onnx --int8 -o small.onnx images=digits.npy");
    add_model(command, quantize_.model);
    auto* samples = command.add_option("INPUT", quantize_.inputs,
                                       "Samples on which to calibrate and to measure the error, each as NAME=FILE");
    samples->type_name("");
    command.add_option("-o,--out", quantize_.out, "The model to write")->required()->type_name("FILE");
    command.add_option("--min-size", quantize_.min_size, "Leave matrices with fewer elements (default: 4096)")
        ->type_name("N");
    auto* int8 = command.add_flag("--int8", quantize_.int8, "Round weights and activations to bytes, as standard QDQ");
    int8->needs(samples);
    command.add_option("--bits", quantize_.bits, "For each weight, 2 to 8 (default: 4)")
        ->type_name("N")
        ->excludes(int8);
    command.add_option("--block", quantize_.block, "Weights that share a scale, a power of two from 16 (default: 32)")
        ->type_name("K")
        ->excludes(int8);
    command
        .add_flag("--zero-points,!--no-zero-points", quantize_.zero_points,
                  "Give each block a zero point as well as a scale (default: yes)")
        ->excludes(int8);
    command
        .add_flag("--round-activations", quantize_.round_activations,
                  "Let products round their other operand to 8 bits")
        ->excludes(int8);
    command.add_flag("--standard", quantize_.standard, "Use standard operators only, never MatMulNBits");
    command.callback([this] { quantize(quantize_); });
  }

  void add_grad() {
    CLI::App& command = add_command("grad", "Write a model that also gives derivatives",
                                    "pendulum.onnx --of energy --wrt angle speed -o slopes.onnx");
    add_model(command, grad_.model);
    command.add_option("--of", grad_.of, "An output, which gets the input adj_OUTPUT (default: the only one)")
        ->allow_extra_args(false)
        ->type_name("OUTPUT");
    command.add_option("--wrt", grad_.wrt, "Inputs or weights, each of which gets the output adj_INPUT")
        ->required()
        ->type_name("INPUT");
    command.add_option("-o,--out", grad_.out, "The model to write")->required()->type_name("FILE");
    command.add_flag("--jacobian", grad_.jacobian, "Give the whole Jacobians instead, as outputs dOUTPUT/dINPUT");
    command.callback([this] {
      (grad_.jacobian ? with_jacobians : with_gradients)(load(grad_.model), grad_.wrt, grad_.of).save(grad_.out);
    });
  }

  void add_compile() {
    CLI::App& command =
        add_command("compile", "Write a model as a C library or as WebAssembly", "lenet.onnx -o out/lenet");
    add_model(command, compile_.model);
    command.add_option("SAMPLE", compile_.samples, "An input that the code depends on, as NAME=FILE")->type_name("");
    command.add_option("-o,--out", compile_.out, "Write NAME.h and libNAME.a, or the target's own files")
        ->required()
        ->type_name("[DIR/]NAME");
    command.add_flag("--shared", compile_.shared, "Write libNAME.so instead");
    add_arithmetic(command, compile_.precision, compile_.winograd);
    add_device(command, compile_.device);
    command
        .add_option("--cpu", compile_.cpus,
                    "LLVM's name, or native; with several, the library picks (default: the target's usual one)")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("CPU");
    command
        .add_option("--target", compile_.target,
                    "Such as aarch64-linux-gnu, x86_64-windows, arm64-apple-macos, wasm32 or thumbv7em-none-eabihf")
        ->type_name("TRIPLE");
    command.add_option("--state", compile_.state, "Keep an output, and feed it to the next call; * matches any text")
        ->allow_extra_args(false)
        ->type_name("OUTPUT=INPUT");
    command.add_option("--max", compile_.limits, "The largest value of a size, so that the memory is known")
        ->allow_extra_args(false)
        ->type_name("SIZE=N");
    add_pins(command, compile_.pins);
    command.callback([this] { compile(compile_); });
  }

  CLI::App app_{"Runs, checks, times, inspects and compiles ONNX models.", "clew"};
  CompileOptions options_;
  RunArguments run_;
  CaseArguments cases_;
  LiftArguments lift_;
  QuantizeArguments quantize_;
  GradArguments grad_;
  CompileArguments compile_;
  std::filesystem::path model_;
  View view_ = View::text;
  double seconds_ = 1;
  bool passed_ = true, shows_passes_ = false;
};

}  // namespace
}  // namespace clew::cli

int clew::run_command_line(int argc, const char* const* argv) {
  try {
    const int status = clew::cli::CommandLine().execute(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout)) throw clew::Error("cannot write to standard output");
    return status;
  } catch (const std::bad_alloc&) {
    std::cerr << "clew: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "clew: " << clew::printable(error.what()) << '\n';
  }
  return 1;
}
