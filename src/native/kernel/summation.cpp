#include "native/kernel/summation.h"

#include <cmath>

namespace clew::native {
namespace {

/// Long enough that starting a block costs a register tile under 1%, and leaves room for 80 blocks.
constexpr double kMaxBlock = 384;

}  // namespace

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
