// Times `linalg` beside Eigen on one thread, and a Kalman filter that uses it, as Markdown tables. An argument keeps
// the rows that have it in their names.
#include <clew/clew.h>
#include <clew/linalg.h>
#include <fmt/format.h>

#include <random>
#include <stdexcept>

#include "linalg/rivals.h"
#include "timing.h"

namespace {

using namespace clew;
using rivals::Task;
using T = Tensor<double>;

constexpr cli::Seconds budget{0.3};

T noise(const Shape& shape) {
  T x = T::zeros(shape);
  std::mt19937 engine(x.size());
  std::normal_distribution<double> normal(0, 0.1);
  for (double& number : x.mutable_values()) number = normal(engine);
  return x;
}

void require_close(std::span<const double> got, std::span<const double> wanted, const std::string& name) {
  for (size_t i = 0; i < got.size(); ++i) {
    if (!(std::abs(got[i] - wanted[i]) < 1e-7 * (1 + std::abs(wanted[i]))))
      throw std::runtime_error(fmt::format("{}: element {} is {}, but {} by Eigen", name, i, got[i], wanted[i]));
  }
}

cli::Rival repeated(auto job) {
  return [job](int64_t calls) {
    while (calls-- > 0) job();
  };
}

void time_task(Task task, int n, int count, const std::string& name) {
  Shape matrices{n, n}, vectors{n, 1};
  if (count > 1) matrices.insert(matrices.begin(), count), vectors.insert(vectors.begin(), count);
  const T square = noise(matrices), b = noise(vectors);
  const T a = task == Task::cholesky ? np::matmul(square, np::matrix_transpose(square)) + np::eye(n) : square;
  const auto function = [task](const T& x, const T& y) -> std::vector<T> {
    if (task != Task::qr)
      return {task == Task::solve     ? linalg::solve(x, y)
              : task == Task::inverse ? linalg::inverse(x)
                                      : linalg::cholesky(x)};
    const auto [q, r] = linalg::qr(x);
    return {q, r};
  };
  const auto start = std::chrono::steady_clock::now();
  Executable ours = compile(trace(function, a, b), {.threads = 1, .fallback = false});
  ours.prepare();
  const cli::Seconds compiling = std::chrono::steady_clock::now() - start;

  const rivals::Batch eigen = rivals::by_eigen(task, n);
  const std::span<const double> of_a = a.values(), of_b = b.values();
  std::vector<double> got(task == Task::solve ? of_b.size() : of_a.size()), wanted(got.size()), second(got.size());
  const std::array ways{
      repeated([&] { task == Task::qr ? ours.process(of_a, of_b, got, second) : ours.process(of_a, of_b, got); }),
      repeated([&] { eigen(count, of_a.data(), of_b.data(), wanted.data(), second.data()); }),
      repeated([&] { function(a, b); })};
  const UseBackend on_one_thread(CompileOptions{.threads = 1});
  const std::vector<cli::Seconds> times = cli::race(ways, budget);
  require_close(got, wanted, name);
  fmt::println("| {} | {:.4g} | {:.4g} | {:.2f} | {:.4g} | {:.2f} |", name, times[0].count() * 1e6,
               times[1].count() * 1e6, times[0] / times[1], times[2].count() * 1e6, compiling.count());
}

void time_filters() {
  const std::array names{"By Eigen", "With helpers", "With jacobian and linalg"};
  const std::array filters{rivals::filter_by_eigen(), rivals::filter_with_helpers(), rivals::filter_with_linalg()};
  const T readings = noise({100, 6});
  const std::span<const double> all = readings.values();
  std::array<std::array<double, 12>, 3> states{};
  std::vector<cli::Rival> ways;
  for (size_t i = 0; i < filters.size(); ++i) {
    for (size_t at = 0; at < all.size(); at += 6) filters[i](all.subspan(at, 6), states[i]);
    require_close(states[i], states[0], names[i]);
    ways.push_back(repeated([&, i] { filters[i](all.first(6), states[i]); }));
  }
  const std::vector<cli::Seconds> times = cli::race(ways, 3 * budget);
  fmt::println("\n| Kalman filter | A step, µs |\n|---|--:|");
  for (size_t i = 0; i < ways.size(); ++i) fmt::println("| {} | {:.4g} |", names[i], times[i].count() * 1e6);
}

}  // namespace

int main(int argc, char** argv) try {
  const auto is_wanted = [&](const std::string& name) { return argc < 2 || name.find(argv[1]) != std::string::npos; };
  fmt::println("| Task | Clew, µs | Eigen, µs | Ratio | Plain call, µs | Compiling, s |\n|---|--:|--:|--:|--:|--:|");
  const std::array names{"solve", "inverse", "cholesky", "qr"};
  for (const Task task : {Task::solve, Task::inverse, Task::cholesky, Task::qr}) {
    for (const auto& [n, count] : {std::pair{3, 1}, {6, 1}, {12, 1}, {64, 1}, {256, 1}, {3, 4096}, {6, 4096}}) {
      const std::string name = fmt::format("{}, {}{} × {}", names[static_cast<size_t>(task)],
                                           count > 1 ? fmt::format("{} of ", count) : "", n, n);
      if (is_wanted(name)) time_task(task, n, count, name);
    }
  }
  if (is_wanted("Kalman filter")) time_filters();
} catch (const std::exception& error) {
  fmt::println(stderr, "error: {}", error.what());
  return 1;
}
