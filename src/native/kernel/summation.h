// How a sum of reals is cut into blocks, so that its error is bounded whatever its length and its schedule.
#pragma once

#include "native/kernel/expr.h"

namespace clew::native {

/// A term that passes through n additions of floats is off by n · 2⁻²⁴ at most, and the promise of 3e-5 allows 503.
/// Those beyond this many are left for the work on one term and for adding up lanes and partial sums.
constexpr int64_t kMaxAdditions = 464;

/// Each block is summed from zero and then added to a total.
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
