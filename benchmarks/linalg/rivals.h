// What is timed. All matrices are of doubles, in row-major order.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>

namespace rivals {

enum class Task : uint8_t { solve, inverse, cholesky, qr };

/// From a batch of matrices, and a vector for each, to the result. That of `qr` is Q, and R goes to `second`.
using Batch = std::function<void(size_t count, const double* a, const double* b, double* result, double* second)>;
Batch by_eigen(Task task, int size);

/// One step of an extended Kalman filter for a quadrotor: from the 6 measurements to the 12 states.
using Filter = std::function<void(std::span<const double>, std::span<double>)>;
Filter filter_by_eigen();
Filter filter_with_helpers();
Filter filter_with_linalg();

inline constexpr double first_state = 0.1, process_noise = 1e-3, sensor_noise = 0.01;
inline constexpr std::array<int, 6> measured{0, 1, 2, 6, 7, 8};

/// Position, velocity, angles and rates, 10 ms later. `sin` and `cos` are those for `V`.
template <class V>
std::array<V, 12> quadrotor(const std::array<V, 12>& x, const auto& sin, const auto& cos) {
  const V sr = sin(x[6]), cr = cos(x[6]), sp = sin(x[7]), cp = cos(x[7]), sy = sin(x[8]), cy = cos(x[8]);
  const V turn = x[10] * sr + x[11] * cr;
  std::array<V, 12> next{x[3],
                         x[4],
                         x[5],
                         9.8 * (cr * sp * cy + sr * sy),
                         9.8 * (cr * sp * sy - sr * cy),
                         9.8 * (cr * cp) + -9.8,
                         x[9] + turn * sp / cp,
                         x[10] * cr - x[11] * sr,
                         turn / cp,
                         -0.5 * (x[10] * x[11]),
                         0.5 * (x[9] * x[11]),
                         -0.1 * x[11]};
  for (size_t i = 0; i < next.size(); ++i) next[i] = x[i] + 0.01 * next[i];
  return next;
}

/// A value with all its partial derivatives, for filters that find their own Jacobian.
template <class V, class Slopes>
struct Dual {
  V v;
  Slopes d;

  friend Dual operator+(const Dual& a, const Dual& b) { return {a.v + b.v, a.d + b.d}; }
  friend Dual operator-(const Dual& a, const Dual& b) { return {a.v - b.v, a.d - b.d}; }
  friend Dual operator*(const Dual& a, const Dual& b) { return {a.v * b.v, a.d * b.v + b.d * a.v}; }
  friend Dual operator/(const Dual& a, const Dual& b) {
    const V quotient = a.v / b.v;
    return {quotient, (a.d - b.d * quotient) / b.v};
  }
  friend Dual operator*(double k, const Dual& a) { return {k * a.v, k * a.d}; }
  friend Dual operator+(const Dual& a, double k) { return {a.v + k, a.d}; }
};

template <class D>
std::array<D, 12> quadrotor_of_duals(const std::array<D, 12>& x, const auto& sin, const auto& cos) {
  return quadrotor(
      x, [&](const D& a) { return D{sin(a.v), a.d * cos(a.v)}; },
      [&](const D& a) { return D{cos(a.v), a.d * -sin(a.v)}; });
}

}  // namespace rivals
