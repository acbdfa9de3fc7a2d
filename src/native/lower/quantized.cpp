// Casts, and the operators that quantize, dequantize or work on quantized integers.
#include "native/lower/quantized.h"

#include "native/kernel/narrow.h"
#include "native/lower/operators.h"
#include "native/lower/products.h"
#include "native/lower/tensors.h"
#include "native/lower/windows.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;

/// Has a decoding of weights done again by each reader, so that they never take more memory than in the model.
Lazy decoded_from(Lazy source, Lazy result) {
  const Stage& stage = source.stage();
  if (result != source && bits_of(stage.type) == 8 && (stage.stays_inline || stage.literal))
    result.stage().stays_inline = true;
  return result;
}

Refusal no_native(DType type) { return {fmt::format("there is no native {} type", name_of(type))}; }

DType type_attribute(const Call& c, std::string_view name, DType otherwise) {
  const int64_t code = c.integer(name, 0);
  if (code < 0 || code > static_cast<int64_t>(int2)) fail("{} is {}, which is no element type", name, code);
  const DType type = code == 0 ? otherwise : static_cast<DType>(code);
  return is_native(type) ? declared(type) : type;
}

Rounding rounding_of(const Call& c) {
  return {c.flag("saturate"), static_cast<Rounding::Mode>(c.choice("round_mode", {"up", "down", "nearest"}))};
}

Results cast_to(const Call& c, DType type) {
  if (!is_native(type)) return no_native(type);
  if (is_narrow(type)) {
    // Unlike wider integers, those of 2 and 4 bits are the nearest to a real.
    const bool rounds = !is_real(declared(type)) && is_real(declared(c[0].type()));
    const DType exact = c[0].type() == float64 ? float64 : float32;
    return each(c.b, c[0],
                [&](Expr x) { return to_narrow(type, rounds ? apply(Op::round, cast(exact, x)) : x, rounding_of(c)); });
  }
  const bool is_done = c[0].type() == type && !c[0].unrounded;
  const Lazy result = is_done ? c[0] : each(c.b, c[0], [&](Expr x) { return cast(type, x); });
  return is_narrow(c[0].type()) ? decoded_from(c[0], result) : result;
}

bool is_uniform(const Array& array) {
  if (!array || array.size() == 0) return false;
  const std::string_view bytes(static_cast<const char*>(array.data()), array.bytes());
  return bytes.starts_with(bytes.substr(bits_of(array.dtype()) / 8));
}

/// Gives the scale or zero point for each element of `x`: one for all, one for each step of an axis, or one a block.
Builder::Formula parameter(Builder& b, Lazy values, Lazy x, int64_t given_axis, int64_t block = 0) {
  if (!values) return [](Indices /*at*/) { return Expr(0); };
  if (block < 0) fail("block_size cannot be {}", block);
  // Zero points are mostly given one by one, and all the same.
  const auto unless_uniform = [&](const Builder::Formula& formula) -> Builder::Formula {
    if (!is_uniform(values.literal())) return formula;
    return [=](Indices /*at*/) { return values(Exprs(values.rank(), 0)); };
  };
  if (values.size().is(1) || x.rank() == 0 ||
      (block == 0 && b.assume_if_seen(equal(values.size(), 1), "there is one scale"))) {
    b.require(equal(values.size(), 1), "a scalar takes one scale and zero point, not {}", {values.size()});
    return [=](Indices /*at*/) { return values(Exprs(values.rank(), 0)); };
  }
  const size_t axis = x.rank() == 1 && given_axis == 1 ? 0 : resolve_axis(given_axis, x.rank());
  if (block > 0) {
    block = std::min(block, kMaxSize);
    require_shape(b, values, "a scale or zero point", with(x.shape(), axis, ceil_div(x.dim(axis), block)));
    return unless_uniform([=](Indices at) { return values(with(at, axis, floor_div(at[axis], block))); });
  }
  const Lazy spread = broadcast_to(b, values, {x.dim(axis)});
  return unless_uniform([=](Indices at) { return spread({at[axis]}); });
}

Builder::Formula parameter(const Call& c, size_t input) {
  return parameter(c.b, c.optional(input), c[0], c.integer("axis"), c.integer("block_size"));
}

Results quantize(const Call& c) {
  const DType type = type_attribute(c, "output_dtype", c.has(2) ? c[2].type() : uint8);
  const DType precision = type_attribute(c, "precision", c[1].type()), wide = precision == float64 ? float64 : float32;
  if (!is_native(type) || !is_native(precision)) return no_native(is_native(type) ? precision : type);
  const auto rounded = [&](Expr x) { return cast(wide, bits_of(precision) == 16 ? cast(precision, x) : x); };
  const auto scale = parameter(c, 1), zero = parameter(c, 2);
  return c.b.map(c[0].shape(), [&](Indices at) {
    const Expr x = rounded(rounded(c[0](at)) / rounded(scale(at)));
    if (!is_real(type)) return to_integer(type, x, zero(at));
    const Expr moved = c.has(2) ? x + cast(wide, zero(at)) : x;
    return is_narrow(type) ? to_narrow(type, moved, rounding_of(c)) : cast(type, moved);
  });
}

Results dequantize(const Call& c) {
  const DType type = type_attribute(c, "output_dtype", c[1].type() == float8e8m0 ? float32 : c[1].type());
  if (!is_native(type)) return no_native(type);
  return dequantized(c.b, c[0], c[1], c.optional(2), c.integer("axis"), c.integer("block_size"), type);
}

Objection not_integers(const std::vector<size_t>& inputs) {
  return [=](const Call& c) -> std::optional<Refusal> {
    if (std::ranges::all_of(inputs, [&](size_t i) { return is_integer(c[i].type()); })) return {};
    return Refusal{"the operands or the result are not integers"};
  };
}

/// An input less its zero point, as int32. The sums of products of these are exact.
Lazy centred(const Call& c, size_t input, const Builder::Formula& zero) {
  const Lazy x = c[input];
  return decoded_from(x, c.b.map(x.shape(), [&](Indices at) { return cast(int32, x(at)) - cast(int32, zero(at)); }));
}

/// As `parameter`, for a matrix: a vector runs along its rows (-2) or columns (-1), and any other shape broadcasts.
Builder::Formula matrix_parameter(const Call& c, size_t input, Lazy x, int64_t axis) {
  if (!c.has(input) || c[input].rank() < 2) return parameter(c.b, c.optional(input), x, axis);
  return broadcast_to(c.b, c[input], x.shape());
}

Lazy integer_product(const Call& c, size_t left_zero, size_t right, size_t right_zero) {
  const Lazy a = centred(c, 0, matrix_parameter(c, left_zero, c[0], -2));
  return matmul(c.b, a, centred(c, right, matrix_parameter(c, right_zero, c[right], -1)));
}

Lazy integer_convolution(const Call& c, size_t input_zero, size_t weights, size_t weights_zero) {
  const Lazy x = centred(c, 0, parameter(c.b, c.optional(input_zero), c[0], 1));
  return convolve(c, x, centred(c, weights, parameter(c.b, c.optional(weights_zero), c[weights], 0)), c.optional(8));
}

/// The scales are those of the two factors and of the result; the last formula is the result's zero point.
Lazy requantize(const Call& c, Lazy sums, const std::array<Builder::Formula, 4>& parameters) {
  return c.b.map(sums.shape(), [&](Indices at) {
    const auto real = [&](size_t i) { return cast(float32, parameters[i](at)); };
    return to_integer(c[7].type(), cast(float32, sums(at)) * (real(0) * real(1) / real(2)), parameters[3](at));
  });
}

Results quantized_product(const Call& c) {
  const Lazy sums = integer_product(c, 2, 3, 5);
  const int64_t rows = c[3].rank() > 1 ? -2 : -1;
  return requantize(c, sums,
                    {matrix_parameter(c, 1, sums, rows), matrix_parameter(c, 4, sums, -1),
                     matrix_parameter(c, 6, sums, rows), matrix_parameter(c, 7, sums, rows)});
}

Results quantized_convolution(const Call& c) {
  const Lazy sums = integer_convolution(c, 2, 3, 5);
  const auto by_filter = [&](size_t i) { return parameter(c.b, c[i], sums, 1); };
  c.b.require(equal(c[1].size(), 1), "the input takes one scale, not {}", {c[1].size()});
  return requantize(c, sums, {by_filter(1), by_filter(4), by_filter(6), by_filter(7)});
}

}  // namespace

Expr to_integer(DType type, Expr x, Expr zero) {
  type = declared(type);
  if (bits_of(type) > 16) x = wide(x);
  const double span = std::ldexp(1.0, bits_of(type)), lowest = is_signed(type) ? -span / 2 : 0;
  const Expr low = like(x, lowest) - cast(x->type, zero), high = like(x, lowest + span - 1) - cast(x->type, zero);
  x = select(x > low, x, low);
  x = select(x < high, x, high);
  // Adding this rounds to an integer, and leaves it in the low bits.
  const Expr shifted = x + like(x, x->type == float64 ? 0x1.8p52 : 0x1.8p23);
  const Expr digits = x->type == float64 ? cast(int32, bit_cast(int64, shifted)) : bit_cast(int32, shifted);
  return cast(type, digits + cast(int32, zero));
}

Lazies quantize_dynamically(Builder& b, Lazy x) {
  // As two rows of one fold, both ends are found in one pass.
  const Lazy reaches = b.map({2}, [&](Indices end) {
    const Expr sign = cast(float32, end[0] * 2 - 1);
    return fold(Op::max, float32, x.shape(), [&](Indices at) { return x(at) * sign; });
  });
  const Expr low = min(-b.bind(reaches({0})), 0), high = max(b.bind(reaches({1})), 0);
  const Expr scale = b.bind(select(equal(low, high), 1, (high - low) / 255));
  const Expr zero = b.bind(to_integer(uint8, -low / scale, 0));
  return {each(b, x, [&](Expr e) { return to_integer(uint8, e / scale, zero); }), b.scalar(scale), b.scalar(zero)};
}

Lazy dequantized(Builder& b, Lazy codes, Lazy scale, Lazy zero, int64_t axis, int64_t block, DType type) {
  const DType exact = is_real(declared(codes.type())) ? float32 : int32;
  const auto scales = parameter(b, scale, codes, axis, block), zeros = parameter(b, zero, codes, axis, block);
  return decoded_from(codes, b.map(codes.shape(), [&](Indices at) {
    return cast(type, cast(float32, cast(exact, codes(at)) - cast(exact, zeros(at))) * cast(float32, scales(at)));
  }));
}

Expr packed_field(Lazy bytes, Indices at, int64_t bits) {
  const Expr byte = cast(int32, bytes(with(at, at.size() - 1, floor_div(at.back(), 8 / bits))));
  return bits == 8 ? byte : (byte >> cast(int32, floor_mod(at.back(), 8 / bits) * bits)) & ((1 << bits) - 1);
}

Lazy unpack(Builder& b, Buffer& bytes, DType type, const Exprs& shape) {
  const int bits = bits_of(type);
  const Lazy packed = b.stored_in(bytes, {ceil_div(product_of(shape), 8 / bits)});
  const Lazy view = b.map(shape, [&](Indices at) {
    const Expr code = packed_field(packed, Exprs{dot(at, dense_strides(shape))}, bits);
    return bit_cast(unpacked(type), cast(uint8, code));
  });
  view.stage().stays_inline = true;
  return view;
}

Lazy native_constant(Builder& b, const Array& array) {
  if (!is_packed(array.dtype())) return b.constant(array);
  const std::array size{static_cast<int64_t>(array.bytes())};
  Buffer& bytes = b.program().add_constant(Array::adopt(uint8, size, array.data(), std::make_shared<Array>(array)));
  return unpack(b, bytes, array.dtype(), {array.shape().begin(), array.shape().end()});
}

Operators quantized_operators() {
  Operators rows{
      {"Cast", [](const Call& c) { return cast_to(c, type_attribute(c, "to", undefined)); }},
      {"CastLike", [](const Call& c) { return cast_to(c, c[1].type()); }},
      {"QuantizeLinear", quantize},
      {"DequantizeLinear", dequantize},
      {"com.microsoft.QuantizeLinear", [](const Call& c) { return c.as("QuantizeLinear", c.inputs); }},
      {"com.microsoft.DequantizeLinear", [](const Call& c) { return c.as("DequantizeLinear", c.inputs); }},
      {"DynamicQuantizeLinear", [](const Call& c) { return quantize_dynamically(c.b, c[0]); }},
      {"MatMulInteger", unless(not_integers({0, 1}), [](const Call& c) { return integer_product(c, 2, 1, 3); })},
      {"ConvInteger", unless(not_integers({0, 1}), [](const Call& c) { return integer_convolution(c, 2, 1, 3); })},
      {"QLinearMatMul", unless(not_integers({0, 3, 7}), quantized_product)},
      {"QLinearConv", unless(not_integers({0, 3, 7}), quantized_convolution)},
  };
  for (Operator& row : rows) row.halves = Operator::as_they_are;
  return rows;
}

}  // namespace clew::native
