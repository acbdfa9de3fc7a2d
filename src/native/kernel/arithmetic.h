// Building expressions on data. Constants fold as they are built, so LLVM gets little.
#pragma once

#include "native/kernel/expr.h"
#include "native/kernel/index.h"

namespace clew::native {

/// Operands have one type, except that an int64 constant takes the type of the other.
Expr apply(Op op, Expr a);
Expr apply(Op op, Expr a, Expr b);

/// A number of the same type as `model`.
Expr like(Expr model, double value);

inline Expr operator/(Expr a, Expr b) { return apply(Op::div, a, b); }
inline Expr operator-(Expr a) { return apply(Op::neg, a); }
inline Expr operator&(Expr a, Expr b) { return apply(Op::bit_and, a, b); }
inline Expr operator|(Expr a, Expr b) { return apply(Op::bit_or, a, b); }
inline Expr operator^(Expr a, Expr b) { return apply(Op::bit_xor, a, b); }
inline Expr operator~(Expr a) { return apply(Op::bit_not, a); }
inline Expr operator<<(Expr a, Expr b) { return apply(Op::shift_left, a, b); }
inline Expr operator>>(Expr a, Expr b) { return apply(Op::shift_right, a, b); }
inline Expr operator<(Expr a, Expr b) { return apply(Op::less, a, b); }
inline Expr operator<=(Expr a, Expr b) { return apply(Op::less_equal, a, b); }
inline Expr operator>(Expr a, Expr b) { return b < a; }
inline Expr operator>=(Expr a, Expr b) { return b <= a; }
inline Expr equal(Expr a, Expr b) { return apply(Op::equal, a, b); }
inline Expr is_nan(Expr a) { return ~equal(a, a); }
inline Expr min(Expr a, Expr b) { return apply(Op::min, a, b); }
inline Expr max(Expr a, Expr b) { return apply(Op::max, a, b); }
inline Expr clamp(Expr a, Expr low, Expr high) { return min(max(a, low), high); }
inline Expr abs(Expr a) { return apply(Op::abs, a); }
inline Expr sqrt(Expr a) { return apply(Op::sqrt, a); }

/// a·b + c, rounded once where the machine can. Besides this, only a term of a reduction is ever fused.
Expr fma(Expr a, Expr b, Expr c);
Expr dot(Dot kind, Expr sum, Expr a, Expr b);
/// `values[index]`.
Expr pick(Expr index, Indices values);
/// Both sides are evaluated, so both must be safe to read.
Expr select(Expr condition, Expr then, Expr otherwise);
/// A real saturates to an integer, with NaN as 0; an integer wraps to a narrower one.
Expr cast(DType type, Expr a);
Expr bit_cast(DType type, Expr a);
/// `function` is a string literal.
Expr call(const char* function, Expr a, Expr b = {});

/// What folding nothing gives.
Expr identity_of(Op combiner, DType type);
/// Constants among `axes` stand for axes of extent 1, and are left out.
Expr reduce(Op combiner, Expr body, Indices axes);
Expr reduce_lanes(Op combiner, Expr body, int lanes);

Expr load(Buffer& buffer, Expr position);
/// `type` may be that of a word of several elements.
Expr load(DType type, Buffer& buffer, Expr position, Expr mask = {});

}  // namespace clew::native
