// Nodes that stand for a transformed function while a trace goes on. They are expanded once all sizes are settled.
#pragma once

#include "ir/graph.h"

namespace clew::ops {

/// The region "body" is the function. It has an input for each of the arguments x, and outputs y.
///
/// | Operator | Inputs | Outputs |
/// |---|---|---|
/// | Jvp | x, dx | y, dy |
/// | Vjp | x, dy | y, dx. The last y may lack a dy. If all do, the first is one number, with a dy of 1 |
/// | Jacobian | x | For each y, one for each x. The attribute "mode" may be "forward" or "reverse" |
/// | Vmap | x, with a first axis more | y, likewise |
inline constexpr std::string_view transformation_domain = "clew.transforms";

inline bool is_transformation(const ir::Node& node) {
  return node.domain == transformation_domain && node.version == 0;
}

/// What the body is given.
std::vector<Type> transformed_arguments(std::string_view op, std::span<const Type> inputs);
/// The types of the outputs, once the body is typed. Throws if the seeds or the lengths do not fit.
std::vector<Type> transformed_results(const ir::Node& node);

}  // namespace clew::ops
