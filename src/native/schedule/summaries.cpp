#include "native/schedule/summaries.h"

#include <algorithm>

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

/// A proof gives up on following formulas after this many.
constexpr int kMaxExpansions = 20000;

/// How the value for all the items follows from those for its parts. Of bools, the most is "any" and the least "all".
enum class Merge : uint8_t { same, most, least, unknown };

Merge flipped(Merge merge) { return merge == Merge::most ? Merge::least : merge == Merge::least ? Merge::most : merge; }

Expr replace(Expr e, Expr part, Expr value) {
  return Rewriter([&](Expr x, Rewriter& /*self*/) { return x == part ? value : Expr(); })(e);
}

/// That an item's flag has a value.
struct Idleness {
  Expr flag, value;
};

class Prover {
 public:
  Prover(const LoopSurvey& survey, const ItemAxes& items, const ReadStages& read)
      : survey_(survey), items_(items), read_(read) {
    for (const ItemAxis& item : items) one_item_.push_back(new_axis(item.extent));
    for_each<NestLoop>(survey.loop.body, [&](NestLoop& inner) { loops_[control_of(inner)->goes_on] = &inner; });
    loops_[control_of(survey.loop)->goes_on] = &survey.loop;
    for_each<Assign>(survey.loop.body, [&](const Assign& s) {
      // What a loop carries is set from a symbol that holds its next value, and so stands for no formula.
      const bool is_carried = is_held(s.value) || std::ranges::count(collect(s.value, Op::symbol), s.symbol) > 0;
      if (survey.assignments.at(s.symbol).size() == 1 && !(s.is_update && is_carried)) definitions_[s.symbol] = s.value;
      if (s.is_update) updated_.insert(s.symbol);
    });
  }

  bool holds() {
    bool is_right = true;
    for_each_statement(survey_.loop.body, [&](StatementOf<Nest>& statement) {
      match(
          statement, [&](Nest& nest) { is_right &= keeps_summaries_scalar(nest); },
          [&](Check& s) { is_right &= is_either(merge_of(scalars_(s.condition)), Merge::least); },
          [&](Assign& s) { is_right &= definitions_.contains(s.symbol) || may_carry(s); },
          [&](auto& /*other*/) { is_right &= summaries_in(scalars_(exprs_of(statement))).empty(); });
    });
    return is_right;
  }

 private:
  static bool is_either(Merge merge, Merge wanted) { return merge == Merge::same || merge == wanted; }
  bool is_held(Expr value) const { return updated_.contains(value) && definitions_.contains(value); }

  Exprs summaries_in(const Exprs& roots) const {
    Exprs found = collect(roots, Op::reduce);
    std::erase_if(found, [&](Expr e) { return !is_summary(e, items_); });
    return found;
  }

  /// The one write that makes all of a tensor, if there is such.
  const Nest::Write* whole_write(const Stage& stage) const {
    const auto found = survey_.writes.find(survey_.tensor_of(stage));
    return found != survey_.writes.end() && found->second.size() == 1 ? found->second[0] : nullptr;
  }
  bool is_plain_scalar(const Stage& stage) const {
    return whole_write(stage) && product_of(stage.shape).is(1) && !survey_.program.buffer_of(stage);
  }

  /// As `simplify_summary`, also where the bools have been stored as numbers.
  Expr simplified(Expr summary) const {
    const Expr term = summary->args[0];
    const Nest::Write* write = term->op == Op::read ? whole_write(term->stage()) : nullptr;
    const bool is_of_bools = write && write->stage == &term->stage() && write->value->op == Op::cast &&
                             write->value->args[0]->type == DType::boolean && !write->value->has_reduce;
    if (!is_of_bools) return simplify_summary(summary);
    const Expr flags = substitution(write->indices, term->operands())(write->value);
    return simplify_summary(reduce(summary->combiner(), flags, summary->reduced_axes()));
  }

  bool keeps_summaries_scalar(const Nest& nest) {
    return std::ranges::all_of(nest.writes, [&](const Nest::Write& write) {
      return is_plain_scalar(*write.stage) || summaries_in({scalars_(write.value)}).empty();
    });
  }

  Merge merge_of(Expr e) const {
    const Exprs summaries = summaries_in({e});
    if (summaries.empty()) return Merge::same;
    if (e->op == Op::reduce) {
      if (is_real(e->type) || summaries != Exprs{e}) return Merge::unknown;
      return e->combiner() == Op::max ? Merge::most : e->combiner() == Op::min ? Merge::least : Merge::unknown;
    }
    if (e->type != DType::boolean) return Merge::unknown;
    if (summaries.size() == 1 && summaries[0]->type == DType::boolean) {
      const Expr low = replace(e, summaries[0], boolean(false)), high = replace(e, summaries[0], boolean(true));
      if (low.is(0) || high.is(1)) return merge_of(summaries[0]);
      return low.is(1) || high.is(0) ? flipped(merge_of(summaries[0])) : Merge::unknown;
    }
    if (e->op == Op::bit_not) return flipped(merge_of(e->args[0]));
    const bool is_order = e->op == Op::less || e->op == Op::less_equal;
    if (!is_order && e->op != Op::bit_and && e->op != Op::bit_or) return Merge::unknown;
    const Merge a = is_order ? flipped(merge_of(e->args[0])) : merge_of(e->args[0]), b = merge_of(e->args[1]);
    if (a == Merge::same || b == Merge::same) return a == Merge::same ? b : a;
    return !is_order && a == b && a == (e->op == Op::bit_and ? Merge::least : Merge::most) ? a : Merge::unknown;
  }

  Expr at_one_item(Expr e) const {
    for (size_t i = 0; i < items_.size(); ++i) {
      for (const Expr axis : ExprNode::List(e->axes)) {
        if (items_[i].axes.contains(axis)) e = substitute(e, axis, one_item_[i]);
      }
    }
    return e;
  }

  /// Follows symbols and tensors to their formulas, as far as the state and the reductions of single items. With an
  /// idleness, it gives what a part of the items would compute if all of them were so.
  Rewriter expander(Idleness idle = {}) {
    return Rewriter([this, idle, budget = kMaxExpansions](Expr e, Rewriter& self) mutable {
      const Expr result = [&] {
        if (const auto found = definitions_.find(e); found != definitions_.end()) return self(found->second);
        if (is_summary(e, items_)) {
          const Expr summary = simplified(e);
          if (summary != e) return self(summary);
          const Expr term = self(at_one_item(e->args[0]));
          return term->axes.empty() && merge_of(e) != Merge::unknown ? term : e;
        }
        if (e->op == Op::reduce) return e;
        if (e->op == Op::select && self(e->args[0]).integer()) return self(e->args[self(e->args[0]).is(1) ? 1 : 2]);
        const Nest::Write* write = e->op == Op::read ? whole_write(e->stage()) : nullptr;
        const bool is_followed = write && write->stage == &e->stage() && --budget > 0 &&
                                 (!write->value->has_reduce || is_plain_scalar(e->stage()));
        return is_followed ? self(substitution(write->indices, e->operands())(write->value))
                           : rebuild(e, self(e->operands()));
      }();
      return result == idle.flag ? idle.value : result;
    });
  }

  /// Of all that a loop carries, only whether it goes on may be a summary.
  bool may_carry(const Assign& s) {
    const Expr value = scalars_(s.value);
    const Exprs summaries = summaries_in({value});
    if (summaries.empty()) return true;
    if (!loops_.contains(s.symbol) || merge_of(value) != Merge::most || summaries.size() > 1) return false;
    const Expr summary = summaries[0], when_idle = boolean(summary->combiner() == Op::min);
    if (summary->type != DType::boolean || !replace(value, summary, when_idle).is(0)) return false;
    const LoopSurvey loop(survey_.program, *loops_.at(s.symbol));
    if (!loop.stacks.empty()) return false;
    const Expr flag = expand_(at_one_item(summary->args[0]));
    const bool ends_a_trip = loop.assignments.contains(s.symbol) && loop.assignments.at(s.symbol)[0] == s.value;
    const Expr carried = as_of_the_next_trip(flag, loop, ends_a_trip);
    return (carried && stays_idle(loop, {carried, when_idle})) || (ends_a_trip && stays_idle(loop, {flag, when_idle}));
  }

  /// A flag in terms of the state that the coming trip starts with. Empty if it depends on more.
  Expr as_of_the_next_trip(Expr flag, const LoopSurvey& loop, bool ends_a_trip) {
    std::unordered_map<Expr, Expr> carried;
    for (const Advance& tensor : loop.state) {
      const Nest::Write* write = whole_write(ends_a_trip ? *tensor.next : *tensor.current);
      if (write)
        carried.emplace(expand_(at_one_item(write->value)), at_one_item(read(*tensor.current, write->indices)));
    }
    bool is_carried = true;
    const Expr result = Rewriter([&](Expr e, Rewriter& /*self*/) {
      if (const auto found = carried.find(e); found != carried.end()) return found->second;
      is_carried &= e->op == Op::read ? !loop.tensor_of(e->stage()) : !loop.assignments.contains(e);
      return Expr();
    })(flag);
    return is_carried ? result : Expr();
  }

  /// Whether the trips that start with an idle item keep it so, leave its results alone, and cannot fail on it.
  bool stays_idle(const LoopSurvey& loop, const Idleness& idle) {
    Rewriter supposed = expander(idle);
    std::unordered_set<const Stage*> steady;
    for (const Advance& tensor : loop.state) {
      const auto changes_nothing = [&](const Nest::Write* write) {
        return supposed(at_one_item(write->value)) == supposed(at_one_item(read(*tensor.current, write->indices)));
      };
      if (std::ranges::all_of(loop.writes.at(loop.tensor_of(*tensor.next)), changes_nothing)) {
        steady.insert(tensor.current);
      } else if (result_in(*tensor.current, survey_.program, read_)) {
        return false;
      }
    }
    return is_steady(idle.flag, loop, steady) && cannot_fail(loop.loop.body, supposed);
  }

  /// Whether a value is the same in each trip, if those tensors are. Adds others that it finds to be so.
  bool is_steady(Expr root, const LoopSurvey& loop, std::unordered_set<const Stage*>& steady) {
    bool is_same = true;
    visit({&root, 1}, [&](Expr e) {
      if (loop.assignments.contains(e)) is_same &= definitions_.contains(e) && is_steady(definitions_[e], loop, steady);
      const Stage* tensor = e->op == Op::read ? loop.tensor_of(e->stage()) : nullptr;
      if (!tensor || steady.contains(tensor)) return is_same;
      const auto is_steady_write = [&](const Nest::Write* write) { return is_steady(write->value, loop, steady); };
      is_same &= !survey_.program.buffer_of(*tensor) && std::ranges::all_of(loop.writes.at(tensor), is_steady_write);
      if (is_same) steady.insert(tensor);
      return is_same;
    });
    return is_same;
  }

  /// A check that is the same for all the items is left to those that go on. So is one that idle items turn into a
  /// question of sizes, as a masked index does: whether its axis has any elements.
  bool cannot_fail(BlockOf<Nest>& block, Rewriter& supposed) {
    std::unordered_set<Expr> never_start;
    const auto is_set = [&](Expr symbol) { return survey_.assignments.contains(symbol); };
    for (StatementOf<Nest>& statement : block) {
      if (const auto* s = std::get_if<Assign>(&statement); s && loops_.contains(s->symbol) && supposed(s->value).is(0))
        never_start.insert(s->symbol);
      if (const auto* s = std::get_if<Check>(&statement); s && merge_of(scalars_(s->condition)) != Merge::same) {
        const Expr rest = supposed(s->condition);
        if (rest.is(0) || !rest->is_size || std::ranges::any_of(collect(rest, Op::symbol), is_set)) return false;
      }
      const auto* inner = std::get_if<NestLoop>(&statement);
      if (inner && never_start.contains(control_of(*inner)->goes_on)) continue;
      bool is_safe = true;
      for_each_block(statement, [&](BlockOf<Nest>& nested) { is_safe &= cannot_fail(nested, supposed); });
      if (!is_safe) return false;
    }
    return true;
  }

  const LoopSurvey& survey_;
  const ItemAxes& items_;
  const ReadStages& read_;
  /// An axis that stands for all those of each item axis.
  Exprs one_item_;
  /// By the symbol that says whether each goes on.
  std::unordered_map<Expr, NestLoop*> loops_;
  std::unordered_map<Expr, Expr> definitions_;
  std::unordered_set<Expr> updated_;
  Rewriter expand_ = expander();
  /// Follows only symbols and tensors of one element, which is as far as summaries go.
  Rewriter scalars_{[this](Expr e, Rewriter& self) {
    if (const auto found = definitions_.find(e); found != definitions_.end()) return self(found->second);
    if (e->op == Op::read && is_plain_scalar(e->stage())) return self(whole_write(e->stage())->value);
    return is_summary(e, items_) && simplified(e) != e ? self(simplified(e)) : Expr();
  }};
};

}  // namespace

Stage* result_in(const Stage& tensor, const Program& program, const ReadStages& read) {
  const auto stages = read.find(program.buffer_of(tensor));
  if (stages == read.end()) return nullptr;
  const auto found = std::ranges::find_if(stages->second, [&](const Stage* stage) { return stage != &tensor; });
  return found == stages->second.end() ? nullptr : *found;
}

Expr simplify_summary(Expr summary) {
  const Op combiner = summary->combiner();
  const Expr term = summary->args[0];
  if (combiner != Op::max && combiner != Op::min) return summary;
  if (term->axes.empty() && summary->reduced_axes().size() == 1) return term;
  if (term->op != Op::cast || term->args[0]->type != DType::boolean) return summary;
  return cast(summary->type, reduce(combiner, term->args[0], summary->reduced_axes()));
}

bool can_run_apart(const LoopSurvey& survey, const ItemAxes& items, const ReadStages& read) {
  return Prover(survey, items, read).holds();
}

}  // namespace clew::native
