#include "native/loops/gpu/teams.h"

#include <map>

#include "native/kernel/rewrite.h"
#include "native/loops/gpu/tiles.h"
#include "native/machine/gpu.h"

namespace clew::native {
namespace {

using cost::gpu::kFanIn;

class TeamWriter {
 public:
  TeamWriter(const Group& group, Program& program)
      : group_(group),
        teams_(*group.teams),
        program_(program),
        items_(product_of(extents_of(group.shared))),
        grid_(ceil_div(items_, teams_.per_group * teams_.items_at_once), teams_.size * teams_.per_group),
        team_(teams_.lie_across ? floor_mod(grid_.thread, teams_.per_group) : floor_div(grid_.thread, teams_.size)),
        member_(teams_.lie_across ? floor_div(grid_.thread, teams_.per_group) : floor_mod(grid_.thread, teams_.size)) {}

  Routine write() && {
    for (const PlannedNest& planned : group_.nests) {
      if (!body_.empty() && teams_.size > 1) body_.emplace_back(Barrier{});
      const FlatNest nest = for_own_items(planned.nest);
      const Exprs reductions = collect(nest.exprs(), Op::reduce);
      is_better_shared(nest, reductions) ? share_steps(nest, reductions) : share_elements(nest);
    }
    return {.body = std::move(body_), .work = 0, .notes = {teams_.describe()}, .grid = grid_};
  }

 private:
  /// The teams past the last item do that one again, so that all threads come to each barrier.
  FlatNest for_own_items(const FlatNest& nest) const {
    const int each_group = teams_.per_group * teams_.items_at_once;
    FlatNest own{nest.axes};
    for (int i = 0; i < teams_.items_at_once; ++i) {
      const Expr item = grid_.group * each_group + i * teams_.per_group + team_;
      Exprs from = group_.shared;
      Exprs to = unravel(floor_mod(items_, each_group).is(0) ? item : min(item, max(items_ - 1, 0)), extents_of(from));
      from.push_back(teams_.number), to.push_back(team_);
      Rewriter place = substitution(from, to);
      for (const Store& store : nest.stores)
        own.stores.push_back({store.buffer, place(store.position), place(store.value)});
    }
    return own;
  }

  /// Whether the team gets through sooner if it takes one element at a time, and divides the steps of that.
  bool is_better_shared(const FlatNest& nest, const Exprs& reductions) const {
    if (teams_.size == 1 || reductions.empty() || reductions.size() > cost::gpu::kMostSharedReductions ||
        std::ranges::any_of(reductions, keeps_its_order))
      return false;
    double steps = 0;
    for (const Expr e : reductions) steps += likely_count(e->reduced_axes());
    const double elements = likely_count(nest.axes), size = teams_.size;
    return elements == 1 || elements * (steps / size + cost::gpu::kJoining) < std::ceil(elements / size) * steps;
  }

  static Loop at_element(const FlatNest& nest, Expr element) {
    Rewriter place = substitution(nest.axes, unravel(element, extents_of(nest.axes)));
    Stores stores;
    for (const Store& store : nest.stores)
      stores.stores.push_back({store.buffer, place(store.position), place(store.value)});
    return stores;
  }

  static Loop only_if(Expr condition, Loop body) {
    return condition.is(1) ? body : When{condition, {std::move(body)}, {}};
  }

  void add_loop(Expr axis, Loops body) {
    if (axis.is(0)) return std::ranges::move(body, std::back_inserter(body_)), void();
    body_.emplace_back(For{axis, 0, axis->extent, std::move(body)});
  }

  void share_elements(const FlatNest& nest) {
    const Expr count = product_of(extents_of(nest.axes)), turn = new_axis(ceil_div(count, teams_.size));
    const Expr element = turn * teams_.size + member_;
    const Expr is_inside = floor_mod(count, teams_.size).is(0) ? boolean(true) : element < count;
    add_loop(turn, {only_if(is_inside, at_element(nest, element))});
  }

  /// Has a word for each thread. Nests take turns in it.
  Buffer& partial_results(DType type, size_t number) {
    Buffer*& buffer = partials_[{type, number}];
    return buffer ? *buffer : *(buffer = &program_.add_buffer(type, place::Shared{grid_.threads}));
  }

  /// Joins `count` partial results, which those members have left that come every `apart` from this one on.
  Expr joined(Buffer& partials, Op combiner, int count, int apart) const {
    Exprs parts;
    for (int i = 0; i < count; ++i)
      parts.push_back(load(partials, grid_.thread + i * apart * (teams_.lie_across ? teams_.per_group : 1)));
    for (size_t i = 0; i + 1 < parts.size(); i += 2) parts.push_back(apply(combiner, parts[i], parts[i + 1]));
    return parts.back();
  }

  /// Each member reduces every so many steps, and a tree joins their results. Its shape is fixed, so results repeat.
  void share_steps(const FlatNest& given, const Exprs& given_reductions) {
    const Expr element = new_axis(product_of(extents_of(given.axes)));
    Rewriter place = substitution(given.axes, unravel(element, extents_of(given.axes)));
    std::vector<std::pair<Expr, Buffer*>> reductions;
    std::unordered_map<Expr, Expr> turns;
    Stores own;
    for (const Expr e : given_reductions) {
      Buffer& partials = *reductions.emplace_back(e, &partial_results(e->type, reductions.size())).second;
      const Expr count = ceil_div(product_of(extents_of(e->reduced_axes())), teams_.size);
      const Expr turn = turns.try_emplace(count, new_axis(count)).first->second;
      const Expr term = term_at(e, turn * teams_.size + member_, count * teams_.size);
      own.stores.push_back({&partials, grid_.thread, place(reduce(e->combiner(), term, {&turn, 1}))});
    }
    Loops steps{std::move(own), Barrier{}};
    int left = teams_.size;
    for (; left > kFanIn; left /= kFanIn) {
      Stores fewer;
      for (const auto& [e, partials] : reductions)
        fewer.stores.push_back({partials, grid_.thread, joined(*partials, e->combiner(), kFanIn, left / kFanIn)});
      steps.insert(steps.end(), {only_if(member_ < left / kFanIn, std::move(fewer)), Barrier{}});
    }
    FlatNest nest = given;
    nest.rewrite(Rewriter([&](Expr e, Rewriter& /*self*/) {
      const auto found = std::ranges::find(reductions, e, &std::pair<Expr, Buffer*>::first);
      return found == reductions.end() ? Expr() : joined(*found->second, e->combiner(), left, 1);
    }));
    steps.push_back(only_if(equal(member_, 0), at_element(nest, element)));
    if (!element.is(0)) steps.emplace_back(Barrier{});
    add_loop(element, std::move(steps));
  }

  const Group& group_;
  const Teams& teams_;
  Program& program_;
  Expr items_;
  Grid grid_;
  /// This thread's team, and its place in that.
  Expr team_, member_;
  Loops body_;
  std::map<std::pair<DType, size_t>, Buffer*> partials_;
};

}  // namespace

Routine routine_of_teams(const Group& group, Program& program) {
  return group.teams->are_tiles ? routine_of_tiles(group, program) : TeamWriter(group, program).write();
}

}  // namespace clew::native
