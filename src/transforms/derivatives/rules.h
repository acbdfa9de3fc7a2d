// The derivative of each operator. A rule is of one of a few kinds, and its kind makes both modes from one formula.
#pragma once

#include <bitset>
#include <cmath>

#include "transforms/derivatives/adjoints.h"
#include "transforms/step.h"

namespace clew::transforms {

/// A node on the way back.
struct Pull : Step {
  /// The adjoint of each result; none where it is zero.
  Terms g;
  bool is_masked;
  /// Of each input.
  std::vector<bool> is_wanted;
  Adjoints& adjoints;

  bool wants(size_t i) const { return i < is_wanted.size() && is_wanted[i]; }
  Adjoint& to(size_t i) const { return adjoints.of((*this)[i], is_masked); }
  /// Writes the formula only if it is wanted.
  void give(size_t i, const std::function<Term()>& formula) const {
    if (wants(i)) to(i).add(formula());
  }
};

/// Where nothing was chosen, an infinite derivative must not turn a zero into NaN. `g` broadcasts to `adjoint`.
inline Term without_idle_nans(Term adjoint, Term g) { return where(equal(g, 0) & op("IsNaN", {adjoint}), 0, adjoint); }

/// A factor without those of its infinities and NaNs that meet only the zeros of a masked adjoint.
inline Term without_idle_factors(Term factor, Term is_met) {
  return where((abs(factor) < HUGE_VAL) | is_met, factor, 0);
}

/// Positions of inputs. The last stands for all later ones too.
using Inputs = std::bitset<8>;
inline constexpr Inputs kAllInputs = 0xFF, kFirstInput = 1;
inline bool has(Inputs inputs, size_t i) { return inputs[std::min(i, inputs.size() - 1)]; }

struct Derivative {
  /// From a tangent for each input to one for each result.
  using Forward = std::function<Terms(const Step&, const Terms& tangents)>;
  using Backward = std::function<void(const Pull&)>;

  /// Both are null if the results are constant wherever they are smooth.
  Forward forward;
  Backward backward;
  /// It is an error to ask for the derivative by any other.
  Inputs inputs = kAllInputs;
};

/// Null if there is no rule. The operator may still have a definition.
const Derivative* derivative_of(const ir::Node& node);

/// `scale` multiplies a term by the derivative of the result by input `i`, element by element.
Derivative pointwise(Term (*scale)(const Step&, size_t i, Term d), bool chooses = false);
/// The results are linear in these inputs together, once `changes` are made to the attributes.
Derivative linear(Inputs inputs, Derivative::Backward transpose, Attributes changes = {});
/// The result is linear in each input while the others stay.
Derivative multilinear(Derivative::Backward transpose);
/// It has the derivatives of this definition, whose own results are not used.
Derivative same_as(const Definition& definition, Inputs inputs = kAllInputs);
/// The transpose of a definition that is linear.
Derivative::Backward transpose_of(Definition definition);

Rows<Derivative> pointwise_derivatives();
Rows<Derivative> reduction_derivatives();
Rows<Derivative> shape_derivatives();
Rows<Derivative> indexing_derivatives();
Rows<Derivative> product_derivatives();
Rows<Derivative> window_derivatives();
Rows<Derivative> sampling_derivatives();
Rows<Derivative> sequence_derivatives();

/// The rule of a function that brings its own.
Derivative own_derivative(const ir::Node& call);

}  // namespace clew::transforms
