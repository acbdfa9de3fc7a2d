#include "native/lower/codes.h"

#include "native/kernel/codes.h"
#include "native/kernel/rewrite.h"
#include "native/lower/tensors.h"

namespace clew::native {
namespace {

using enum DType;

/// A formula of `axes` as a tensor, with size 1 along those that it does not use.
Lazy tensor_of(Builder& b, Expr formula, const Exprs& axes) {
  Exprs shape = extents_of(axes);
  for (size_t i = 0; i < axes.size(); ++i) shape[i] = formula.uses(axes[i]) ? shape[i] : 1;
  return b.map(shape, [&](Indices at) { return substitution(axes, at)(formula); });
}

Lazy codes_of(Builder& b, Expr code, const Exprs& axes) {
  if (std::ranges::equal(code->args, axes) && code->stage().shape == extents_of(axes)) return code->stage();
  return b.map(extents_of(axes), [&](Indices at) { return substitution(axes, at)(code); });
}

/// Each reader takes the zero point off again, so that only the bytes are stored.
Lazy less_zero(Builder& b, Lazy codes, const Builder::Formula& zero) {
  const Lazy centred = b.map(codes.shape(), [&](Indices at) { return cast(int32, codes(at)) - zero(at); });
  centred.stage().stays_inline = true;
  return centred;
}

}  // namespace

bool Dequantized::is_uniform_from(size_t axis) const {
  while (axis < codes.rank() && !varies_along(axis)) ++axis;
  return axis == codes.rank();
}

Lazy Dequantized::centred(Builder& b) const {
  return less_zero(b, codes, [&](Indices at) { return cast(int32, zero(at)); });
}

Lazy Dequantized::values_of(Builder& b, Lazy other) const {
  return b.map(other.shape(),
               [&](Indices at) { return cast(float32, cast(int32, other(at)) - cast(int32, zero(at))) * scale(at); });
}

std::optional<Dequantized> as_dequantized(Builder& b, Lazy x) {
  if (x.type() != float32) return std::nullopt;
  const Exprs axes = new_axes(x.shape());
  const Expr value = b.program().formula_behind(x(axes)), unscaled = value->op == Op::mul ? value->args[0] : value;
  if (unscaled->op != Op::cast) return std::nullopt;
  const std::optional<Centred> centred = as_centred(b.program(), unscaled->args[0]);
  if (!centred || bits_of(centred->code->type) != 8) return std::nullopt;
  const Expr zero = centred->zero, scale = value->op == Op::mul ? value->args[1] : constant(float32, 1);
  const Lazy codes = codes_of(b, centred->code, axes);
  return Dequantized{codes, tensor_of(b, zero.integer() ? cast(codes.type(), zero) : zero->args[0], axes),
                     tensor_of(b, scale, axes)};
}

bool sum_fits(Builder& b, Expr terms) {
  return b.assume(terms <= std::numeric_limits<int32_t>::max() / (255 * 255), "a sum of bytes fits 32 bits");
}

Lazy pad_with_zeros(Builder& b, Lazy x, Indices before, Indices after) {
  const Exprs axes = new_axes(x.shape());
  const std::optional<Centred> centred = as_centred(b.program(), x(axes));
  if (!centred || !centred->zero->axes.empty()) return pad_with(b, x, before, after, constant(x.type(), 0));
  const Lazy codes = codes_of(b, centred->code, axes);
  return less_zero(b, pad_with(b, codes, before, after, cast(codes.type(), centred->zero)),
                   [&](Indices /*at*/) { return centred->zero; });
}

}  // namespace clew::native
