#include "native/schedule/strips.h"

#include <fmt/format.h>

#include <algorithm>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"
#include "native/runtime/abi.h"
#include "native/schedule/strip_sizes.h"
#include "native/schedule/summaries.h"

namespace clew::native {
namespace {

using Nests = BlockOf<Nest>;

/// A first value of up to this many nodes is worked out in each strip, and not stored for all the items.
constexpr int kMaxStartNodes = 8;
/// Logic on masks is only taken apart next to an operand this short, so that it is not followed down every path.
constexpr int kMaxMaskNodes = 4;

/// Whether a loop is sure to run up to its limit.
bool is_counted(const LoopSurvey& survey, std::span<const Assign> start) {
  const auto [goes_on, counter, limit] = *control_of(survey.loop);
  const auto first = std::ranges::find(start, goes_on, &Assign::symbol);
  const Expr held = survey.assignments.at(goes_on)[0];
  return counter && first != start.end() && first->value.is(1) && survey.assignments.at(held)[0].is(1);
}

/// Writes the task for one strip, and what has to come before and after all of them.
class Strip {
 public:
  Strip(const LoopSurvey& survey, const StripSizes& sizes, Program& program, const ReadStages& read)
      : survey_(survey), sizes_(sizes), program_(program), read_(read) {
    Exprs counts;
    for (const ItemAxis& item : sizes.items) counts.push_back(ceil_div(item.extent, length_along(item)));
    tasks_ = {new_size(), new_size(), product_of(counts)};
    const Exprs at = unravel(tasks_.counter, counts);
    for (size_t i = 0; i < at.size(); ++i) cuts_.push_back(cut(sizes.items[i], at[i]));
    for (Stage* tensor : survey.tensors) own_[tensor] = &make_own(*tensor);
  }

  /// `before` has the statements ahead of the loop, and gets those that take its place.
  void write(Nests& before, std::span<const Assign> start) {
    const auto [goes_on, counter, limit] = *control_of(survey_.loop);
    const bool is_even = is_counted(survey_, start);
    const Expr trips = is_even ? clamp(limit, 0, kMaxSize) : Expr();
    // Each task sets this for itself, so the host need not work it out.
    std::erase_if(before, [flag = goes_on](const StatementOf<Nest>& s) {
      return std::holds_alternative<Assign>(s) && std::get<Assign>(s).symbol == flag;
    });
    Nests results;
    for (const Advance& tensor : survey_.state) {
      begin_state(*tensor.current, before);
      deliver(*tensor.current, before, results);
    }
    for (const Stage* stack : survey_.stacks) {
      Storage& storage = program_.storage.at(stack);
      Exprs shape = stack->shape;
      shape[0] = trips, storage.has_room = true;
      before.emplace_back(Reserve{storage.buffer, shape});
    }
    NestLoop loop{survey_.loop.condition, rewrite(survey_.loop.body), true};
    task_.insert(task_.end(), start.begin(), start.end());
    task_.emplace_back(std::move(loop));
    std::ranges::move(results, std::back_inserter(task_));

    for (const Nest* nest : survey_.nests) tasks_.origins.insert(nest->origins.begin(), nest->origins.end());
    const Expr likely_trips = is_even ? min(trips, cost::kMostTripsCounted) : Expr(cost::kLikelyTrips);
    tasks_.work = min(tasks_.count, int64_t{CLEW_PARALLEL_WORK}) * likely_trips *
                  std::min<int64_t>(sizes_.cycles, CLEW_PARALLEL_WORK);
    tasks_.note = fmt::format(
        "a loop {}{}",
        program_.is_for_a_gpu() ? "with a thread for each item" : fmt::format("in strips of {} items", sizes_.length),
        is_even ? "" : ", which end on their own");
    tasks_.lanes = sizes_.lanes, tasks_.is_uneven = !is_even, tasks_.is_on_device = program_.is_for_a_gpu();
    std::ranges::move(loop_of_tasks(tasks_, std::move(task_)), std::back_inserter(before));
    if (is_even) before.emplace_back(Assign{counter, trips, true});
  }

 private:
  /// A strip's items along one axis.
  struct Cut {
    const ItemAxis& item;
    Expr first, count;
  };

  int64_t length_along(const ItemAxis& item) const { return &item == &sizes_.items.back() ? sizes_.length : 1; }

  /// The last strip of rows is shorter. One of vectors is moved back to fit, and does some items again.
  Cut cut(const ItemAxis& item, Expr number) {
    const int64_t length = length_along(item);
    const auto named = [&](Expr symbol, Expr value) { return task_.emplace_back(Assign{symbol, value, true}), symbol; };
    const Expr first = number * length;
    if (floor_mod(item.extent, length).is(0)) return {item, named(new_size(), first), length};
    if (sizes_.lanes > 0) return {item, named(new_size(), max(min(first, item.extent - length), 0)), length};
    return {item, named(new_size(), first), named(new_size(1, length, length), min(item.extent - first, length))};
  }

  /// With fewer items than a strip has, the last one stands in for the rest, which then do nothing that it does not.
  Expr item_at(const Cut& cut, Expr step) const {
    const Expr extent = cut.item.extent;
    const bool may_overrun =
        sizes_.lanes > 0 && !floor_mod(extent, cut.count).is(0) && !proves_at_most(cut.count, extent);
    return may_overrun ? min(cut.first + step, extent - 1) : cut.first + step;
  }

  const Cut* cut_of(Expr axis) const {
    const auto found = std::ranges::find_if(cuts_, [&](const Cut& cut) { return cut.item.axes.contains(axis); });
    return found == cuts_.end() ? nullptr : &*found;
  }
  /// The loop within the strip that takes the place of an axis.
  Expr step_of(Expr axis) {
    const Cut* cut = cut_of(axis);
    if (!cut) return axis;
    const auto [entry, is_new] = steps_.try_emplace(axis);
    return is_new ? entry->second = new_axis(cut->count) : entry->second;
  }
  Exprs steps_of(Indices axes) {
    Exprs steps;
    for (const Expr axis : axes) steps.push_back(step_of(axis));
    return steps;
  }

  /// Vectors of bools are kept as the masks that comparisons give and choices take, as wide as the data.
  Stage& add_stage(DType type, const Exprs& shape, size_t pieces = 1) {
    const bool has_doubles = std::ranges::any_of(survey_.tensors, [](Stage* t) { return t->type == DType::float64; });
    Stage& stage = program_.add_stage({.type = type, .shape = shape, .pieces = std::vector<Piece>(pieces)});
    if (type == DType::boolean && sizes_.lanes > 0 && !product_of(shape).is(1))
      stage.type = has_doubles ? DType::int64 : DType::int32, masks_.insert(&stage);
    return stage;
  }
  /// Masks are combined as numbers, or else LLVM would carry them from trip to trip as bits, and widen them each time.
  Expr as_mask(Expr flag, DType type) const {
    const Expr stored = flag->op == Op::less ? flag->args[0] : Expr();
    if (stored && stored->op == Op::read && masks_.contains(&stored->stage())) return stored;
    const auto is_short = [](Expr e) { return !is_longer_than(e, kMaxMaskNodes); };
    if ((flag->op == Op::bit_and || flag->op == Op::bit_or) && std::ranges::any_of(flag->args, is_short))
      return apply(flag->op, as_mask(flag->args[0], type), as_mask(flag->args[1], type));
    return select(flag, constant(type, -1), constant(type, 0));
  }
  Nest::Write write_to(Stage& own, Exprs indices, Expr value) const {
    return {&own, std::move(indices), value->type == own.type ? value : as_mask(value, own.type)};
  }
  static Expr read_from(Stage& own, Indices indices, DType type) {
    return type == own.type ? read(own, indices) : read(own, indices) < 0;
  }

  bool is_stack(const Stage* tensor) const { return std::ranges::count(survey_.stacks, tensor) > 0; }

  Stage& make_own(const Stage& tensor) {
    Exprs shape = tensor.shape;
    if (is_stack(&tensor)) shape[0] = 1;
    for (const Cut& cut : cuts_) {
      if (cut.item.dims.contains(&tensor)) shape[cut.item.dims.at(&tensor)] = cut.count;
    }
    Stage& own = add_stage(tensor.type, shape, tensor.pieces.size());
    if (program_.buffer_of(tensor)) program_.storage[&own] = {&program_.add_buffer(own.type), dense_strides(shape)};
    return own;
  }

  /// A nest over all that a strip has of a tensor, with no writes yet. Also gives the indices within and outside it.
  std::tuple<Nest, Exprs, Exprs> over(const Stage& tensor) const {
    const Exprs inside = new_axes(own_.at(&tensor)->shape);
    Exprs outside = inside;
    for (const Cut& cut : cuts_) {
      if (const auto dim = cut.item.dims.find(&tensor); dim != cut.item.dims.end())
        outside[dim->second] = item_at(cut, inside[dim->second]);
    }
    Nest nest{inside};
    std::erase(nest.axes, Expr(0));
    return {nest, inside, outside};
  }

  /// The first value of state, which is taken out of the nest that writes it if it is simple.
  Expr first_value(Stage& current, Indices at, Nests& before) const {
    for (auto s = before.rbegin(); s != before.rend() && !std::holds_alternative<NestLoop>(*s); ++s) {
      auto* nest = std::get_if<Nest>(&*s);
      if (!nest) continue;
      const auto write = std::ranges::find(nest->writes, program_.buffer_of(current),
                                           [&](const Nest::Write& w) { return program_.buffer_of(*w.stage); });
      if (write == nest->writes.end()) continue;
      if (write->stage->pieces.size() > 1 || write->value->has_reduce || is_longer_than(write->value, kMaxStartNodes))
        break;
      const Expr value = substitution(write->indices, at)(write->value);
      nest->writes.erase(write);
      if (nest->writes.empty()) before.erase(std::next(s).base());
      return value;
    }
    return read(current, at);
  }

  void begin_state(Stage& current, Nests& before) {
    auto [nest, inside, outside] = over(current);
    nest.writes.push_back(write_to(*own_.at(&current), inside, first_value(current, outside, before)));
    task_.emplace_back(std::move(nest));
  }

  /// Results go to a buffer of their own, as other strips may have yet to read the first values.
  void deliver(const Stage& current, Nests& before, Nests& out) {
    Stage* result = result_in(current, program_, read_);
    if (!result) return;
    Storage& storage = program_.storage.at(result);
    storage.buffer = &program_.add_buffer(result->type), storage.has_room = true;
    before.emplace_back(Reserve{storage.buffer, result->shape});
    auto [nest, inside, outside] = over(current);
    nest.writes.push_back({result, outside, read_from(*own_.at(&current), inside, result->type)});
    out.emplace_back(std::move(nest));
  }

  void deliver_row(Stage& stack, Nests& out) const {
    auto [nest, inside, outside] = over(stack);
    outside[0] = control_of(survey_.loop)->counter;
    nest.writes.push_back({&stack, outside, read_from(*own_.at(&stack), inside, stack.type)});
    out.emplace_back(std::move(nest));
  }

  void advance(const Advance& s, Nests& out) const {
    auto [nest, inside, outside] = over(*s.current);
    nest.writes.push_back({own_.at(s.current), inside, read(*own_.at(survey_.tensor_of(*s.next)), inside)});
    out.emplace_back(std::move(nest));
  }

  /// Whether a read from outside is the same in each trip, and needs none of the loop's checks to be safe.
  bool can_hoist(Expr e) const {
    for (size_t i = 0; i < e->args.size(); ++i) {
      const Expr index = e->args[i], size = e->stage().shape[i];
      if (cut_of(index) ? index->extent != size : !index.integer() || index->value < 0 || !proves_below(index, size))
        return false;
    }
    return true;
  }

  /// Has a nest's vectors from outside loaded by nests of their own, so that only those know where the strip lies.
  Expr fetch(Expr e, const Nest& nest, Nest& ahead, Nest& now) {
    const auto is_open = [&](Expr axis) { return cut_of(axis) && std::ranges::count(nest.axes, axis) > 0; };
    if (sizes_.lanes == 0 || e->axes.empty() || !std::ranges::all_of(e->axes, is_open) || e->type != e->stage().type ||
        std::ranges::any_of(e->args, [](Expr index) { return index->has_reads; }))
      return {};
    Stage& own = add_stage(e->type, extents_of(now.axes));
    (can_hoist(e) ? ahead : now).writes.push_back(write_to(own, now.axes, read(e->stage(), to_strip_(e->operands()))));
    return read_from(own, now.axes, e->type);
  }

  Expr to_strip(Expr e, Rewriter& self) {
    if (const Cut* cut = cut_of(e)) return item_at(*cut, step_of(e));
    if (is_summary(e, sizes_.items)) {
      const Expr simpler = simplify_summary(e);
      return simpler != e ? self(simpler) : reduce(e->combiner(), self(e->args[0]), steps_of(e->reduced_axes()));
    }
    const Stage* tensor = e->op == Op::read ? survey_.tensor_of(e->stage()) : nullptr;
    return tensor ? read_from(*own_.at(tensor), own_indices(*tensor, e->operands(), self), e->type) : Expr();
  }

  Exprs own_indices(const Stage& tensor, Indices given, Rewriter& others) {
    Exprs indices = others(given);
    if (is_stack(&tensor)) indices[0] = 0;
    for (const Cut& cut : cuts_) {
      if (const auto dim = cut.item.dims.find(&tensor); dim != cut.item.dims.end())
        indices[dim->second] = step_of(given[dim->second]);
    }
    return indices;
  }

  void rewrite(const Nest& nest, Nests& out) {
    Nest own{steps_of(nest.axes), {}, nest.origins};
    std::erase(own.axes, Expr(0));
    Nest ahead{own.axes}, now{own.axes};
    Rewriter values([&](Expr e, Rewriter& self) {
      return e->op == Op::read && !survey_.tensor_of(e->stage()) ? fetch(e, nest, ahead, now) : to_strip(e, self);
    });
    for (const auto& [stage, indices, value] : nest.writes) {
      const Stage& tensor = *survey_.tensor_of(*stage);
      own.writes.push_back(write_to(*own_.at(&tensor), own_indices(tensor, indices, to_strip_), values(value)));
    }
    if (!ahead.writes.empty()) task_.emplace_back(std::move(ahead));
    if (!now.writes.empty()) out.emplace_back(std::move(now));
    out.emplace_back(std::move(own));
    for (const Nest::Write& write : nest.writes) {
      if (is_stack(write.stage)) deliver_row(*write.stage, out);
    }
  }

  Nests rewrite(Nests& block) {
    Nests out;
    for (StatementOf<Nest>& statement : block) {
      match(
          statement, [&](Nest& nest) { rewrite(nest, out); }, [&](Advance& s) { advance(s, out); },
          [&](auto& /*other*/) {
            StatementOf<Nest> copy = statement;
            for_each_expr(copy, [&](Expr& e) { e = to_strip_(e); });
            for_each_block(copy, [&](Nests& inner) { inner = rewrite(inner); });
            out.push_back(std::move(copy));
          });
    }
    return out;
  }

  const LoopSurvey& survey_;
  const StripSizes& sizes_;
  Program& program_;
  const ReadStages& read_;
  Tasks tasks_;
  Nests task_;
  std::vector<Cut> cuts_;
  std::unordered_map<const Stage*, Stage*> own_;
  std::unordered_set<const Stage*> masks_;
  std::unordered_map<Expr, Expr> steps_;
  Rewriter to_strip_{[this](Expr e, Rewriter& self) { return to_strip(e, self); }};
};

/// Strips keep their symbols to themselves, and only one that has an item can deliver what is the same for all.
bool can_deliver(const LoopSurvey& survey, const StripSizes& sizes, std::span<const Assign> start,
                 const ReadStages& read) {
  if (survey.assignments.contains(survey.program.draws) || (!survey.stacks.empty() && !is_counted(survey, start)))
    return false;
  std::vector<const Stage*> results(survey.stacks.begin(), survey.stacks.end());
  for (const Advance& tensor : survey.state) {
    if (result_in(*tensor.current, survey.program, read)) results.push_back(tensor.current);
  }
  return std::ranges::all_of(sizes.items, [&](const ItemAxis& item) {
    return item.extent->bounds.low > 0 ||
           std::ranges::all_of(results, [&](const Stage* tensor) { return item.dims.contains(tensor); });
  });
}

/// The assignments that a loop starts with, which end the statements ahead of it.
std::vector<Assign> start_of(const LoopSurvey& survey, const Nests& before) {
  std::vector<Assign> start;
  for (auto s = before.rbegin(); s != before.rend() && std::holds_alternative<Assign>(*s); ++s) {
    if (survey.assignments.contains(std::get<Assign>(*s).symbol)) start.insert(start.begin(), std::get<Assign>(*s));
  }
  return start;
}

class Stripper {
 public:
  Stripper(Program& program, const Machine& machine, Picker& picker)
      : program_(program), machine_(machine), picker_(picker) {}

  void run(Nests& body) {
    bool has_loops = false;
    for_each<NestLoop>(body, [&](const NestLoop& loop) { has_loops |= loop.can_stop; });
    if (!has_loops) return;
    const auto note = [&](const std::vector<Stage*>& stages) {
      for (Stage* stage : stages) {
        if (const Buffer* buffer = program_.buffer_of(*stage)) read_[buffer].insert(stage);
      }
    };
    for_each_statement(body, [&](StatementOf<Nest>& statement) { note(stages_read_by(exprs_of(statement))); });
    for_each<Nest>(body, [&](const Nest& nest) { note(stages_read_by(nest.values())); });
    for_each<External>(body, [&](const External& s) { note(s.operands); });
    strip(body);
  }

 private:
  /// Outer loops first, as their strips take the inner ones along.
  void strip(Nests& block) {
    Nests out;
    for (StatementOf<Nest>& statement : block) {
      if (auto* loop = std::get_if<NestLoop>(&statement); loop && try_strip(*loop, out)) continue;
      for_each_block(statement, [&](Nests& inner) { strip(inner); });
      out.push_back(std::move(statement));
    }
    block = std::move(out);
  }

  bool try_strip(NestLoop& loop, Nests& before) {
    if (!control_of(loop)) return false;
    const LoopSurvey survey(program_, loop);
    const std::vector<Assign> start = start_of(survey, before);
    const auto try_sizes = [&](const std::optional<StripSizes>& sizes) {
      if (!sizes || !can_deliver(survey, *sizes, start, read_) || !can_run_apart(survey, sizes->items, read_))
        return false;
      Strip(survey, *sizes, program_, read_).write(before, start);
      return true;
    };
    if (!survey.is_regular) return false;
    if (!program_.is_for_a_gpu()) return try_sizes(choose_strips(survey, machine_, picker_));
    return try_sizes(choose_threads(survey, survey.item_axes(), picker_)) ||
           try_sizes(choose_threads(survey, {}, picker_));
  }

  Program& program_;
  const Machine& machine_;
  Picker& picker_;
  ReadStages read_;
};

}  // namespace

void run_in_strips(BlockOf<Nest>& body, Program& program, const Machine& machine, Picker& picker) {
  Stripper(program, machine, picker).run(body);
}

}  // namespace clew::native
