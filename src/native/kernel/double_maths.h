// The common functions of double as plain arithmetic. They are as exact as the C library's.
#pragma once

#include "native/kernel/maths.h"

namespace clew::native {

/// As `expand_call`.
Expansion expand_call_of_doubles(Expr call, const Machine& machine);

/// What such functions are written with.
namespace doubles {

Expr f64(double value);
/// In Estrin's order, whose chain of dependent steps is short.
Expr series(Expr x, int count, const std::function<double(int)>& coefficient);
double inverse_factorial(int n);
/// For the low bits of an integer, which must leave the result a normal number.
Expr power_of_two(Expr exponent);
Expr with_sign_of(Expr magnitude, Expr x);

}  // namespace doubles
}  // namespace clew::native
