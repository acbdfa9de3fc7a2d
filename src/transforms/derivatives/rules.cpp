#include "transforms/derivatives/rules.h"

#include "ir/own_derivatives.h"
#include "transforms/derivatives/modes.h"

namespace clew::transforms {

const Derivative* derivative_of(const ir::Node& node) {
  static const Table<Derivative> table{pointwise_derivatives(), reduction_derivatives(), shape_derivatives(),
                                       indexing_derivatives(),  product_derivatives(),   window_derivatives(),
                                       sampling_derivatives(),  sequence_derivatives()};
  static const Derivative none, forward = own_derivative({.domain = std::string(ir::forward_rule_domain)}),
                                reverse = own_derivative({.domain = std::string(ir::reverse_rule_domain)});
  if (node.domain == ir::stopped_domain) return &none;
  if (ir::has_rule(node)) return node.domain == ir::forward_rule_domain ? &forward : &reverse;
  return table.find(node);
}

Derivative pointwise(Term (*scale)(const Step&, size_t, Term), bool chooses) {
  const auto forward = [=](const Step& s, const Terms& tangents) {
    Term total;
    for (size_t i = 0; i < tangents.size(); ++i) {
      if (tangents[i]) total = total + scale(s, i, cast(tangents[i], s.result().dtype()));
    }
    return Terms{s.node.inputs.size() == 1 ? total : broadcast_like(total, s.result())};
  };
  const auto backward = [=](const Pull& p) {
    for (size_t i = 0; i < p.node.inputs.size(); ++i) {
      if (!p.wants(i)) continue;
      Term g = scale(p, i, p.g[0]);
      if (p.is_masked && !chooses && g != p.g[0]) g = without_idle_nans(g, p.g[0]);
      if (p.node.inputs.size() > 1) g = sum_to(g, p.result(), p[i]);
      p.adjoints.of(p[i], p.is_masked || chooses).add(cast(g, p[i].dtype()));
    }
  };
  return {forward, backward};
}

Derivative linear(Inputs inputs, Derivative::Backward transpose, Attributes changes) {
  const auto forward = [=, changes = std::move(changes)](const Step& s, const Terms& tangents) {
    Terms operands = s.inputs();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (has(inputs, i) && operands[i]) operands[i] = tangents[i] ? tangents[i] : zeros_like(operands[i]);
    }
    return again(s.node, operands, changes);
  };
  return {forward, std::move(transpose), inputs};
}

Derivative multilinear(Derivative::Backward transpose) {
  const auto forward = [](const Step& s, const Terms& tangents) {
    Term total;
    for (size_t i = 0; i < tangents.size(); ++i) {
      Terms operands = s.inputs();
      operands[i] = tangents[i];
      if (operands[i]) total = total + again(s.node, operands)[0];
    }
    return Terms{total};
  };
  return {forward, std::move(transpose)};
}

Derivative::Backward transpose_of(Definition definition) {
  return [definition = std::move(definition)](const Pull& p) {
    const size_t first = current_graph().nodes.size();
    Terms sources;
    for (size_t i = 0; i < p.node.inputs.size(); ++i) {
      if (p.wants(i)) sources.push_back(p[i]);
    }
    const Terms results = definition(p);
    pull_back(first, sources, results, p.g, p.is_masked, p.adjoints);
  };
}

Derivative same_as(const Definition& definition, Inputs inputs) {
  const auto forward = [=](const Step& s, const Terms& tangents) {
    const size_t first = current_graph().nodes.size();
    const Terms results = definition(s);
    return push_forward(first, s.inputs(), tangents, results);
  };
  return {forward, transpose_of(definition), inputs};
}

}  // namespace clew::transforms
