#include "native/schedule/axes.h"

#include <algorithm>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

/// Rewrites each reduction: `change` gets its body and axes.
void edit_reductions(FlatNest& nest, const std::function<void(Expr reduction, Expr& body, Exprs& axes)>& change) {
  Rewriter editor([&](Expr e, Rewriter& /*self*/) -> Expr {
    if (e->op != Op::reduce) return e->has_reduce ? Expr() : e;
    Expr body = e->args[0];
    Exprs axes(e->args.begin() + 1, e->args.end());
    change(e, body, axes);
    return reduce(e->combiner(), body, axes);
  });
  nest.rewrite([&](Expr e) { return editor(e); });
}

/// Puts two axes in the place of one, if the list has it. Gives the old counter in terms of the new ones.
Expr split_in(Exprs& axes, Expr axis, Expr inner_extent) {
  const auto at = std::ranges::find(axes, axis);
  if (at == axes.end()) return {};
  const Expr outer = new_axis(floor_div(axis->extent, inner_extent)), inner = new_axis(inner_extent);
  *at = inner;
  axes.insert(at, outer);
  return outer * inner_extent + inner;
}

bool try_split(FlatNest& nest) {
  for (const Expr quotient : collect(nest.exprs(), Op::quotient)) {
    for (const auto& [term, weight] : terms_of(quotient->args[0])) {
      const Expr divisor = quotient->args[1];
      if (term->op != Op::axis || weight < 1 || !divisor->axes.empty()) continue;
      const Expr axis = term, inner = floor_div(divisor, weight);
      if (inner * weight != divisor || inner.is(1) || inner == axis->extent || !floor_mod(axis->extent, inner).is(0))
        continue;
      if (const Expr counter = split_in(nest.axes, axis, inner)) {
        Rewriter replace = substitution({&axis, 1}, {&counter, 1});
        nest.rewrite([&](Expr e) { return replace(e); });
        return true;
      }
      bool is_split = false;
      edit_reductions(nest, [&](Expr /*reduction*/, Expr& body, Exprs& axes) {
        const Expr counter = split_in(axes, axis, inner);
        if (counter) body = substitute(body, axis, counter);
        is_split = is_split || counter;
      });
      if (is_split) return true;
    }
  }
  return false;
}

/// Inner axes come first, so that the stores for one step of an outer axis follow each other.
Exprs picking_axes(Indices values) {
  Exprs axes;
  for (const Expr choice : collect(values, Op::pick)) {
    const Expr axis = choice->args[0];
    if (axis->op == Op::axis && axis->extent.integer() && std::ranges::count(axes, axis) == 0) axes.push_back(axis);
  }
  std::ranges::sort(axes, std::greater(), [](Expr axis) { return axis->id; });
  return axes;
}

/// Each step would otherwise compute every value.
void unroll_picking_axes(FlatNest& nest) {
  constexpr size_t kMaxStores = 64;
  for (const Expr axis : picking_axes(nest.exprs())) {
    const auto at = std::ranges::find(nest.axes, axis);
    if (at == nest.axes.end() || nest.stores.size() * axis->extent->value > kMaxStores) continue;
    nest.axes.erase(at);
    std::vector<Store> unrolled;
    for (int64_t i = 0; i < axis->extent->value; ++i) {
      Rewriter fix = substitution({&axis, 1}, Exprs{i});
      for (const Store& store : nest.stores) unrolled.push_back({store.buffer, fix(store.position), fix(store.value)});
    }
    nest.stores = std::move(unrolled);
  }
}

void sort_by_stride(Exprs& axes, Expr position) {
  const auto distance = [&](Expr axis) {
    const Expr stride = stride_of(position, axis);
    if (!stride) return -1.0;
    return stride.integer() ? std::abs(static_cast<double>(stride->value)) : std::max(estimate(stride), 1.5);
  };
  if (std::ranges::none_of(axes, [&](Expr axis) { return distance(axis) < 0; })) {
    std::ranges::stable_sort(axes, std::greater(), distance);
  }
}

/// Two axes merge if the expressions depend on them only through outer · extent + inner.
void merge_neighbours(Exprs& axes, Exprs& exprs) {
  for (size_t i = axes.size(); i-- > 1;) {
    const Exprs pair{axes[i - 1], axes[i]};
    const Expr merged = new_axis(pair[0]->extent * pair[1]->extent), both = pair[0] * pair[1]->extent + pair[1];
    const bool strides_agree = std::ranges::all_of(collect(exprs, Op::load), [&](Expr e) {
      const Expr outer = stride_of(e->args[0], pair[0]), inner = stride_of(e->args[0], pair[1]);
      return !outer || !inner || outer == inner * pair[1]->extent;
    });
    if (!strides_agree) continue;
    Exprs candidate = substitution(pair, Exprs{0, merged})(exprs);
    if (substitution({&merged, 1}, {&both, 1})(candidate) != exprs) continue;
    exprs = std::move(candidate);
    axes[i - 1] = merged;
    axes.erase(axes.begin() + static_cast<ptrdiff_t>(i));
  }
}

}  // namespace

bool is_weights(Expr load) { return load->buffer().as<place::Constant>() != nullptr; }

Rewriter unclamper(Expr counter, const std::function<bool(Expr margin)>& accept) {
  return Rewriter([=](Expr e, Rewriter& self) -> Expr {
    if (!e.uses(counter) && !e->has_reads) return e;
    if ((e->op != Op::min && e->op != Op::max) || e->type != DType::int64 || e->has_reads || !e.uses(counter))
      return {};
    Expr value = self(e->args[0]), limit = self(e->args[1]);
    if (limit.uses(counter)) std::swap(value, limit);
    const Expr stride = stride_of(value, counter);
    const auto is_modest = [](Expr x) {
      return x->bounds.low > -4 * kMaxSize * 1024 && x->bounds.high < 4 * kMaxSize * 1024;
    };
    if (limit.uses(counter) || !stride || !stride.integer() || !is_modest(value) || !is_modest(limit)) return {};
    return accept(e->op == Op::max ? value - limit : limit - value) ? value : Expr();
  });
}

void merge_reduced_axes(FlatNest& nest) {
  edit_reductions(nest, [](Expr /*reduction*/, Expr& body, Exprs& axes) {
    Exprs exprs{body};
    merge_neighbours(axes, exprs);
    body = exprs[0];
  });
}

void normalise_axes(FlatNest& nest) {
  for (int round = 0; round < 16 && try_split(nest); ++round) {
  }
  std::erase_if(nest.axes, [](Expr axis) { return axis->op != Op::axis; });
  unroll_picking_axes(nest);
  sort_by_stride(nest.axes, nest.stores[0].position);
  Exprs exprs = nest.exprs();
  merge_neighbours(nest.axes, exprs);
  nest.rewrite([next = exprs.begin()](Expr /*old*/) mutable { return *next++; });

  // Constants are left out of the choice, as they can be packed to suit any order.
  edit_reductions(nest, [](Expr reduction, Expr& /*body*/, Exprs& axes) {
    const Exprs loads = Reduction(reduction).operands;
    const auto data = std::ranges::find_if(loads, [](Expr e) { return !is_weights(e); });
    if (data != loads.end()) sort_by_stride(axes, (*data)->args[0]);
  });
  merge_reduced_axes(nest);
}

}  // namespace clew::native
