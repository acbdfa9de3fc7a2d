// The Kalman filter in Clew: with `jacobian` and `linalg`, and with helpers written by hand in their place.
#include <clew/clew.h>
#include <clew/linalg.h>
#include <clew/transforms.h>

#include "rivals.h"

namespace rivals {
namespace {

using namespace clew;
using T = Tensor<double>;

struct Belief {
  T x, p;
};

const auto sine = [](const T& x) { return np::sin(x); };
const auto cosine = [](const T& x) { return np::cos(x); };

T sensors() { return np::take(np::eye(12), Tensor<int64_t>(Shape(measured.begin(), measured.end())), 0); }

template <class Step>
Filter prepared(const Step& step) {
  const Belief first{np::full(12, first_state), np::eye(12)};
  Stream filter = stream(trace(step, first, Input<double>{"z", {6}}), first, {.threads = 1, .fallback = false});
  filter.prepare();
  return [filter](auto z, auto x) mutable { filter.process(z, x); };
}

T advance(const T& x) {
  std::array<T, 12> state;
  for (int i = 0; i < 12; ++i) state[i] = x[i];
  return np::stack(quadrotor(state, sine, cosine));
}

std::pair<T, T> step_and_jacobian(const T& x) {
  std::array<Dual<T, T>, 12> state;
  for (int i = 0; i < 12; ++i) state[i] = {x[i], eagerly([&] { return np::eye(12)[i]; })};
  std::vector<T> values, slopes;
  for (const auto& next : quadrotor_of_duals(state, sine, cosine)) values.push_back(next.v), slopes.push_back(next.d);
  return {np::stack(values), np::stack(slopes)};
}

/// Gauss and Jordan's method without pivoting, which needs a positive definite matrix.
T solve_by_hand(const T& s, const T& b, int n) {
  T a = np::concatenate({s, b}, 1);
  for (int i = 0; i < n; ++i) {
    const T row = a[i] / a[{i, i}];
    a = (a - a[{all, i, new_axis}] * row).with(i, row);
  }
  return a[{all, slice(n)}];
}

}  // namespace

Filter filter_with_helpers() {
  return prepared(
      [h = sensors(), q = process_noise * np::eye(12), r = sensor_noise * np::eye(6)](const Belief& old, const T& z) {
        auto [x, f] = step_and_jacobian(old.x);
        T p = np::matmul(np::matmul(f, old.p), np::transpose(f)) + q;
        const T hp = np::matmul(h, p), gain = solve_by_hand(np::matmul(hp, np::transpose(h)) + r, hp, 6);
        x += np::matmul(z - np::matmul(h, x), gain);
        p -= np::matmul(np::transpose(gain), hp);
        return ScanReturn{Belief{x, 0.5 * (p + np::transpose(p))}, x};
      });
}

Filter filter_with_linalg() {
  const T h = sensors();
  return prepared([&](const Belief& old, const T& z) {
    const T x = advance(old.x), f = jacobian(advance)(old.x);
    const T p = np::matmul(np::matmul(f, old.p), np::transpose(f)) + process_noise * np::eye(12);
    const T hp = np::matmul(h, p), s = np::matmul(hp, np::transpose(h)) + sensor_noise * np::eye(6);
    const T gain = linalg::solve(s, hp);
    const T next = x + np::matmul(z - np::matmul(h, x), gain), spread = p - np::matmul(np::transpose(gain), hp);
    return ScanReturn{Belief{next, 0.5 * (spread + np::transpose(spread))}, next};
  });
}

}  // namespace rivals
