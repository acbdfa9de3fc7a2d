// Both ways are Stockham's: a step turns transforms of length L, M apart, into longer ones, and no pass reorders.
#include "native/lower/fourier.h"

#include <cmath>
#include <numbers>

#include "native/lower/loop.h"
#include "native/lower/tensors.h"

namespace clew::native {
namespace {

/// A step is a small matrix product, which is fastest up to the first radix and still worth it up to the second.
constexpr int64_t kGoodRadix = 8, kMaxRadix = 64;
/// Longer transforms keep no tables in the compiled model.
constexpr int64_t kMaxTabled = 1 << 20;
/// The square of an index must fit an int64.
constexpr int64_t kMaxLength = int64_t{1} << 31;

Complex operator*(Complex x, Complex y) {
  return {x.real * y.real - x.imaginary * y.imaginary, x.real * y.imaginary + x.imaginary * y.real};
}

/// Empty if the length has a large prime factor.
std::vector<int64_t> radices_of(int64_t length) {
  std::vector<int64_t> radices;
  for (int64_t i = 0; i < kMaxRadix - 1; ++i) {
    const int64_t radix = i < kGoodRadix - 1 ? kGoodRadix - i : i + 2;
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? radices : std::vector<int64_t>();
}

/// exp(-2πi · row · column / period)
Signal table_of_roots(Builder& b, int64_t rows, int64_t columns, int64_t period) {
  std::vector<double> real, imaginary;
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t turn = (i / columns) * (i % columns) % period;
    const double angle = -2 * std::numbers::pi * static_cast<double>(turn) / static_cast<double>(period);
    // Quarter turns are exact, so that real signals have real Nyquist terms.
    const auto exact = [&](double x) { return turn * 4 % period == 0 ? std::round(x) : x; };
    real.push_back(exact(std::cos(angle)));
    imaginary.push_back(exact(std::sin(angle)));
  }
  const std::array shape{rows, columns};
  return {b.constant(Array::from_reals(DType::float64, shape, real)),
          b.constant(Array::from_reals(DType::float64, shape, imaginary))};
}

Signal mixed_radix(Builder& b, Signal x, const std::vector<int64_t>& radices) {
  const Expr rows = x.real.dim(0), length = x.real.dim(1);
  int64_t done = 1;
  for (const int64_t radix : radices) {
    const int64_t rest = length->value / done / radix;
    const Signal twiddles = table_of_roots(b, radix, done, radix * done),
                 roots = table_of_roots(b, radix, radix, radix);
    const Exprs shape{rows, radix, done, rest};
    const Signal turned = make_signal(b, shape, [&](Indices at) {
      const Complex element = x({at[0], (at[2] * radix + at[1]) * rest + at[3]});
      return done == 1 ? element : element * twiddles({at[1], at[2]});
    });
    const Signal combined = make_signal(b, shape, [&](Indices at) {
      const auto part = [&](Expr Complex::* which) {
        return fold(Op::add, DType::float64, {radix},
                    [&](Indices k) { return (roots({k[0], at[1]}) * turned(with(at, 1, k[0]))).*which; });
      };
      return Complex{part(&Complex::real), part(&Complex::imaginary)};
    });
    x = make_signal(b, {rows, length}, [&](Indices at) {
      return combined(concat(at.first(1), unravel(at[1], Indices(shape).subspan(1))));
    });
    done *= radix;
  }
  return x;
}

/// exp(-2πi · turns / period)
Complex root(Expr turns, Expr period) {
  const Expr angle = wide(turns) * real_constant(DType::float64, -2 * std::numbers::pi) / wide(period);
  return {call("cos", angle), call("sin", angle)};
}

Signal all_roots(Builder& b, Expr period) {
  return make_signal(b, {period}, [&](Indices at) { return root(at[0], period); });
}

/// Rounded up.
Expr log2_of(Builder& b, Expr size) { return b.as_size(cast(DType::int64, apply(Op::ceil, call("log2", wide(size))))); }

/// For a length that is a power of two, with all its roots of unity.
Signal radix_two(Builder& b, Signal x, Signal roots) {
  const Expr length = x.real.dim(1), steps = log2_of(b, length);
  const Lazies last = lower_loop(b, steps, boolean(true), {x.real, x.imaginary}, [&](Expr step, const Lazies& state) {
    const Signal before{state[0], state[1]};
    const Expr rest = b.as_size(length >> (step + 1));
    const Signal after = make_signal(b, x.real.shape(), [&](Indices at) {
      const Expr within = at[1] & (rest - 1), turns = at[1] - within, even = ((turns * 2) & (length - 1)) + within;
      const Complex first = before({at[0], even}), second = before({at[0], even + rest}) * roots({turns});
      return Complex{first.real + second.real, first.imaginary + second.imaginary};
    });
    return Trip{boolean(true), {after.real, after.imaginary}};
  });
  return {last[0], last[1]};
}

/// Bluestein's way: the transform is a convolution with a chirp, which can be padded to a power of two.
Signal by_convolution(Builder& b, Signal x) {
  const Expr rows = x.real.dim(0), length = x.real.dim(1);
  const Expr padded = b.as_size(Expr(1) << log2_of(b, length * 2 - 1));
  const Signal roots = all_roots(b, padded);
  const Signal chirp =
      make_signal(b, {length}, [&](Indices at) { return root(floor_mod(at[0] * at[0], length * 2), length * 2); });
  const auto spectrum = [&](Expr count, const std::function<Complex(Expr row, Expr place)>& formula, bool is_even) {
    const Signal spread = make_signal(b, {count, padded}, [&](Indices at) {
      const Expr place = is_even ? min(at[1], padded - at[1]) : at[1], zero = constant(DType::float64, 0);
      const Complex y = formula(at[0], min(place, length - 1));
      return Complex{select(place < length, y.real, zero), select(place < length, y.imaginary, zero)};
    });
    return radix_two(b, spread, roots);
  };
  const Signal filter = spectrum(1, [&](Expr /*row*/, Expr place) { return chirp({place}).conjugate(); }, true);
  const Signal spectra = spectrum(rows, [&](Expr row, Expr place) { return x({row, place}) * chirp({place}); }, false);
  const Signal filtered = make_signal(
      b, {rows, padded}, [&](Indices at) { return (spectra({at[0], at[1]}) * filter({0, at[1]})).conjugate(); });
  const Signal convolved = radix_two(b, filtered, roots);
  return make_signal(b, x.real.shape(), [&](Indices at) {
    const Complex y = convolved({at[0], at[1]}).conjugate() * chirp({at[1]});
    return Complex{y.real / wide(padded), y.imaginary / wide(padded)};
  });
}

}  // namespace

Signal make_signal(Builder& b, const Exprs& shape, const std::function<Complex(Indices)>& formula) {
  return {b.map(shape, [&](Indices at) { return formula(at).real; }),
          b.map(shape, [&](Indices at) { return formula(at).imaginary; })};
}

Signal fourier_transform(Builder& b, Signal rows) {
  const Expr length = rows.real.dim(1);
  if (length.is(1)) return rows;
  b.require(length < kMaxLength, "a transform of length {} is too long", {length});
  if (length.integer() && length->value <= kMaxTabled) {
    if (const auto radices = radices_of(length->value); !radices.empty()) return mixed_radix(b, rows, radices);
  }
  const bool is_power_of_two = b.assume_if_seen(equal(length & (length - 1), 0), "the length is a power of two");
  return is_power_of_two ? radix_two(b, rows, all_roots(b, length)) : by_convolution(b, rows);
}

}  // namespace clew::native
