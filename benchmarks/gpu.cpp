// Times jobs on a GPU, with their data in its memory, as a Markdown table. Usage: gpu cuda|opencl [FOLDER]
// With a folder, it also leaves there each batched loop's inputs, result and time, for gpu_peers.py.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <random>

#include "batches/jobs.h"
#include "clew/clew.h"
#include "clew/transforms.h"
#include "native/runtime/gpu/process.h"

namespace {

using namespace clew;
using Reals = Tensor<float>;

constexpr int64_t kRows = 1 << 14, kWidth = 4096, kPixels = 1 << 22, kRollouts = 1 << 16, kFilters = 100'000;
constexpr int64_t kMeasurements = 100;

Reals uniform(const Shape& shape, float low, float high) {
  Reals x = Reals::zeros(shape);
  std::mt19937 bits(x.size());
  std::ranges::generate(x.mutable_values(), [&] { return std::uniform_real_distribution(low, high)(bits); });
  return x;
}

/// The median of as many calls as fit in a second, after one that is not counted.
double seconds_of(const std::function<void()>& call) {
  using Clock = std::chrono::steady_clock;
  call();
  std::vector<double> times;
  for (const auto end = Clock::now() + std::chrono::seconds(1); times.size() < 3 || Clock::now() < end;) {
    const auto start = Clock::now();
    call();
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

struct Timing {
  double seconds, bytes;
  Reals result;
};

/// Checks the result against the CPU's.
Timing time_on(Device device, const auto& function, const auto&... arguments) {
  const auto model = trace(function, arguments...);
  const Executable code = compile(model, {.fallback = false, .device = device});
  std::vector<Datum> inputs{copy_to_device(arguments.array(), device)...}, outputs{DeviceArray()};
  const double seconds = seconds_of([&] { code.run(inputs, outputs); });
  const Reals result{Value(copy_to_host(*outputs[0].device_array()))}, expected = compile(model)(arguments...);
  if (!(op::ReduceMean(op::Abs(result - expected)).item() <= 1e-4 * op::ReduceMean(op::Abs(expected)).item()))
    throw Error("a result differs from the CPU's");
  return {seconds, static_cast<double>((arguments.array().bytes() + ... + result.array().bytes())), result};
}

/// Bytes read and written in a second.
double copy_bandwidth(Device device) {
  const std::array shape{kRows, kWidth};
  const DeviceArray from = native::allocate_on(device, DType::float32, shape),
                    to = native::allocate_on(device, DType::float32, shape);
  clew_driver* driver = &native::driver_for(device);
  constexpr int64_t bytes = kRows * kWidth * 4;
  void* queue = nullptr;
  int error = driver->open_queue(driver, &queue, false);
  const double seconds = seconds_of([&] {
    if (error == 0) error = driver->copy(driver, queue, to.data, from.data, bytes);
    if (error == 0) error = driver->finish(driver, queue, nullptr, nullptr);
  });
  if (error != 0) throw Error(fmt::format("the device cannot copy: error {}", error));
  driver->close_queue(driver, queue);
  return 2 * bytes / seconds;
}

void time_fused(Device device) {
  const double copy = copy_bandwidth(device);
  fmt::println("| Fused, on {} × {} floats | ms | GB/s | Of a copy's {:.0f} GB/s |\n|---|--:|--:|--:|", kRows, kWidth,
               copy / 1e9);
  const Reals x = uniform({kRows, kWidth}, -2, 2), gain = uniform({kWidth}, 0, 1);
  const auto row = [&](const char* name, const auto& function) {
    const auto [seconds, bytes, result] = time_on(device, function, x, gain);
    fmt::println("| {} | {:.3f} | {:.0f} | {:.0f}% |", name, seconds * 1e3, bytes / seconds / 1e9,
                 100 * bytes / seconds / copy);
  };
  row("Bias and Gelu", [](const Reals& a, const Reals& g) { return op::Gelu(a + g); });
  row("Softmax", [](const Reals& a, const Reals& g) { return op::Softmax(a * g); });
  row("RMS norm", [](const Reals& a, const Reals& g) { return a * g / op::Sqrt(op::ReduceMean(a * a, {1}) + 1e-6); });
  row("Sum of squares", [](const Reals& a, const Reals& g) { return op::ReduceSum(a * a * g); });
}

Reals escape_time(const Reals& a, const Reals& b) {
  using Orbit = std::tuple<Reals, Reals, Reals>;
  const auto goes_on = [](const Orbit& o) {
    const auto& [x, y, steps] = o;
    return x * x + y * y <= 4 && steps < batches::most_steps;
  };
  const auto next = [&](const Orbit& o) {
    const auto& [x, y, steps] = o;
    return Orbit(x * x - y * y + a, 2 * x * y + b, steps + 1);
  };
  return std::get<2>(While(Orbit(0, 0, 0), goes_on, next));
}

Reals cost_of_rollout(const Reals& forces) {
  using Rollout = std::pair<batches::Pole<Reals>, Reals>;
  const auto next = [&](const Tensor<int64_t>& t, const Rollout& r) {
    const Reals cosine = op::Cos(r.first.angle);
    return Rollout(batches::step<Reals>(r.first, forces[t], op::Sin(r.first.angle), cosine),
                   batches::with_cost(r.second, r.first, cosine));
  };
  return For(batches::horizon, Rollout({0, 0, 3, 0}, 0), next).second;
}

/// Tracks a position, a speed and an acceleration, from measurements of the first.
Reals last_estimate(const Reals& measurements) {
  using Belief = std::pair<Reals, Reals>;
  const Reals motion = {{1, 0.1, 0.005}, {0, 1, 0.1}, {0, 0, 1}}, identity = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  const auto next = [&](const Tensor<int64_t>& t, const Belief& belief) {
    const Reals mean = op::MatMul(motion, belief.first);
    const Reals spread = op::MatMul(op::MatMul(motion, belief.second), op::Transpose(motion)) + 0.01 * identity;
    const Reals gain = spread[0] / (spread[{0, 0}] + 0.25);
    return Belief(mean + gain * (measurements[t] - mean[0]), spread - gain[{all, new_axis}] * spread[0]);
  };
  return For(kMeasurements, Belief(Reals::zeros({3}), identity), next).first;
}

void time_loops(Device device, const std::filesystem::path& folder) {
  fmt::println("\n| Batched loop | Items | ms |\n|---|--:|--:|");
  const auto row = [&](const std::string& name, const auto& item, const auto&... arguments) {
    const auto [seconds, bytes, result] =
        time_on(device, [&](const auto&... x) { return vmap(item)(x...); }, arguments...);
    fmt::println("| {} | {} | {:.3f} |", name, result.shape()[0], seconds * 1e3);
    if (folder.empty()) return;
    const std::vector<AnyTensor> values{result, Tensor<double>(seconds), arguments...};
    for (size_t i = 0; i < values.size(); ++i) save_npy(folder / fmt::format("{}{}.npy", name, i), values[i]);
  };
  row("Mandelbrot", escape_time, uniform({kPixels}, -2, 1), op::Sin(uniform({kPixels}, -300, 300)));
  row("MPPI", cost_of_rollout, uniform({kRollouts, batches::horizon}, -10, 10));
  row("Kalman", last_estimate, uniform({kFilters, kMeasurements}, 0, 1));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Device device = parse_device(argc > 1 ? argv[1] : "cuda");
    fmt::println("On {}\n", device_name(device));
    time_fused(device);
    time_loops(device, argc > 2 ? argv[2] : "");
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr), std::fputc('\n', stderr);
    return 1;
  }
}
