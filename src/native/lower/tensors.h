// Whole-tensor operations that several operators are made of.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// An axis that may count from the end, as a position.
size_t resolve_axis(int64_t axis, size_t rank);
/// For each axis, whether it is listed.
std::vector<bool> mark_axes(std::span<const int64_t> axes, size_t rank);

inline Expr wide(Expr x) { return cast(DType::float64, x); }

inline constexpr Expr kAnySize;
/// Checks a shape, in which an empty size stands for any, and gives the tensor. `what` names it in the message.
Lazy require_shape(Builder& b, Lazy x, std::string_view what, const Exprs& shape);

/// The shape that all of these stretch to, by NumPy's rule.
Exprs broadcast_shapes(Builder& b, std::span<const Exprs> shapes);
/// Stretches a tensor to a shape.
Lazy broadcast_to(Builder& b, Lazy x, const Exprs& shape);
/// Broadcasts the operands together and combines their elements.
Lazy zip(Builder& b, const Lazies& operands, const Builder::Formula& combine);
Lazy filled(Builder& b, const Exprs& shape, Expr value);
Lazy each(Builder& b, Lazy x, const std::function<Expr(Expr)>& formula);
/// Floats that become float16 or bfloat16 keep their digits for a later conversion, unlike those of `cast`.
Lazy convert(Builder& b, Lazy x, DType type);

/// The shape must have as many elements.
Lazy reshape(Builder& b, Lazy x, const Exprs& shape);
Lazy transpose(Builder& b, Lazy x, std::span<const int64_t> order);
Lazy concatenate(Builder& b, const Lazies& parts, size_t axis);
/// A negative amount crops.
Lazy pad_with(Builder& b, Lazy x, Indices before, Indices after, Expr value);

/// Folds a formula of a tensor's indices over the marked axes, which are kept with size 1.
Lazy fold_axes(Builder& b, Op combiner, const Exprs& shape, const std::vector<bool>& axes, DType type,
               const Builder::Formula& formula);
Lazy fold_axes(Builder& b, Op combiner, Lazy x, const std::vector<bool>& axes);
/// The position of the largest or smallest element along an axis, which is kept with size 1.
Lazy position_of_extreme(Builder& b, Op combiner, Lazy x, size_t axis, bool prefers_last);

/// What an element adds to the sum of a p-norm, and the norm that such a sum stands for.
Expr norm_term(Expr x, int64_t p);
Expr norm_root(Expr sum, int64_t p);

/// Checks indices into an axis of this size, and gives them as int64 counted from its start.
Lazy checked_indices(Builder& b, Lazy indices, Expr size);
/// Checks that integers are from 0 to `most`, and gives them as int64. `what` names one of them in the message.
Lazy checked_range(Builder& b, Lazy values, Expr most, std::string_view what);

}  // namespace clew::native
