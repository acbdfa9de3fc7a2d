#include "native/lower/open_sizes.h"

#include "native/machine/costs.h"

namespace clew::native {
namespace {

int64_t likely_batch(Type type) {
  double item = 1;
  for (const Dim& dim : type.dims().subspan(1))
    item *= static_cast<double>(dim.is_fixed() ? dim.size : cost::kLikelySize);
  return type.dims().size() > 2 && item >= cost::kLeastSingleItem ? 1 : cost::kLikelyBatch;
}

}  // namespace

bool has_open_batch(Type type) {
  return type && type.is_tensor() && type.has_rank() && type.dims().size() > 1 && !type.dims()[0].is_fixed();
}

Exprs sizes_of_input(Type type, bool is_declared, Sizes most) {
  Exprs sizes;
  for (const Dim& dim : type.dims()) {
    const bool is_fixed = is_declared ? dim.is_fixed() : dim.size == 1;
    const bool is_batch = is_declared && sizes.empty() && has_open_batch(type);
    const int64_t likely = is_batch ? likely_batch(type) : cost::kLikelySize;
    sizes.push_back(is_fixed ? Expr(dim.size) : new_size(0, likely, most.empty() ? kMaxSize : most[sizes.size()]));
  }
  return sizes;
}

void build_in_small_sizes(Builder& b, Type type, const Guessing& guessing, Exprs& sizes) {
  if (guessing.has_single_items && has_open_batch(type) && b.assume(equal(sizes[0], 1), "the batch is one"))
    sizes[0] = 1;
  if (sizes.size() < 2 || sizes.back().integer() || !is_real(type.dtype()) || !guessing.builds_in_sizes) return;
  const Expr is_tiny = (sizes.back() <= cost::kShortLoop) & (product_of(sizes) >= cost::kLeastElementsToRecompile);
  if (const Expr sample = b.givens().sample_of(is_tiny); sample && sample.is(1)) {
    sizes.back() = b.specialise(sizes.back(), "the length of a tiny last axis");
  } else if (guessing.compiles_again) {
    b.assume(~is_tiny, "a large input has no tiny last axis");
  }
}

}  // namespace clew::native
