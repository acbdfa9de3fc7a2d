#include "native/lower/activations.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>

#include "types/fail.h"

namespace clew::native {
namespace {

struct NamedActivation {
  std::string_view name;
  Expr (*formula)(Expr x, double alpha, double beta);
  /// The defaults of the parameters that it takes.
  std::optional<double> alpha, beta;
};

constexpr auto kActivations = std::to_array<NamedActivation>({
    {"Relu", [](Expr x, double, double) { return max(x, 0); }},
    {"Tanh", [](Expr x, double, double) { return call("tanh", x); }},
    {"Sigmoid", [](Expr x, double, double) { return sigmoid(x); }},
    {"Softsign", [](Expr x, double, double) { return x / (abs(x) + 1); }},
    {"Softplus", [](Expr x, double, double) { return softplus(x); }},
    {"LeakyRelu", [](Expr x, double alpha, double) { return leaky_relu(x, alpha); }, 0.01},
    {"ThresholdedRelu", [](Expr x, double alpha, double) { return select(x > like(x, alpha), x, like(x, 0)); }, 1},
    {"Elu", [](Expr x, double alpha, double) { return elu(x, alpha); }, 1},
    {"Affine", [](Expr x, double alpha, double beta) { return x * like(x, alpha) + like(x, beta); }, 1, 0},
    {"ScaledTanh", [](Expr x, double alpha, double beta) { return like(x, alpha) * call("tanh", x * like(x, beta)); },
     1, 1},
    {"HardSigmoid", hard_sigmoid, 0.2, 0.5},
    {"HardSwish", [](Expr x, double, double) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }},
    {"Selu", [](Expr x, double alpha, double gamma) { return like(x, gamma) * elu(x, alpha); }, 1.67326319, 1.05070102},
    {"ParametricSoftplus",
     [](Expr x, double alpha, double beta) { return like(x, alpha) * softplus(x * like(x, beta)); }, 1, 1},
    {"Clip", [](Expr x, double low, double high) { return clamp(x, like(x, low), like(x, high)); }, -HUGE_VAL,
     HUGE_VAL},
});

double take(std::vector<float>& list, std::optional<double> otherwise) {
  if (!otherwise || list.empty()) return otherwise.value_or(0);
  const double value = list.front();
  list.erase(list.begin());
  return value;
}

}  // namespace

Activation activation_named(std::string_view name, std::vector<float>& alphas, std::vector<float>& betas) {
  const auto* row =
      std::ranges::find_if(kActivations, [&](const auto& known) { return boost::iequals(known.name, name); });
  if (row == kActivations.end()) fail("there is no activation \"{}\"", name);
  return [row, alpha = take(alphas, row->alpha), beta = take(betas, row->beta)](Expr x) {
    return row->formula(x, alpha, beta);
  };
}

}  // namespace clew::native
