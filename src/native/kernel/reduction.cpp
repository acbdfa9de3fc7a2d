#include "native/kernel/reduction.h"

#include <algorithm>
#include <cmath>

#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

/// Long enough that starting a block costs a register tile under 1%, and leaves room for 80 blocks.
constexpr double kMaxBlock = 384;

}  // namespace

Step step_of(Expr reduction) {
  const Expr term = reduction->args[0];
  if (reduction->combiner() != Op::add) return Step::fold;
  if (term->op == Op::dot && term->args[0] == constant(term->type, 0)) return Step::dot;
  return term->op == Op::mul ? Step::multiply_add : Step::fold;
}

Reduction::Reduction(Expr reduction) : expr(reduction), step(step_of(reduction)) {
  visit(expr->operands().first(1), [&](Expr e) {
    const bool is_operand = (e->op == Op::read || e->op == Op::load) && varies(e);
    if (is_operand) operands.push_back(e);
    return e->has_reads;
  });
}

bool Reduction::varies(Expr part) const {
  return std::ranges::any_of(axes(), [&](Expr axis) { return part.uses(axis); });
}

bool Reduction::is_reused_along(Expr axis) const {
  return std::ranges::any_of(operands, [&](Expr operand) { return !operand.uses(axis); });
}

bool Reduction::reuses_all() const {
  const auto is_reused = [&](Expr x) { return !std::ranges::all_of(expr->axes, [&](Expr a) { return x.uses(a); }); };
  return !operands.empty() && std::ranges::all_of(operands, is_reused);
}

Reductions reductions_in(Indices roots) {
  Reductions all;
  visit(roots, [&](Expr e) {
    if (e->op == Op::reduce) all.emplace_back(e);
    return e->has_reduce;
  });
  return all;
}

std::optional<SumBlocks> blocks_of(Expr reduction) {
  if (reduction->combiner() != Op::add || !is_real(reduction->type)) return std::nullopt;
  const Indices axes = reduction->reduced_axes();
  const auto steps = [&](size_t i) { return static_cast<double>(axes[i]->bounds.high + 1); };
  double terms = 1;
  for (size_t i = 0; i < axes.size(); ++i) terms *= steps(i);
  if (terms <= kMaxAdditions) return std::nullopt;

  size_t axis = axes.size() - 1;
  double inner = 1;
  while (inner * steps(axis) <= kMaxBlock) inner *= steps(axis--);
  const double cuts = std::ceil(steps(axis) / std::floor(kMaxBlock / inner)), length = std::ceil(steps(axis) / cuts);
  const double blocks = terms / inner / steps(axis) * cuts;
  return SumBlocks{axis, static_cast<int64_t>(length),
                   reduction->type == DType::float32 && length * inner + blocks > kMaxAdditions};
}

}  // namespace clew::native
