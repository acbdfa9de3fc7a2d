// The steps of gradient descent in ai.onnx.preview.training.
#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// One element of a step, in the type of the weight.
struct Step {
  const Call& c;
  Expr rate, count, weight;
  /// With the regularisation's.
  Expr gradient;
  Indices state;

  Expr real(std::string_view name) const { return like(weight, c.real(name)); }
};

/// Each gives the new weight and then the new state.
Exprs adagrad(const Step& s) {
  const Expr squares = s.state[0] + s.gradient * s.gradient, rate = s.rate / (s.count * s.real("decay_factor") + 1);
  return {s.weight - rate * s.gradient / (sqrt(squares) + s.real("epsilon")), squares};
}

Exprs adam(const Step& s) {
  const Expr alpha = s.real("alpha"), beta = s.real("beta");
  const Expr velocity = alpha * s.state[0] + (1 - alpha) * s.gradient;
  const Expr squares = beta * s.state[1] + (1 - beta) * s.gradient * s.gradient;
  const Expr unbiased = s.c.b.bind(s.rate * sqrt(1 - call("pow", beta, s.count)) / (1 - call("pow", alpha, s.count)));
  const Expr change = select(s.count > 0, unbiased, s.rate) * velocity / (sqrt(squares) + s.real("epsilon"));
  return {(1 - s.real("norm_coefficient_post")) * (s.weight - change), velocity, squares};
}

Exprs momentum(const Step& s) {
  const Expr alpha = s.real("alpha");
  const Expr velocity = alpha * s.state[0] + select(s.count > 0, s.real("beta"), like(alpha, 1)) * s.gradient;
  const bool looks_ahead = s.c.choice("mode", {"standard", "nesterov"}) == 1;
  return {s.weight - s.rate * (looks_ahead ? s.gradient + alpha * velocity : velocity), velocity};
}

/// After the rate and the count come all the weights, then all their gradients, then each kind of state.
auto optimiser(size_t states, Exprs (*rule)(const Step&)) {
  return [=](const Call& c) {
    const Expr rate = c.b.only_element(c[0], "the rate"), count = c.index(1, "the count");
    const size_t kinds = 2 + states, tensors = (c.inputs.size() - 2) / kinds;
    if (2 + tensors * kinds != c.inputs.size()) fail("each weight needs {} inputs", kinds);
    Lazies results((1 + states) * tensors);
    for (size_t i = 0; i < results.size(); ++i) {
      const DType type = c[2 + i % tensors].type();
      Lazies operands;
      for (size_t kind = 0; kind < kinds; ++kind)
        operands.push_back(convert(c.b, c[2 + kind * tensors + i % tensors], type));
      results[i] = zip(c.b, operands, [&](Indices x) {
        const Expr gradient = like(x[0], c.real("norm_coefficient")) * x[0] + x[1];
        return rule({c, cast(type, rate), cast(type, count), x[0], gradient, x.subspan(2)})[i / tensors];
      });
    }
    return results;
  };
}

}  // namespace

Operators optimiser_operators() {
  return {{"ai.onnx.preview.training.Adagrad", optimiser(1, adagrad)},
          {"ai.onnx.preview.training.Adam", optimiser(2, adam)},
          {"ai.onnx.preview.training.Momentum", optimiser(1, momentum)}};
}

}  // namespace clew::native
