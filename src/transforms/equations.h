// Einsum's equations, with a letter for each axis.
#pragma once

#include "transforms/step.h"

namespace clew::transforms {

struct Equation {
  std::vector<std::string> inputs;
  std::string result;

  /// Spells out the ellipses, and the result if it is implicit.
  explicit Equation(const Step& einsum);
  Equation(std::vector<std::string> inputs, std::string result)
      : inputs(std::move(inputs)), result(std::move(result)) {}

  char unused_letter() const;
  Term apply(const Terms& operands) const;
};

}  // namespace clew::transforms
