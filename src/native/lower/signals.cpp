// DFT, STFT and MelWeightMatrix.
#include "native/lower/fourier.h"
#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

constexpr std::string_view kIsComplex = "whether the signal is complex";

/// Reads a tensor whose last axis holds a real number, or the two parts of a complex one.
auto reader_of(Lazy x, int64_t parts) {
  if (parts != 1 && parts != 2) fail("the last axis must have size 1 or 2, but has size {}", parts);
  return [=](Indices at) {
    return Complex{wide(x(concat(at, Exprs{0}))), wide(parts == 2 ? x(concat(at, Exprs{1})) : Expr(0))};
  };
}

Expr checked_length(Builder& b, Expr length) {
  b.require(length > 0, "the length of the transform must be positive, but is {}", {length});
  return b.as_shape({length})[0];
}

/// Transforms along one axis of a shape. The result is read at indices into that shape.
auto transform(Builder& b, const Exprs& shape, size_t axis, const std::function<Complex(Indices)>& element) {
  const Exprs others = with(shape, axis, 1);
  const Signal rows = make_signal(b, {product_of(others), shape[axis]},
                                  [&](Indices at) { return element(with(unravel(at[0], others), axis, at[1])); });
  return [=, spectra = fourier_transform(b, rows)](Indices at) {
    return spectra({dot(with(at, axis, 0), dense_strides(others)), at[axis]});
  };
}

Lazy interleaved(Builder& b, DType type, const Exprs& shape, int parts,
                 const std::function<Complex(Indices)>& element) {
  return b.map(concat(shape, Exprs{parts}), [&](Indices at) {
    const Complex y = element(at.first(shape.size()));
    return cast(type, select(equal(at.back(), 0), y.real, y.imaginary));
  });
}

Results dft(const Call& c) {
  const auto given_axis = c.b.known(c.has(2) ? c.index(2, "the axis") : Expr(-2), "the axis");
  if (!given_axis) return unknown("the axis");
  const size_t axis = resolve_axis(*given_axis, c[0].rank());
  if (axis + 1 == c[0].rank()) fail("the last axis holds the parts of a number, and cannot be transformed");
  const bool is_inverse = c.flag("inverse"), is_onesided = c.flag("onesided"), mirrors = is_inverse && is_onesided;
  const Expr given = c[0].dim(axis);
  const Expr length = checked_length(c.b, c.has(1) ? c.index(1, "dft_length") : mirrors ? given * 2 - 2 : given);
  const Expr half = floor_div(length, 2) + 1;
  const Exprs none(c[0].rank(), 0);
  const Lazy x =
      pad_with(c.b, c[0], none, with(none, axis, (mirrors ? half : length) - given), constant(c[0].type(), 0));
  const Exprs shape = with(Indices(c[0].shape()).first(x.rank() - 1), axis, length);
  const auto parts = c.b.known(x.shape().back(), kIsComplex);
  if (!parts) return unknown(kIsComplex);
  const auto read = reader_of(x, *parts);
  // The inverse is the conjugate of the transform of the conjugate.
  const auto spectrum = transform(c.b, shape, axis, [&](Indices at) {
    const Expr is_mirrored = boolean(mirrors) & (at[axis] >= half);
    const Complex y = read(with(at, axis, select(is_mirrored, length - at[axis], at[axis])));
    return is_inverse ? Complex{y.real, select(is_mirrored, y.imaginary, -y.imaginary)} : y;
  });
  return interleaved(c.b, x.type(), with(shape, axis, is_onesided && !is_inverse ? half : length), mirrors ? 1 : 2,
                     [&](Indices at) {
                       const Complex y = spectrum(at);
                       return is_inverse ? Complex{y.real / wide(length), -y.imaginary / wide(length)} : y;
                     });
}

Results stft(const Call& c) {
  const Lazy x =
      c[0].rank() == 2 ? reshape(c.b, c[0], concat(c[0].shape(), Exprs{1})) : c.shaped(0, "the signal", Exprs(3));
  const Expr step = c.index(1, "frame_step");
  c.b.require(step > 0, "frame_step must be positive, but is {}", {step});
  const Expr given = c.has(3) ? c.index(3, "frame_length") : c.has(2) ? c[2].size() : x.dim(1);
  const Expr length = checked_length(c.b, given), hop = c.b.as_size(min(step, kMaxSize));
  const Lazy window = c.has(2) ? c.shaped(2, "the window", {length}) : filled(c.b, {length}, constant(x.type(), 1));
  c.b.require(length <= x.dim(1), "a frame of {} does not fit a signal of {}", {length, x.dim(1)});
  const Exprs shape{x.dim(0), c.b.as_size(floor_div(x.dim(1) - length, hop) + 1), length};
  const auto parts = c.b.known(x.shape().back(), kIsComplex);
  if (!parts) return unknown(kIsComplex);
  const auto read = reader_of(x, *parts);
  const auto spectrum = transform(c.b, shape, 2, [&](Indices at) {
    const Complex y = read(Exprs{at[0], at[1] * hop + at[2]});
    return Complex{y.real * wide(window({at[2]})), y.imaginary * wide(window({at[2]}))};
  });
  return interleaved(c.b, x.type(), with(shape, 2, c.flag("onesided") ? floor_div(length, 2) + 1 : length), 2,
                     spectrum);
}

Results mel_weight_matrix(const Call& c) {
  const auto type = static_cast<DType>(c.integer("output_datatype"));
  if (!is_native(type)) fail("output_datatype cannot be {}", c.integer("output_datatype"));
  const Exprs sizes = c.b.as_shape({c.index(0, "num_mel_bins"), c.index(1, "dft_length")});
  const Expr bands = sizes[0], bins = floor_div(sizes[1], 2) + 1, rate = wide(c.index(2, "sample_rate"));
  const Expr low = wide(c.b.only_element(c[3], "lower_edge_hertz")),
             high = wide(c.b.only_element(c[4], "upper_edge_hertz"));
  const auto bin_of = [&](Expr hertz) { return apply(Op::floor, wide(sizes[1] + 1) * hertz / rate); };
  c.b.require((rate > 0) & (low >= 0) & (low <= high) & (bin_of(high) < wide(bins)),
              "the edges must be in order, from 0 to half of the sample rate");
  // Even steps in mels are even ratios of 700 + hertz.
  const Lazy edges = c.b.map({bands + 2}, [&](Indices at) {
    return bin_of((low + 700) * call("pow", (high + 700) / (low + 700), wide(at[0]) / wide(bands + 2)) - 700);
  });
  return c.b.map({bins, bands}, [&](Indices at) {
    const Expr bin = wide(at[0]), left = edges({at[1]}), centre = edges({at[1] + 1}), right = edges({at[1] + 2});
    const Expr slope = select(bin < centre, (bin - left) / (centre - left), (right - bin) / (right - centre));
    return cast(type, select(equal(bin, centre), like(bin, 1), max(slope, 0)));
  });
}

}  // namespace

Operators signal_operators() {
  return {{"DFT", dft}, {"STFT", stft}, {"MelWeightMatrix", mel_weight_matrix, Operator::as_they_are}};
}

}  // namespace clew::native
