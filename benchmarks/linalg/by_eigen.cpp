// Eigen, with sizes fixed at compile time wherever they are small.
#include <Eigen/Dense>

#include "rivals.h"

namespace rivals {
namespace {

template <int Rows, int Columns = 1>
using Matrix = Eigen::Matrix<double, Rows, Columns>;

template <int N>
Batch of_size(Task task, Eigen::Index n) {
  using Square = Eigen::Matrix<double, N, N, Eigen::RowMajor>;
  const auto each = [n](auto job) -> Batch {
    return [n, job](size_t count, const double* a, const double* b, double* result, double* second) mutable {
      for (size_t i = 0; i < count; ++i) job(Square::Map(a + i * n * n, n, n), b, result, second, i);
    };
  };
  const auto square = [n](double* all, size_t i) { return Square::Map(all + i * n * n, n, n); };
  switch (task) {
    case Task::solve:
      return each([n, lu = Eigen::PartialPivLU<Matrix<N, N>>(n)](const auto& a, const double* b, double* x, double*,
                                                                 size_t i) mutable {
        Matrix<N>::Map(x + i * n, n) = lu.compute(a).solve(Matrix<N>::Map(b + i * n, n));
      });
    case Task::inverse:
      return each([=](const auto& a, const double*, double* y, double*, size_t i) {
        square(y, i) = Matrix<N, N>(a).inverse();
      });
    case Task::cholesky:
      return each(
          [=, llt = Eigen::LLT<Matrix<N, N>>(n)](const auto& a, const double*, double* l, double*, size_t i) mutable {
            square(l, i) = llt.compute(a).matrixL();
          });
    default:
      return each([=, qr = Eigen::HouseholderQR<Matrix<N, N>>(n, n)](const auto& a, const double*, double* q, double* r,
                                                                     size_t i) mutable {
        square(q, i) = Matrix<N, N>(qr.compute(a).householderQ());
        square(r, i) = qr.matrixQR().template triangularView<Eigen::Upper>();
      });
  }
}

}  // namespace

Batch by_eigen(Task task, int size) {
  switch (size) {
    case 3: return of_size<3>(task, size);
    case 6: return of_size<6>(task, size);
    case 12: return of_size<12>(task, size);
    default: return of_size<Eigen::Dynamic>(task, size);
  }
}

Filter filter_by_eigen() {
  using Square = Matrix<12, 12>;
  Matrix<6, 12> h = Matrix<6, 12>::Zero();
  for (int i = 0; i < 6; ++i) h(i, measured[i]) = 1;
  return [h, x = Matrix<12>::Constant(first_state).eval(), p = Square::Identity().eval()](auto z, auto result) mutable {
    std::array<Dual<double, Matrix<12>>, 12> state;
    for (int i = 0; i < 12; ++i) state[i] = {x[i], Matrix<12>::Unit(i)};
    state = quadrotor_of_duals(state, [](double a) { return std::sin(a); }, [](double a) { return std::cos(a); });
    Square f;
    for (int i = 0; i < 12; ++i) x[i] = state[i].v, f.row(i) = state[i].d;
    p = f * p * f.transpose() + process_noise * Square::Identity();
    const Matrix<6, 12> hp = h * p;
    const Matrix<6, 6> s = hp * h.transpose() + sensor_noise * Matrix<6, 6>::Identity();
    const Matrix<6, 12> gain = s.llt().solve(hp);
    x += gain.transpose() * (Matrix<6>::Map(z.data()) - h * x);
    p -= gain.transpose() * hp;
    p = (0.5 * (p + p.transpose())).eval();
    Matrix<12>::Map(result.data()) = x;
  };
}

}  // namespace rivals
