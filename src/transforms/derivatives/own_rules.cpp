// Rules that users give. One is linear in its seeds, so differentiating it by those gives the other mode.
#include "ir/own_derivatives.h"
#include "transforms/derivatives/modes.h"
#include "transforms/derivatives/rules.h"
#include "types/fail.h"

namespace clew::transforms {
namespace {

class OwnRule {
 public:
  explicit OwnRule(const Step& s)
      : s_(s),
        body_(*workspace().model.function_called_by(s.node)->body),
        call_(ir::call_of_rule(body_)),
        arguments_(ir::count_arguments(call_)) {}

  Terms arguments() const { return part(s_.inputs(), 0, arguments_); }
  Terms results() const { return part(terms_of(s_.node.outputs), 0, body_.outputs.size() - call_.outputs.size()); }

  template <class Flags>
  void check_captures(const Flags& is_differentiated) const {
    if (std::ranges::any_of(part(is_differentiated, arguments_), [](auto flag) { return static_cast<bool>(flag); }))
      fail("it has its own rule, and captures a value that is differentiated: make that an argument");
  }

  /// Seeds that are none become zeros in the shape of `models`.
  Terms apply(Terms seeds, const Terms& models) const {
    seeds.resize(models.size());
    for (size_t i = 0; i < seeds.size(); ++i) seeds[i] = seeds[i] ? seeds[i] : zeros_like(models[i]);
    Terms operands = joined(arguments(), results(), seeds);
    for (const ir::Value* other : part(call_.inputs, operands.size())) {
      const size_t position = std::ranges::find(body_.inputs, other) - body_.inputs.begin();
      operands.push_back(other->constant ? builder().constant(other->constant) : s_[position]);
    }
    const ir::Graph& rule = *workspace().model.function_called_by(call_)->body;
    return terms_of(spliced(rule, values_of(operands)));
  }

  /// From terms like what the rule gives to terms like its seeds.
  Terms transpose(const Terms& given, const Terms& models) const {
    Terms seeds;
    for (const Term model : models) seeds.push_back(op("Identity", {zeros_like(model)}));
    const size_t first = current_graph().nodes.size();
    const Terms results = apply(seeds, models);
    return pull_back(first, seeds, results, given);
  }

 private:
  const Step& s_;
  const ir::Graph& body_;
  const ir::Node& call_;
  size_t arguments_;
};

/// Zero where an argument's adjoint meets only zeros of the results' adjoints. A rule says nothing of which elements
/// meet, so they are taken to be those that agree along the leading axes that are alike, as the items of a batch do.
Term reach_of(const Terms& g, Term adjoint) {
  Term total;
  for (const Term each : g) {
    if (!each) continue;
    int64_t alike = 0;
    while (alike < std::min(each.rank(), adjoint.rank()) && same_size(each, alike, adjoint, alike)) ++alike;
    // Within an item that is a matrix, every element may meet every other.
    if (each.rank() > 1) alike = std::min<int64_t>(alike, 1);
    total = total + with_trailing(cast(sum(abs(each), range(alike, each.rank())), adjoint.dtype()), adjoint.rank());
  }
  return total;
}

}  // namespace

Derivative own_derivative(const ir::Node& call) {
  const bool is_forward = call.domain == ir::forward_rule_domain;
  const auto forward = [=](const Step& s, const Terms& tangents) {
    const OwnRule rule(s);
    rule.check_captures(tangents);
    return is_forward ? rule.apply(tangents, rule.arguments()) : rule.transpose(tangents, rule.results());
  };
  const auto backward = [=](const Pull& p) {
    const OwnRule rule(p);
    rule.check_captures(p.is_wanted);
    const Terms adjoints = is_forward ? rule.transpose(p.g, rule.arguments()) : rule.apply(p.g, rule.results());
    for (size_t i = 0; i < adjoints.size(); ++i)
      p.give(i, [&] {
        return p.is_masked && adjoints[i] ? without_idle_nans(adjoints[i], reach_of(p.g, adjoints[i])) : adjoints[i];
      });
  };
  return {forward, backward};
}

}  // namespace clew::transforms
