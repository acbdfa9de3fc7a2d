#include "native/schedule/strip_sizes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "native/kernel/bounds.h"
#include "native/kernel/index.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"
#include "native/machine/gpu.h"

namespace clew::native {
namespace {

/// The strip is one function, and this bounds LLVM's time for it.
constexpr size_t kMaxNests = 96;

double operations_of(Indices roots) {
  double sum = 0;
  visit(roots, [&](Expr e) {
    if (e->op == Op::reduce) sum += estimate(product_of(extents_of(e->reduced_axes())));
    sum += e->op == Op::read ? 1 : cost_of(e);
    return e->op != Op::reduce;
  });
  return sum;
}

/// The operations on the longest way from a read to a value.
double chain_of(Expr e, std::unordered_map<Expr, double>& known) {
  if (const auto found = known.find(e); found != known.end()) return found->second;
  double longest = 0;
  for (const Expr arg : e->args) longest = std::max(longest, chain_of(arg, known));
  return known[e] = longest + cost_of(e);
}

double bytes_of(const Stage& stage, Indices shape) {
  return estimate(product_of(shape)) * std::max(bits_of(stage.type) / 8, 1);
}

class Sizer {
 public:
  Sizer(const LoopSurvey& survey, const Machine& machine, Picker& picker)
      : survey_(survey), machine_(machine), picker_(picker) {}

  std::optional<StripSizes> choose() {
    if (!choose_axes() || !has_fixed_items()) return {};
    const int lanes = full_lanes();
    const bool is_scalars = std::ranges::all_of(survey_.nests, [&](const Nest* nest) {
      return !runs_along_items(nest->axes) || std::ranges::all_of(nest->axes, [&](Expr axis) { return is_cut(axis); });
    });
    is_scalars ? choose_vectors(lanes) : choose_rows();
    if (sizes_.length < 2 || own_bytes() > static_cast<double>(machine_.stack_bytes)) return {};
    const double after = work(lanes, true);
    sizes_.cycles = static_cast<int64_t>(after / machine_.fma_pipes) + 1;
    double strips = 1;
    for (const ItemAxis& item : sizes_.items) strips *= likely(item.extent);
    strips = std::ceil(strips / static_cast<double>(sizes_.length));
    const bool pays = strips >= cost::kLeastStrips &&
                      after * strips <= cost::kRepeatedWorkMargin * work(lanes, false) &&
                      streamed_accesses() * cost::least_work_per_streamed_access(is_scalars) <= operations_per_item();
    return shares_little() && picker_.decide(pays) ? std::optional(sizes_) : std::nullopt;
  }

  std::optional<StripSizes> choose_threads(ItemAxes items) {
    using namespace cost::gpu;
    sizes_.items = std::move(items);
    if (survey_.nests.size() > kMostNestsInTask || !has_steady_items() || !has_fixed_items() ||
        own_bytes() > kMostThreadBytes)
      return {};
    double count = 1;
    for (const ItemAxis& item : sizes_.items) count *= item.extent.integer() ? estimate(item.extent) : kLikelySize;
    const double trip = work(1, true);
    sizes_.cycles = static_cast<int64_t>(trip) + 1;
    return picker_.decide(trip <= (count >= kManyItems ? kLongTrip : kShortTrip)) ? std::optional(sizes_)
                                                                                  : std::nullopt;
  }

 private:
  static double likely(Expr extent) {
    return extent.integer() || estimate(extent) <= 1 ? estimate(extent) : cost::kLikelyItems;
  }
  bool is_cut(Expr axis) const {
    return std::ranges::any_of(sizes_.items, [&](const ItemAxis& item) { return item.axes.contains(axis); });
  }
  bool runs_along_items(const auto& axes) const {
    return std::ranges::any_of(axes, [&](Expr axis) { return is_cut(axis); });
  }

  /// Axes that are too short for a strip stay whole.
  bool choose_axes() {
    sizes_.items = survey_.item_axes();
    const auto least = picker_.number<int64_t>(cost::kLeastItems, 2, 2);
    std::erase_if(sizes_.items, [&](const ItemAxis& item) { return item.extent->bounds.high < least; });
    return !sizes_.items.empty() && survey_.nests.size() <= kMaxNests && has_steady_items();
  }

  /// Whether their number stays the same from trip to trip.
  bool has_steady_items() const {
    const auto is_set = [&](Expr symbol) { return survey_.assignments.contains(symbol); };
    return std::ranges::none_of(sizes_.items, [&](const ItemAxis& item) {
      return std::ranges::any_of(collect(item.extent, Op::symbol), is_set);
    });
  }

  Exprs shape_in_a_strip(const Stage& tensor) const {
    Exprs shape = tensor.shape;
    if (std::ranges::count(survey_.stacks, &tensor) > 0) shape[0] = 1;
    for (const ItemAxis& item : sizes_.items) {
      if (item.dims.contains(&tensor)) shape[item.dims.at(&tensor)] = &item == &sizes_.items.back() ? sizes_.length : 1;
    }
    return shape;
  }

  bool has_fixed_items() const {
    const auto is_fixed = [&](Expr axis) { return is_cut(axis) || axis->extent.integer(); };
    const auto has_fixed_loops = [&](const Nest* nest) {
      return std::ranges::all_of(nest->axes, is_fixed) &&
             std::ranges::all_of(reductions_in(nest->values()),
                                 [&](const Reduction& r) { return std::ranges::all_of(r.axes(), is_fixed); });
    };
    return std::ranges::all_of(survey_.nests, has_fixed_loops) &&
           std::ranges::all_of(survey_.tensors, [&](const Stage* tensor) {
             return product_of(shape_in_a_strip(*tensor)).integer() > 0;
           });
  }

  int full_lanes() const {
    const auto has_doubles = [&](const auto& entry) { return entry.first->type == DType::float64; };
    return std::max(machine_.vector_bytes / (std::ranges::any_of(sizes_.items.back().dims, has_doubles) ? 8 : 4), 1);
  }

  /// The operations of a trip on vectors: for one strip, or for all the items.
  double work(int lanes, bool is_of_a_strip) const {
    double sum = 0;
    for (const Nest* nest : survey_.nests) {
      Exprs axes = nest->axes;
      const Reductions reductions = reductions_in(nest->values());
      const bool sums_up = !reductions.empty() && is_summary(reductions[0].expr, sizes_.items);
      if (sums_up) axes.assign(reductions[0].axes().begin(), reductions[0].axes().end());
      double elements = 1;
      for (const Expr axis : axes) {
        const bool is_long = is_cut(axis) && sizes_.items.back().axes.contains(axis);
        const auto in_a_strip = static_cast<double>(is_long ? sizes_.length : 1);
        elements *= is_of_a_strip && is_cut(axis) ? in_a_strip : likely(axis->extent);
      }
      sum += std::ceil(elements / lanes) * (sums_up ? 1 : operations_of(nest->values()));
    }
    return sum;
  }
  double operations_per_item() const { return work(1, true) / static_cast<double>(sizes_.length); }

  /// The elements for each item that a trip finds in new places of large tensors, far from those of the last trip.
  double streamed_accesses() const {
    double count = 0;
    for (const Stage* stack : survey_.stacks) {
      if (sizes_.items.back().dims.contains(stack))
        count += estimate(product_of(shape_in_a_strip(*stack))) / static_cast<double>(sizes_.length);
    }
    const auto is_set = [&](Expr symbol) { return survey_.assignments.contains(symbol); };
    for (const Nest* nest : survey_.nests) {
      for (const Expr e : nest->reads()) {
        if (survey_.tensor_of(e->stage()) || std::ranges::none_of(collect(e, Op::symbol), is_set)) continue;
        // Where the items come first, those of a trip lie far apart instead, and only strips read them in order.
        if (!runs_along_items(e->axes) || runs_along_items(e->args[0]->axes)) continue;
        double elements = 1;
        for (const Expr axis : e->axes) elements *= is_cut(axis) ? 1 : estimate(axis->extent);
        count += elements;
      }
    }
    return count;
  }

  /// Each strip reads all the weights in each trip, and may copy those that are not constants.
  bool shares_little() const {
    double weights = 0, others = 0;
    for (const Nest* nest : survey_.nests) {
      for (const Reduction& reduction : reductions_in(nest->values())) {
        for (const Expr e : reduction.operands) {
          if (survey_.tensor_of(e->stage()) || runs_along_items(e->axes)) continue;
          (e->stage().is_constant ? weights : others) +=
              bytes_of(e->stage(), extents_of({e->axes.data(), e->axes.size()}));
        }
      }
    }
    return weights <= cost::most_weights_in_strips(machine_) && 4 * others <= static_cast<double>(machine_.stack_bytes);
  }

  double own_bytes() const {
    double sum = 0;
    for (const Stage* tensor : survey_.tensors) sum += bytes_of(*tensor, shape_in_a_strip(*tensor));
    return sum;
  }

  void choose_vectors(int lanes) {
    const auto most = static_cast<int>(std::min<int64_t>(sizes_.items.back().extent->bounds.high, 1 << 10));
    sizes_.lanes = std::min(lanes, static_cast<int>(std::bit_floor(static_cast<unsigned>(most))));
    double chain = 0;
    bool sums_up = false;
    std::unordered_map<Expr, double> chains;
    for (const Nest* nest : survey_.nests) {
      for (const Expr value : nest->values()) chain = std::max(chain, chain_of(value, chains));
      sums_up |= nest->axes.empty() && nest->has_reduce();
    }
    int vectors = cost::strip_vectors(machine_, operations_per_item(), chain, sums_up);
    // The items that the last strip does again would be a large share of a few.
    if (most < cost::kFewStrips * vectors * sizes_.lanes && most % (vectors * sizes_.lanes) != 0)
      vectors = static_cast<int>(std::bit_floor(static_cast<unsigned>(vectors)));
    vectors = picker_.number(vectors, 1, cost::kMaxStripVectors);
    sizes_.length = int64_t{sizes_.lanes} * std::min(vectors, most / sizes_.lanes);
  }

  /// As many as fit the stack. A number that leaves no remainder is better, as that takes code of its own.
  void choose_rows() {
    const Expr extent = sizes_.items.back().extent;
    int64_t best = 0;
    for (const int64_t rows : cost::kStripRows) {
      sizes_.length = rows;
      const bool fits = own_bytes() <= static_cast<double>(machine_.stack_bytes) &&
                        static_cast<double>(rows) * cost::kLeastStrips <= likely(extent);
      if (fits && (best == 0 || (floor_mod(extent, rows).is(0) && !floor_mod(extent, best).is(0)))) best = rows;
    }
    sizes_.length = std::min(picker_.number<int64_t>(best, 2, 7), extent->bounds.high);
  }

  const LoopSurvey& survey_;
  const Machine& machine_;
  Picker& picker_;
  StripSizes sizes_;
};

}  // namespace

std::optional<StripSizes> choose_strips(const LoopSurvey& survey, const Machine& machine, Picker& picker) {
  return Sizer(survey, machine, picker).choose();
}

std::optional<StripSizes> choose_threads(const LoopSurvey& survey, ItemAxes items, Picker& picker) {
  return Sizer(survey, gpu_machine(), picker).choose_threads(std::move(items));
}

}  // namespace clew::native
