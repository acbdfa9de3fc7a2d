#include "native/schedule/gpu/teams.h"

#include <fmt/format.h>

#include <bit>

#include "native/kernel/bounds.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/gpu.h"
#include "native/runtime/gpu/abi.h"
#include "native/schedule/gpu/division.h"
#include "native/schedule/grouping.h"

namespace clew::native {
namespace {

using namespace cost::gpu;

int power_of_two_from(double count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<double>(std::ceil(count), 1, most))));
}

double longest_reduction(Indices values) {
  double steps = 1;
  for (const Reduction& reduction : reductions_in(values)) steps = std::max(steps, likely_count(reduction.axes()));
  return steps;
}

bool pays_for_tiles(const std::optional<Product>& product) {
  if (!product) return false;
  const double rows = likely_count(product->rows), columns = likely_count(product->columns);
  const double depth = likely_count(product->sum->reduced_axes());
  return std::min(rows, columns) >= kLeastTiledSide && depth >= kLeastTiledDepth &&
         likely_count(product->batch) * rows * columns * depth >= kLeastTiledWork;
}

/// The threads for a row of this many steps.
int size_for_rows(double steps, double rows) {
  if (steps <= kMostShortRow && rows * steps >= kThreadsToFill / kStepsInRow) return 1;
  const double each = std::clamp(rows * steps / kThreadsToFill, 1.0, kStepsInRow);
  return power_of_two_from(std::max(steps / each, std::min<double>(steps, kWarp)), kMostThreads);
}

Teams teams_of(int size, int threads, Expr items, Picker& picker) {
  Teams teams{.size = 1 << picker.number(std::countr_zero(static_cast<unsigned>(size)), 0, 5)};
  teams.per_group = power_of_two_from(static_cast<double>(items->bounds.high), std::max(threads / teams.size, 1));
  teams.number = new_axis(teams.per_group);
  return teams;
}

/// Whether one writes a buffer in which the other has another stage, so that its indices say nothing.
bool meet_in_a_buffer(const Nest& writer, const Nest& other, const Program& program) {
  std::vector<Stage*> stages = stages_read_by(other.values());
  for (const Nest::Write& write : other.writes) stages.push_back(write.stage);
  return std::ranges::any_of(writer.writes, [&](const Nest::Write& write) {
    const Buffer* buffer = program.buffer_of(*write.stage);
    return buffer && std::ranges::any_of(stages, [&](const Stage* stage) {
             return stage != write.stage && program.buffer_of(*stage) == buffer;
           });
  });
}

bool has_fixed_items(const Nest& nest, size_t depth) {
  const auto is_fixed = [](Indices axes) { return product_of(extents_of(axes)).integer().has_value(); };
  return is_fixed(Indices(nest.axes).subspan(depth)) &&
         std::ranges::all_of(reductions_in(nest.values()), [&](const Reduction& r) { return is_fixed(r.axes()); });
}

bool pays_for_one_kernel(std::span<const Nest> nests, size_t depth) {
  const bool has_many_rows = likely_count(Indices(nests[0].axes).first(depth)) >= kLeastRows;
  return std::ranges::all_of(nests, [&](const Nest& nest) {
    const double steps = likely_count(Indices(nest.axes).subspan(depth)) * longest_reduction(nest.values());
    return !pays_for_tiles(as_product(nest.axes, nest.values())) &&
           (has_many_rows ? steps <= kMostStepsInRow : steps <= kStepsOfALaunch && has_fixed_items(nest, depth));
  });
}

/// Takes the last of the nests into the kernel, or gives false.
bool try_join(TeamWork& work, const Program& program, Picker& picker) {
  const Nest& nest = work.nests.back();
  if (work.nests.size() > kMostNests || count_arguments(work.nests) > CLEW_MAX_GPU_ARGUMENTS) return false;
  const Exprs reads = nest.reads();
  size_t depth = work.depth;
  for (const Nest& other : std::span(work.nests).first(work.nests.size() - 1)) {
    if (meet_in_a_buffer(other, nest, program) || meet_in_a_buffer(nest, other, program)) return false;
    depth = std::min(depth, aligned_depth(other, nest, reads));
  }
  if (!picker.decide(pays_for_one_kernel(work.nests, depth))) return false;
  work.depth = depth;
  return true;
}

}  // namespace

std::optional<Product> as_product(Indices axes, Indices values) {
  const Exprs sums = collect(values, Op::reduce);
  if (sums.size() != 1 || step_of(sums[0]) != Step::multiply_add) return {};
  Product product{sums[0], sums[0]->args[0]->args[0], sums[0]->args[0]->args[1]};
  // The last axis is that along which results lie, as neighbouring threads do along columns.
  if (!axes.empty() && !product.right.uses(axes.back())) std::swap(product.left, product.right);
  for (const Expr axis : axes) {
    const bool is_left = product.left.uses(axis), is_right = product.right.uses(axis);
    (is_left == is_right ? product.batch : is_left ? product.rows : product.columns).push_back(axis);
  }
  return product;
}

std::string Teams::describe() const {
  if (are_tiles) return "tiles of a product, through the memory of each group";
  if (size > 1) return fmt::format("{} threads for each item{}", size, lie_across ? ", across the items" : "");
  return items_at_once > 1 ? fmt::format("a thread for each {} items", items_at_once) : "a thread for each item";
}

Expr TeamMemory::operator()(Buffer& buffer, Expr elements) {
  const int64_t each = std::max<int64_t>(elements->bounds.high, 1);
  if (each > kMostSharedBytes) return {};
  const int64_t bytes = each * bits_of(buffer.type) / 8;
  if (teams_.size == 1 && bytes <= kMostRegisterBytes) return buffer.place = place::Local{each}, 0;
  if (bytes_taken_ + bytes * teams_.per_group > kMostSharedBytes) return {};
  bytes_taken_ += bytes * teams_.per_group;
  buffer.place = place::Shared{each * teams_.per_group};
  return teams_.number * each;
}

double likely_count(Indices axes) {
  double count = 1;
  for (const Expr extent : extents_of(axes))
    count *= std::min(static_cast<double>(extent->bounds.high), extent.integer() ? HUGE_VAL : kLikelySize);
  return count;
}

Expr term_at(Expr reduction, Expr position, Expr limit) {
  const Exprs extents = extents_of(reduction->reduced_axes());
  const Expr count = product_of(extents), is_inside = limit == count ? boolean(true) : position < count;
  const Exprs at = unravel(is_inside.is(1) ? position : min(position, max(count - 1, 0)), extents);
  return select(is_inside, substitution(reduction->reduced_axes(), at)(reduction->args[0]),
                identity_of(reduction->combiner(), reduction->type));
}

std::vector<TeamWork> group_for_teams(std::vector<Nest> nests, const Program& program, Picker& picker) {
  std::vector<TeamWork> kernels;
  for (Nest& nest : nests) {
    if (!kernels.empty()) {
      kernels.back().nests.push_back(nest);
      if (try_join(kernels.back(), program, picker)) continue;
      kernels.back().nests.pop_back();
    }
    const size_t depth = nest.axes.size();
    kernels.push_back({{std::move(nest)}, depth});
  }
  return kernels;
}

Teams choose_teams(const TeamWork& work, Picker& picker) {
  const Indices shared = Indices(work.nests[0].axes).first(work.depth);
  double steps = 1;
  for (const Nest& nest : work.nests)
    steps = std::max({steps, likely_count(Indices(nest.axes).subspan(work.depth)), longest_reduction(nest.values())});
  return teams_of(size_for_rows(steps, likely_count(shared)), kUsualThreads, product_of(extents_of(shared)), picker);
}

Teams choose_teams(const FlatNest& nest, Picker& picker) {
  const Exprs exprs = nest.exprs();
  if (const auto product = as_product(nest.axes, exprs); product && picker.decide(pays_for_tiles(product)))
    return {.are_tiles = true};
  const Expr items = product_of(extents_of(nest.axes));
  const double rows = likely_count(nest.axes), steps = longest_reduction(exprs);
  const Reductions reductions = reductions_in(exprs);
  if (reductions.empty()) {
    const bool is_short = std::ranges::none_of(exprs, [&](Expr e) { return is_longer_than(e, kMostNodesToRepeat); });
    const bool repeats =
        is_short && nest.stores.size() <= 2 && static_cast<double>(items->bounds.high) >= kThreadsToFill;
    return {.per_group = power_of_two_from(static_cast<double>(items->bounds.high), kMostThreads),
            .items_at_once = picker.decide(repeats) ? kElementsInFlight : 1};
  }
  const bool runs_along =
      nest.axes.empty() || std::ranges::any_of(reductions, [&](const Reduction& reduction) {
        return std::ranges::any_of(reduction.operands, [&](Expr x) {
          return x.uses(nest.axes.back()) && stride_of(x->args[0], reduction.axes().back()) == Expr(1);
        });
      });
  const bool lie_across = picker.decide(!runs_along);
  // Neighbouring results then load neighbouring elements, and a team only adds threads that would otherwise be idle.
  const int across = power_of_two_from(std::min(steps / kStepsInRow, kThreadsToFill / rows), kWarp);
  Teams teams = teams_of(lie_across ? across : size_for_rows(steps, rows), lie_across ? kMostThreads : kUsualThreads,
                         items, picker);
  teams.lie_across = lie_across;
  return teams;
}

}  // namespace clew::native
