// What a reduction does in each step, and how a long sum is cut into blocks. No pass works either out for itself.
#pragma once

#include "native/kernel/expr.h"

namespace clew::native {

/// How a term joins the running value.
enum class Step : uint8_t {
  /// By the reduction's operator, once it has been computed.
  fold,
  /// As the two factors of a multiply-add.
  multiply_add,
  /// As the two words of `Op::dot`.
  dot,
};
Step step_of(Expr reduction);

struct Reduction {
  explicit Reduction(Expr reduction);

  Expr expr;
  Step step;
  /// The reads or loads that change from step to step.
  Exprs operands;

  Expr term() const { return expr->args[0]; }
  Indices axes() const { return expr->reduced_axes(); }
  /// Whether a part of the term changes from step to step.
  bool varies(Expr part) const;
  /// Whether some operand is the same all along an outer axis, so that a tile along it loads that operand once.
  bool is_reused_along(Expr axis) const;
  /// Whether it is a product of matrices, or like one: it has several operands, and each serves several results.
  bool reuses_all() const;
};
using Reductions = std::vector<Reduction>;
Reductions reductions_in(Indices roots);

/// A term that passes through n additions of floats is off by n · 2⁻²⁴ at most, and the promise of 3e-5 allows 503.
/// Those beyond this many are left for the work on one term and for adding up lanes and partial sums.
constexpr int64_t kMaxAdditions = 464;

/// Each block is summed from zero and then added to a total, which bounds the error whatever the schedule.
struct SumBlocks {
  /// The position of the axis that is cut. A block holds all of each later axis, and one step of each earlier one.
  size_t axis;
  /// The steps of that axis in a block.
  int64_t length;
  /// Whether there may be so many blocks that their total has to be a double.
  bool has_wide_total;
};

/// Empty if the reduction is no sum of reals, or is short enough as it is.
std::optional<SumBlocks> blocks_of(Expr reduction);

}  // namespace clew::native
