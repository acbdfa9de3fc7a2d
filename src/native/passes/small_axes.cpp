#include "native/passes/small_axes.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "native/kernel/bounds.h"
#include "native/kernel/index.h"
#include "native/kernel/narrow.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"

namespace clew::native {
namespace {

class Chooser {
 public:
  Chooser(Program& program, const Machine& machine, Picker& picker)
      : program_(program),
        machine_(machine),
        picker_(picker),
        most_small_(picker.number<int64_t>(cost::kMostSmallAxis, 2, 8)),
        least_items_(picker.number<int64_t>(cost::kLeastUnrolledItems, 1, 1)) {}

  SmallAxes choose() {
    const std::vector<Stage*> stages = program_.needed_stages();
    for (Stage* stage : stages) {
      if (can_unroll(*stage)) add(*stage);
    }
    if (std::ranges::none_of(stages, [&](const Stage* stage) { return has_small_axes(*stage); })) return {};
    add_state();
    for (Stage* stage : stages) {
      for (const Stage* operand : stages_read_by(stage->values())) join(*stage, *operand);
    }
    for (const Stage* stage : stages) measure(*stage);
    count_products(stages);

    SmallAxes chosen;
    for (const auto& [id, candidate] : candidates_) {
      Cluster& cluster = cluster_of(*candidate.stage);
      if (!cluster.is_chosen) cluster.is_chosen = decide(cluster);
      if (!*cluster.is_chosen) continue;
      chosen.long_ranks[candidate.stage] = long_rank(*candidate.stage);
      if (carried_.contains(candidate.stage)) chosen.carried[candidate.stage] = carried_[candidate.stage];
    }
    return chosen;
  }

 private:
  struct Cluster {
    double work = 0;
    int awkward = 0, products = 0;
    std::optional<bool> is_chosen;
  };
  struct Candidate {
    const Stage* stage;
    /// Leads to the one that has the cluster.
    int leader;
    Cluster cluster;
  };

  bool decide(const Cluster& cluster) {
    const int least = cost::kLeastAwkwardStages + cost::kAwkwardStagesPerProduct * cluster.products;
    return cluster.work <= cost::kMostUnrolledWork && picker_.decide(cluster.awkward >= least);
  }

  bool is_small(Expr size) const { return size.integer() && size->value <= most_small_; }
  size_t long_rank(const Stage& stage) const {
    size_t rank = stage.shape.size();
    while (rank > 0 && is_small(stage.shape[rank - 1])) --rank;
    return rank;
  }
  double components_of(const Stage& stage) const {
    double count = 1;
    for (const Expr size : Indices(stage.shape).subspan(long_rank(stage))) count *= static_cast<double>(size->value);
    return count;
  }
  bool has_small_axes(const Stage& stage) const { return long_rank(stage) > 0 && components_of(stage) > 1; }
  /// Whether vectors along the last axis are full.
  bool fills_vectors(const Stage& stage) const {
    const auto last = std::ranges::find_if(stage.shape | std::views::reverse, [](Expr size) { return !size.is(1); });
    return !has_small_axes(stage) ||
           (*last)->value * bits_of(stage.type) % (8 * std::max(machine_.vector_bytes, 32)) == 0;
  }

  bool has_fit_shape(const Stage& stage) const {
    const Expr items = product_of(Indices(stage.shape).first(long_rank(stage)));
    const bool are_many = items.integer() ? items->value >= least_items_ : estimate(items) > 1;
    return long_rank(stage) > 0 && are_many && components_of(stage) >= 1 &&
           components_of(stage) <= cost::kMostComponents && !is_narrow(stage.type);
  }

  /// Weights along the long axes make those channels, and a tile of a product serves wide rows as well as unrolling.
  bool can_unroll(const Reduction& reduction, const Stage& stage, Indices long_axes) const {
    const auto has_channels = [&](Expr x) {
      return x->stage().is_constant && std::ranges::any_of(long_axes, [&](Expr axis) { return x.uses(axis); });
    };
    const Exprs extents = extents_of(reduction.axes());
    return std::ranges::all_of(extents, [&](Expr extent) { return is_small(extent); }) &&
           estimate(product_of(extents)) <= cost::kMostComponents &&
           std::ranges::none_of(reduction.operands, has_channels) &&
           (reduction.step == Step::fold || !reduction.reuses_all() || !has_small_axes(stage) || !fills_vectors(stage));
  }

  bool can_unroll(const Stage& stage) const {
    if (stage.pieces.empty() || stage.is_constant || stage.stays_inline || !has_fit_shape(stage)) return false;
    const size_t rank = long_rank(stage);
    double covered = 0;
    for (const Piece& piece : stage.pieces) {
      const Exprs extents = extents_of(piece.axes);
      for (size_t i = 0; i < extents.size(); ++i) {
        if (i < rank ? !piece.offset[i].is(0) || extents[i] != stage.shape[i]
                     : !piece.offset[i].integer() || !extents[i].integer())
          return false;
      }
      covered += estimate(product_of(Indices(extents).subspan(rank)));
      bool is_plain = true;
      visit({&piece.value, 1}, [&](Expr e) {
        is_plain &= e->op != Op::pick && e->op != Op::dot && (e->op != Op::read || e->type == e->stage().type) &&
                    (e->op != Op::reduce || can_unroll(Reduction(e), stage, Indices(piece.axes).first(rank)));
        return is_plain;
      });
      if (!is_plain) return false;
    }
    return covered == components_of(stage);
  }

  void add(const Stage& stage) { candidates_.try_emplace(stage.id, &stage, stage.id); }
  bool is_candidate(const Stage& stage) const { return candidates_.contains(stage.id); }
  Candidate& leader_of(const Stage& stage) {
    Candidate* at = &candidates_.at(stage.id);
    while (at->leader != at->stage->id) at = &candidates_.at(at->leader = candidates_.at(at->leader).leader);
    return *at;
  }
  Cluster& cluster_of(const Stage& stage) { return leader_of(stage).cluster; }
  void join(const Stage& a, const Stage& b) {
    if (is_candidate(a) && is_candidate(b)) leader_of(a).leader = leader_of(b).leader;
  }

  /// State can be taken apart if its two buffers hold nothing else, and only formulas use them.
  void add_state() {
    std::unordered_set<const Buffer*> pinned;
    for_each<Stores>(program_.body, [&](const Stores& s) {
      for (const Store& store : s.stores) pinned.insert(store.buffer);
    });
    for_each<External>(program_.body, [&](const External& s) {
      for (const Stage* operand : s.operands) pinned.insert(program_.buffer_of(*operand));
    });
    std::unordered_map<const Buffer*, std::vector<Stage*>> tenants;
    for (Stage& stage : program_.stages) {
      if (const Buffer* buffer = program_.buffer_of(stage)) tenants[buffer].push_back(&stage);
    }
    for_each<Advance>(program_.body, [&](const Advance& s) {
      const Buffer *own = program_.buffer_of(*s.current), *other = program_.buffer_of(*s.next);
      const std::vector<Stage*>& stages = tenants[own];
      if (pinned.contains(own) || pinned.contains(other) || stages.size() != 3 || tenants[other].size() != 1) return;
      const CarriedStages state{stages[1], s.current, s.next, stages[2]};
      const std::array all{state.first, state.current, state.next, state.last};
      if (stages[0] != s.current || !is_candidate(*state.first) || !is_candidate(*s.next) || !has_small_axes(*s.next) ||
          !state.last->pieces.empty() || std::ranges::any_of(all, [&](Stage* x) { return x->shape != s.next->shape; }))
        return;
      for (const Stage* stage : all) add(*stage), join(*stage, *s.next), carried_[stage] = state;
    });
  }

  /// Whether a stage does more with small axes than pass them through, so that vectors cannot run across their ends.
  bool is_awkward(const Stage& stage) const {
    if (stage.pieces.size() > 1) return !fills_vectors(stage);
    const Indices own = Indices(stage.pieces[0].axes).subspan(long_rank(stage));
    return std::ranges::any_of(collect(stage.values(), Op::read), [&](Expr e) {
      const Stage& operand = e->stage();
      return !e->axes.empty() && !(fills_vectors(stage) && fills_vectors(operand)) &&
             !(operand.shape == stage.shape && std::ranges::equal(e->operands().subspan(long_rank(operand)), own));
    });
  }

  void measure(const Stage& stage) {
    if (!is_candidate(stage)) return;
    Cluster& cluster = cluster_of(stage);
    cluster.awkward += is_awkward(stage) ? 1 : 0;
    // State that is taken apart stays in registers, for all the trips.
    if (carried_.contains(&stage) && !fills_vectors(stage)) cluster.awkward += cost::kLeastAwkwardStages / 2;
    double each = 0;
    visit(stage.values(), [&](Expr e) {
      each += e->op == Op::reduce ? estimate(product_of(extents_of(e->reduced_axes()))) : cost_of(e);
      return true;
    });
    cluster.work += each * components_of(stage) / static_cast<double>(stage.pieces.size());
  }

  /// Whether a tensor pairs items with others, as forces between bodies do, and so is far larger than its sources.
  bool has_pairs(const Stage& stage) const {
    return std::ranges::count_if(stage.shape, [&](Expr size) { return !is_small(size); }) > 1;
  }

  /// Counts the small tensors that come from products or go to them, through any stages that stay as they are. Pairs
  /// that go to any reduction count as well, as that could no longer work them out itself.
  void count_products(const std::vector<Stage*>& stages) {
    const auto is_product = [&](const Stage& stage) {
      return !stage.is_constant && std::ranges::any_of(reductions_in(stage.values()),
                                                       [](const Reduction& r) { return r.step != Step::fold; });
    };
    const auto count = [&](const Stage& stage) { cluster_of(stage).products += has_small_axes(stage) ? 1 : 0; };
    std::unordered_set<const Stage*> after, before;
    for (const Stage* stage : stages) {
      const bool follows =
          std::ranges::any_of(stages_read_by(stage->values()), [&](Stage* x) { return after.contains(x); });
      if (is_candidate(*stage) && follows) count(*stage);
      if (!is_candidate(*stage) && (follows || is_product(*stage))) after.insert(stage);
    }
    for (const Stage* stage : std::views::reverse(stages)) {
      if (is_candidate(*stage)) {
        if (before.contains(stage)) count(*stage);
        continue;
      }
      const bool feeds = before.contains(stage) || is_product(*stage),
                 reduces = !reductions_in(stage->values()).empty();
      for (const Stage* operand : stages_read_by(stage->values())) {
        if (feeds || (reduces && has_pairs(*operand))) before.insert(operand);
      }
    }
  }

  Program& program_;
  const Machine& machine_;
  Picker& picker_;
  int64_t most_small_, least_items_;
  /// By the stage's number.
  std::map<int, Candidate> candidates_;
  std::unordered_map<const Stage*, CarriedStages> carried_;
};

}  // namespace

SmallAxes choose_small_axes(Program& program, const Machine& machine, Picker& picker) {
  return Chooser(program, machine, picker).choose();
}

}  // namespace clew::native
