#include "native/schedule/schedule.h"

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"
#include "native/kernel/text.h"
#include "native/schedule/axes.h"
#include "native/schedule/grouping.h"
#include "native/schedule/layout.h"
#include "native/schedule/packing.h"
#include "native/schedule/single_rows.h"
#include "native/schedule/unpacking.h"

namespace clew::native {
namespace {

void count_readers(const Exprs& roots, ReaderCounts& readers) {
  for (const Stage* stage : stages_read_by(roots)) ++readers[stage];
}

class Scheduler {
 public:
  Scheduler(Scheduling scheduling, BlockOf<Nest>& nests) : s_(std::move(scheduling)) {
    for_each_statement(nests, [&](auto& statement) { count_readers(exprs_of(statement), readers_); });
    for_each<Nest>(nests, [&](const Nest& nest) { count_readers(nest.values(), readers_); });
    for_each<BranchOf<Nest>>(nests, [&](BranchOf<Nest>& branch) {
      for_each<Nest>(branch.otherwise, [&](const Nest& nest) { ruled_out_[nest.writes[0].stage] = branch.condition; });
    });
    for_each<WhileOf<Nest>>(nests, [&](WhileOf<Nest>& loop) {
      if (loop.tasks) for_each<Nest>(loop.body, [&](const Nest& nest) { tasks_[nest.writes[0].stage] = loop.tasks; });
    });
  }

  /// For nests that no other statement interrupts.
  void schedule(std::vector<Nest> nests, Schedule& out) {
    task_ = tasks_[nests[0].writes[0].stage];
    for (auto first = nests.begin(); first != nests.end();) {
      obstacle_ = first->obstacle;
      const auto end = std::find_if(first, nests.end(), [&](const Nest& nest) { return nest.obstacle != obstacle_; });
      std::vector<Nest> run(std::move_iterator(std::exchange(first, end)), std::move_iterator{end});
      s_.program.is_for_a_gpu() && obstacle_.empty() ? for_the_gpu(std::move(run), out)
                                                     : for_the_cpu(std::move(run), out);
    }
  }

  const StorageTable& storage() const { return s_.storage; }

 private:
  void for_the_cpu(std::vector<Nest> nests, Schedule& out) {
    std::vector<size_t> vector_axes;
    vector_axes.reserve(nests.size());
    for (const Nest& nest : nests) vector_axes.push_back(choose_layout(nest, s_));
    for (const SharedLoops& loops : group_nests(std::move(nests), vector_axes, s_.picker)) {
      const auto find_room = [&](Buffer& buffer, Expr elements) {
        return loops.depth > 0 || loops.block > 0 ? reserve_for_each_thread(buffer, elements, s_, out) : Expr();
      };
      plan_for_any_rows(flatten_all(loops, find_room, out), ruled_out_[loops.nests[0].writes[0].stage], out);
    }
  }

  void for_the_gpu(std::vector<Nest> nests, Schedule& out) {
    for (const Nest& nest : nests) {
      for (const Nest::Write& write : nest.writes) {
        if (!s_.storage.contains(write.stage))
          s_.storage[write.stage] = {&s_.program.add_buffer(write.stage->type), dense_strides(write.stage->shape)};
      }
    }
    if (task_) return std::ranges::for_each(nests, [&](const Nest& nest) { add_alone(nest, out); }), void();
    for (const TeamWork& work : group_for_teams(std::move(nests), s_.program, s_.picker))
      work.nests.size() == 1 ? add_alone(work.nests[0], out) : add_with_teams(work, out);
  }

  /// In a task, one thread runs its plain loops.
  void add_alone(const Nest& nest, Schedule& out) {
    FlatNest flat = flatten_all({{nest}}, [](Buffer& /*buffer*/, Expr /*elements*/) { return Expr(); }, out).nests[0];
    normalise_axes(flat);
    Group group{.origins = nest.origins, .is_in_a_task = task_ != nullptr};
    if (!task_) group.teams = choose_teams(flat, s_.picker), group.shared = std::exchange(flat.axes, {});
    group.nests.push_back({flat, {.order = flat.axes}});
    out.emplace_back(std::move(group));
  }

  void add_with_teams(const TeamWork& work, Schedule& out) {
    const Teams teams = choose_teams(work, s_.picker);
    FlatGroup flat = flatten_all({work.nests, work.depth}, TeamMemory(teams), out);
    Group group{.shared = flat.shared, .origins = flat.origins, .teams = teams};
    for (FlatNest& nest : flat.nests) normalise_axes(nest), group.nests.push_back({std::move(nest)});
    out.emplace_back(std::move(group));
  }

  /// Also gives room to the stages that the nests write.
  FlatGroup flatten_all(const SharedLoops& loops, const RoomFinder& find_room, Schedule& out) {
    FlatGroup flat{new_axes(extents_of(Indices(loops.nests[0].axes).first(loops.depth)))};
    std::vector<Span> trip;
    for (const Expr axis : flat.shared) trip.push_back({axis, 1});
    if (loops.block > 0) {
      flat.shared.push_back(new_axis(ceil_div(loops.nests[0].axes[loops.depth]->extent, loops.block)));
      trip.push_back({flat.shared.back() * loops.block, loops.block});
    }
    reserve(loops, trip, find_room, out);
    for (const Nest& nest : loops.nests) {
      flat.origins.insert(nest.origins.begin(), nest.origins.end());
      FlatNest& own = flat.nests.emplace_back(flatten(nest, s_.storage));
      for (size_t i = 0; i < trip.size(); ++i) own.narrow(nest.axes[i], trip[i].first, trip[i].count);
    }
    flat.drop_single_trips();
    return flat;
  }

  void reserve(const SharedLoops& loops, std::span<const Span> trip, const RoomFinder& find_room, Schedule& out) {
    ReaderCounts inside;
    std::unordered_map<const Stage*, size_t> pieces;
    for (const Nest& nest : loops.nests) {
      count_readers(nest.values(), inside);
      for (const Nest::Write& write : nest.writes) ++pieces[write.stage];
    }
    for (const Nest& nest : loops.nests) {
      for (const Nest::Write& write : nest.writes) {
        const Stage* stage = write.stage;
        if (!reserved_.insert(stage).second) continue;
        Storage& where = s_.storage.at(stage);
        const bool stays_inside =
            pieces[stage] == stage->pieces.size() && inside[stage] == readers_[stage] && !s_.program.buffer_of(*stage);
        if (stays_inside && try_shrink_to_one_trip(write, nest.axes, trip, where, find_room)) continue;
        if (!where.has_room) out.emplace_back(Reserve{where.buffer, stage->shape, where.keeps_contents});
      }
    }
  }

  /// Products whose open number of rows may well be one get a second plan for that.
  void plan_for_any_rows(const FlatGroup& flat, Expr ruled_out, Schedule& out) {
    Schedule many;
    plan(flat, many);
    const Exprs sizes = sizes_of_single_rows(std::get<Group>(many.back()));
    if (sizes.empty() || (ruled_out && holds_for_single_rows(ruled_out))) {
      std::ranges::move(many, std::back_inserter(out));
      return;
    }
    BranchOf<Group> either{boolean(true), {}, std::move(many)};
    for (const Expr size : sizes) either.condition = either.condition & equal(size, 1);
    plan_for_any_rows(with_sizes_of_one(flat, sizes), {}, either.then);
    out.emplace_back(std::move(either));
  }

  void plan(const FlatGroup& flat, Schedule& out) {
    Group group{
        .shared = flat.shared, .origins = flat.origins, .is_in_a_task = task_ != nullptr, .obstacle = obstacle_};
    for (FlatNest nest : flat.nests) {
      normalise_axes(nest);
      if (flat.nests.size() == 1 && try_add_with_unpacking(nest, group, s_, out)) continue;
      const std::optional<Plan> whole = task_ ? plan_in_registers(nest, task_->lanes) : std::nullopt;
      const Plan chosen = whole && s_.picker.decide(true) ? *whole : plan_nest(nest, s_.machine, s_.picker);
      add_with_packing({std::move(nest), chosen}, group, s_, out);
    }
    for (PlannedNest& planned : group.nests) {
      const Plan& plan = planned.plan;
      if (!plan.rolls_epilogue || !plan.row_axis || !plan.vector_axis) continue;
      const DType type = collect(planned.nest.exprs(), Op::reduce)[0]->type;
      planned.sums = &s_.program.add_buffer(type, place::Local{plan.rows * plan.step(plan.vector_axis)});
    }
    out.emplace_back(std::move(group));
  }

  Scheduling s_;
  ReaderCounts readers_;
  /// For a stage in the second arm of a branch: the condition of that.
  std::unordered_map<const Stage*, Expr> ruled_out_;
  std::unordered_set<const Stage*> reserved_;
  /// For a stage that a task writes, and for the nests at hand.
  std::unordered_map<const Stage*, std::shared_ptr<const Tasks>> tasks_;
  std::shared_ptr<const Tasks> task_;
  std::string_view obstacle_;
};

}  // namespace

Schedule choose_schedule(BlockOf<Nest> nests, Program& program, const Machine& machine, Picker& picker) {
  Scheduler scheduler({program, machine, picker, program.storage}, nests);
  Schedule schedule = convert_work<Group>(
      std::move(nests), [&](std::vector<Nest> run, Schedule& out) { scheduler.schedule(std::move(run), out); });
  Rewriter to_loads = flattener(scheduler.storage());
  for_each_statement(schedule, [&](auto& statement) { for_each_expr(statement, [&](Expr& e) { e = to_loads(e); }); });
  return schedule;
}

void print_work(Printer& p, const Group& group) {
  const std::string shared = group.shared.empty() ? "" : " sharing " + p.ranges(group.shared);
  p.under("group" + shared + p.operators(group.origins), [&] {
    for (const PlannedNest& planned : group.nests) {
      const bool is_hoisted = std::cmp_less(&planned - group.nests.data(), group.hoisted);
      p.under((group.teams ? group.teams->describe() : planned.describe()) +
                  (is_hoisted ? ", before the last shared loop" : ""),
              [&] {
                if (!planned.plan.order.empty()) p.line("over " + p.ranges(planned.plan.order));
                for (const PackedWeights& packed : planned.weights) {
                  const std::string source = p(packed.source);
                  p.line(fmt::format("packs {} as {}: [{}]{}", source, p(*packed.buffer), p(packed.panels.shape()),
                                     packed.is_streamed ? ", fetched ahead" : ""));
                }
                for (const Store& store : planned.nest.stores) {
                  const std::string buffer = p(*store.buffer);
                  p.line(fmt::format("stores {}[{}]", buffer, p(store.position)));
                }
              });
    }
  });
}

}  // namespace clew::native
