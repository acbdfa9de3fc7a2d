// The loops of reductions.
#include <algorithm>
#include <numeric>

#include "native/codegen/dots.h"
#include "native/codegen/kernels.h"
#include "native/codegen/operations.h"
#include "native/codegen/values.h"
#include "native/kernel/arithmetic.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"

namespace clew::native {

using llvm::Value;

/// The copies of one reduction in a tile, which run in the same loops.
class Values::ReductionLoops {
 public:
  ReductionLoops(Values& values, Exprs copies, Indices prefetches)
      : values_(values), ir_(values.ir_), copies_(std::move(copies)), axes_(copies_[0]->reduced_axes()) {
    // The parts of a reduction in ways may share their outer axes.
    const auto is_open = [&](Expr axis) {
      return std::ranges::count(axes_, axis) + std::ranges::count(values_.open_axes_, axis) > 0;
    };
    std::ranges::copy_if(prefetches, std::back_inserter(prefetches_),
                         [&](Expr e) { return e.uses(axes_.back()) && std::ranges::all_of(e->axes, is_open); });
  }

  Carried emit() {
    const std::optional<SumBlocks> blocks = blocks_of(copies_[0]);
    if (!blocks) return steps(axes_, identities());
    if (blocks->has_wide_total) return with_wide_totals(*blocks);
    return over_blocks(*blocks, [&](const Carried& parts, Carried totals) {
      for (size_t i = 0; i < totals.size(); ++i) totals[i] = ir_.CreateFAdd(totals[i], parts[i]);
      return totals;
    });
  }

 private:
  using Body = std::function<Carried(const Carried&)>;

  Carried identities() {
    Carried first;
    for (const Expr e : copies_) first.push_back(values_.widened(identity_of(e->combiner(), e->type), e->lanes));
    return first;
  }

  Carried nest(Indices axes, const Carried& first, const Body& body) {
    if (axes.empty()) return body(first);
    return values_.loop(axes[0], ir_.getInt64(0), values_(axes[0]->extent), first,
                        [&](const Carried& inner) { return nest(axes.subspan(1), inner, body); });
  }

  Value* accumulate(Expr reduction, Value* sum) {
    const Expr body = reduction->args[0];
    const auto operand = [&](size_t i) { return values_.widened(body->args[i], reduction->lanes); };
    const Machine& machine = values_.frame_.machine;
    const Step step = step_of(reduction);
    if (step == Step::dot) return emit_dot(ir_, machine, body->dot(), sum, operand(1), operand(2));
    if (step == Step::multiply_add && is_real(body->type)) return emit_fma(ir_, machine, operand(0), operand(1), sum);
    // The running value comes second, which keeps the test for NaN of a min or max out of its chain.
    return emit_operation(ir_, reduction->combiner(), reduction->type, {values_(body), sum});
  }

  Carried steps(Indices axes, const Carried& first) {
    return nest(axes, first, [&](Carried sums) {
      Exprs bodies;
      for (const Expr e : copies_) bodies.push_back(e->args[0]);
      values_.emit_reductions(bodies);
      values_.emit_in_step(bodies.size() <= kMaxInStep ? Indices(bodies) : Indices(), prefetches_);
      for (size_t i = 0; i < sums.size(); ++i) sums[i] = accumulate(copies_[i], sums[i]);
      return sums;
    });
  }

  /// `add` gets the sums of each block, and what it gave for the block before.
  Carried over_blocks(const SumBlocks& blocks, const std::function<Carried(const Carried&, const Carried&)>& add) {
    const Expr cut = axes_[blocks.axis];
    const Indices inner = axes_.subspan(blocks.axis + 1);
    Exprs outer(axes_.begin(), axes_.begin() + static_cast<ptrdiff_t>(blocks.axis));
    const Expr block = outer.emplace_back(blocks.length == 1 ? cut : new_axis(ceil_div(cut->extent, blocks.length)));
    return nest(outer, identities(), [&](const Carried& before) {
      if (block == cut) return add(steps(inner, identities()), before);
      const Expr begin = block * blocks.length, end = min(begin + blocks.length, cut->extent);
      const Body run = [&](const Carried& sums) { return steps(inner, sums); };
      return add(values_.loop(cut, values_(begin), values_(end), identities(), run), before);
    });
  }

  /// The totals are doubles on the stack. A length that is not known is often short, and then they are not touched.
  Carried with_wide_totals(const SumBlocks& blocks) {
    const int lanes = std::ranges::max(copies_, {}, [](Expr e) { return e->lanes; })->lanes;
    llvm::Type *narrow = register_type(ir_.getContext(), DType::float32, lanes),
               *wide = register_type(ir_.getContext(), DType::float64, lanes);
    const int64_t count = std::ssize(copies_);
    Value *floats = emit_stack(ir_, narrow, count), *totals = emit_stack(ir_, wide, count);
    const auto float_of = [&](size_t i) { return ir_.CreateConstGEP1_64(narrow, floats, i); };
    // A loop keeps the code small, and the totals out of the registers that the tile needs.
    const auto for_each_copy = [&](const std::function<void(Value * single, Value * total)>& action) {
      const Expr copy = new_axis(kMaxSize);
      values_.loop(copy, ir_.getInt64(0), ir_.getInt64(count), {}, [&](const Carried& nothing) {
        action(ir_.CreateGEP(narrow, floats, values_(copy)), ir_.CreateGEP(wide, totals, values_(copy)));
        return nothing;
      });
    };
    Value* is_long =
        values_((axes_[blocks.axis]->extent > blocks.length) | (product_of(extents_of(axes_.first(blocks.axis))) > 1));

    values_.branch(is_long, [&] {
      for_each_copy(
          [&](Value* /*single*/, Value* total) { ir_.CreateStore(llvm::Constant::getNullValue(wide), total); });
    });
    const Carried last = over_blocks(blocks, [&](const Carried& parts, const Carried& /*before*/) {
      values_.branch(is_long, [&] {
        for (size_t i = 0; i < parts.size(); ++i) ir_.CreateStore(parts[i], float_of(i));
        for_each_copy([&](Value* single, Value* total) {
          Value* part = ir_.CreateFPExt(ir_.CreateLoad(narrow, single), wide);
          ir_.CreateStore(ir_.CreateFAdd(ir_.CreateLoad(wide, total), part), total);
        });
      });
      return parts;
    });
    return values_.amend(is_long, last, [&] {
      for_each_copy([&](Value* single, Value* total) {
        ir_.CreateStore(ir_.CreateFPTrunc(ir_.CreateLoad(wide, total), narrow), single);
      });
      Carried sums;
      for (size_t i = 0; i < last.size(); ++i) sums.push_back(ir_.CreateLoad(last[i]->getType(), float_of(i)));
      return sums;
    });
  }

  Values& values_;
  llvm::IRBuilder<>& ir_;
  Exprs copies_, prefetches_;
  Indices axes_;
};

void Values::emit_reductions(Indices roots, Indices prefetches) {
  Exprs pending;
  visit(roots, [&](Expr e) {
    if (known_.contains(e)) return false;
    if (e->op == Op::reduce) pending.push_back(e);
    return e->op != Op::reduce && e->has_reduce;
  });
  while (!pending.empty()) {
    const Indices axes = pending[0]->reduced_axes();
    const auto rest =
        std::ranges::stable_partition(pending, [&](Expr e) { return std::ranges::equal(e->reduced_axes(), axes); });
    const Exprs copies(pending.begin(), rest.begin());
    pending.erase(pending.begin(), rest.begin());
    const Carried results = ReductionLoops(*this, copies, prefetches).emit();
    for (size_t i = 0; i < copies.size(); ++i) remember(copies[i], results[i]);
  }
}

Value* Values::emit_reduce_lanes(Expr e) {
  int lanes = e->args[1]->lanes;
  Value* value = widened(e->args[0], lanes);
  if (e->type == DType::boolean && e->combiner() == Op::max) return ir_.CreateOrReduce(value);
  if (e->type == DType::boolean && e->combiner() == Op::min) return ir_.CreateAndReduce(value);
  for (lanes /= 2; lanes >= 1; lanes /= 2) {
    std::vector<int> low(lanes), high(lanes);
    std::iota(low.begin(), low.end(), 0);
    std::iota(high.begin(), high.end(), lanes);
    const auto half = [&](const std::vector<int>& which) {
      return lanes > 1 ? ir_.CreateShuffleVector(value, which) : ir_.CreateExtractElement(value, which[0]);
    };
    value = emit_operation(ir_, e->combiner(), e->type, {half(low), half(high)});
  }
  return value;
}

}  // namespace clew::native
