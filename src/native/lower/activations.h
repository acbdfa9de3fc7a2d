// Activation functions that several operators apply.
#pragma once

#include <functional>
#include <numbers>
#include <string_view>
#include <vector>

#include "native/kernel/arithmetic.h"

namespace clew::native {

inline Expr sigmoid(Expr x) { return like(x, 1) / (call("exp", -x) + 1); }
inline Expr swish(Expr x, double alpha = 1) { return x * sigmoid(x * like(x, alpha)); }
inline Expr softplus(Expr x) { return max(x, 0) + call("log1p", call("exp", -abs(x))); }
inline Expr leaky_relu(Expr x, double alpha) { return select(x < 0, x * like(x, alpha), x); }
inline Expr hard_sigmoid(Expr x, double alpha, double beta) { return clamp(x * like(x, alpha) + like(x, beta), 0, 1); }
inline Expr elu(Expr x, double alpha, double scale = 1) {
  return select(x > 0, x, like(x, alpha) * (call("exp", x / like(x, scale)) - 1));
}

inline Expr gelu(Expr x, bool is_by_tanh) {
  using namespace std::numbers;
  const Expr curve = is_by_tanh ? call("tanh", like(x, sqrt2 * inv_sqrtpi) * (x + like(x, 0.044715) * x * x * x))
                                : call("erf", x * like(x, 1 / sqrt2));
  return like(x, 0.5) * x * (curve + 1);
}

using Activation = std::function<Expr(Expr)>;
/// As an attribute names it, in any case. Each parameter that it has is taken from the front of its list, if that has
/// any.
Activation activation_named(std::string_view name, std::vector<float>& alphas, std::vector<float>& betas);

}  // namespace clew::native
