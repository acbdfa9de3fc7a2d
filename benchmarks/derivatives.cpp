// Times functions and their derivatives on one thread. `make bench-derivatives` checks them, and adds other tools.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "derivatives/task.h"
#include "timing.h"

namespace {

using namespace derivatives;
using cli::Seconds;

constexpr std::string_view usage = R"(usage: derivatives [OPTION...] [NAME...]
A name keeps the tasks that have it in theirs.
  --seconds S  the length of each task's timing
  --eager      also times the derivative as a plain call
  --explain    prints how the function and the derivative run
  --profile    the same, with the time of each kernel
  --save DIR   times nothing, and writes each task's inputs, results and models to a folder in DIR)";

struct Job {
  /// Up to its first dash, it tells the peers what to compute.
  std::string name;
  std::function<Task()> make;
};

std::vector<Job> jobs() {
  static const std::vector<int64_t> narrow = {6, 32, 32, 4}, wide = {32, 256, 256, 32};
  return {
      {"gmm-small", [] { return gaussian_mixture(2, 5, 1000); }},
      {"gmm-large", [] { return gaussian_mixture(64, 100, 1000); }},
      {"ba-small", [] { return bundle_adjustment(49, 7776, 31843); }},
      {"ba-large", [] { return bundle_adjustment(372, 47423, 204472); }},
      {"lstm-small", [] { return lstm(2, 1024); }},
      {"lstm-large", [] { return lstm(6, 1024); }},
      {"ode-small", [] { return ode(1000, 10); }},
      {"ode-large", [] { return ode(10000, 100); }},
      {"jacobian-small", [] { return network_jacobian(narrow); }},
      {"jacobian-large", [] { return network_jacobian(wide); }},
      {"hessian-small", [] { return network_hessian(narrow); }},
      {"hessian-large", [] { return network_hessian(wide); }},
      {"lenet", [] { return lenet_step(64); }},
  };
}

struct Request {
  std::vector<std::string> names;
  Seconds budget{0.2};
  bool eager = false, explain = false, profile = false;
  std::filesystem::path folder;

  bool wants(const Job& job) const {
    return names.empty() || std::ranges::any_of(names, [&](auto& name) { return job.name.find(name) != name.npos; });
  }
};

Request parse(std::span<char*> words) {
  Request request;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i];
    const bool has_next = i + 1 < words.size();
    if (word == "--eager") {
      request.eager = true;
    } else if (word == "--explain" || word == "--profile") {
      request.explain = true;
      request.profile |= word == "--profile";
    } else if (word == "--seconds" && has_next) {
      request.budget = Seconds(std::stod(words[++i]));
    } else if (word == "--save" && has_next) {
      request.folder = words[++i];
    } else if (word.starts_with('-')) {
      throw std::runtime_error(fmt::format("cannot read {}\n{}", word, usage));
    } else {
      request.names.push_back(word);
    }
  }
  return request;
}

/// A compiled model with its inputs. Each call writes over the last one's results.
struct Call {
  Executable executable;
  std::vector<Datum> inputs, outputs;

  Call(const Model& model, const Task& task, const CompileOptions& options)
      : executable(model, options), outputs(executable.outputs().size()) {
    for (const Value& argument : task.arguments) inputs.push_back(argument.datum());
  }
  void operator()(int64_t calls) {
    while (calls-- > 0) executable.run(inputs, outputs);
  }
};

void save_all(const std::filesystem::path& folder, const auto& tensors) {
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  int number = 0;
  for (const auto& tensor : tensors) {
    const std::string path = folder / fmt::format("{:02}.npy", number++);
    const Value& value = Value(tensor);
    switch (value.type().dtype()) {
      case dtype_of<float>: save_npy(path, Tensor<float>(value)); break;
      case dtype_of<double>: save_npy(path, Doubles(value)); break;
      default: save_npy(path, Tensor<int64_t>(value));
    }
  }
}

void save(const Task& task, const std::filesystem::path& folder, const CompileOptions& options) {
  save_all(folder / "arguments", task.arguments);
  save_all(folder / "constants", task.constants);
  for (const auto& [name, model] : {std::pair("function", task.function()), {"derivative", task.derivative()}}) {
    model.save(folder / fmt::format("{}.onnx", name));
    save_all(folder / name, compile(model, options).call(task.arguments));
  }
  save_all(folder / "eager", task.eager_derivative());
}

void measure(const Job& job, const Task& task, const Request& request, const CompileOptions& options) {
  Call function(task.function(), task, options);
  function(1);
  const auto start = std::chrono::steady_clock::now();
  Call derivative(task.derivative(), task, options);
  const Seconds compiling = std::chrono::steady_clock::now() - start;
  derivative(1);
  std::vector<cli::Rival> rivals = {std::ref(function), std::ref(derivative)};
  if (request.eager) {
    rivals.emplace_back([&](int64_t calls) {
      while (calls-- > 0) task.eager_derivative();
    });
    rivals.back()(1);
  }
  const std::vector<Seconds> times = cli::race(rivals, request.budget);
  const auto microseconds = [](Seconds time) { return fmt::format("{:.3f}", time.count() * 1e6); };
  fmt::println("{:16}{:>14}{:>16}{:8.2f}{:>14}{:14.0f}", job.name, microseconds(times[0]), microseconds(times[1]),
               times[1] / times[0], request.eager ? microseconds(times[2]) : "-", compiling.count() * 1e3);
  if (request.explain) {
    fmt::println("\nThe function of {}\n{}\nThe derivative of {}\n{}", job.name, function.executable.explain(),
                 job.name, derivative.executable.explain());
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const Request request = parse({argv + 1, argv + argc});
  // So that compiling is timed, and not the cache.
  if (request.folder.empty()) setenv("CLEW_CACHE_DIR", "", 1);
  const UseBackend on_one_thread(CompileOptions{.threads = 1, .fallback = false});
  const CompileOptions options{.threads = 1, .fallback = false, .profile = request.profile};
  if (std::ranges::none_of(jobs(), [&](const Job& job) { return request.wants(job); }))
    throw std::runtime_error("no task has such a name");
  if (request.folder.empty()) {
    fmt::println("{:16}{:>14}{:>16}{:>8}{:>14}{:>14}", "Task", "Function, µs", "Derivative, µs", "Ratio", "Eager, µs",
                 "Compile, ms");
  }
  int status = 0;
  for (const Job& job : jobs()) {
    if (!request.wants(job)) continue;
    try {
      if (request.folder.empty()) {
        measure(job, job.make(), request, options);
      } else {
        save(job.make(), request.folder / job.name, options);
        fmt::println("{}", job.name);
      }
    } catch (const Error& error) {
      fmt::println(stderr, "{}: {}", job.name, error.what());
      status = 1;
    }
    std::fflush(stdout);
  }
  return status;
} catch (const std::exception& error) {
  fmt::println(stderr, "error: {}", error.what());
  return 1;
}
