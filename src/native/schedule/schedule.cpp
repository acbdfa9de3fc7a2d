#include "native/schedule/schedule.h"

#include "native/kernel/reduction.h"
#include "native/kernel/text.h"
#include "native/schedule/axes.h"
#include "native/schedule/grouping.h"
#include "native/schedule/layout.h"
#include "native/schedule/packing.h"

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
  }

  /// For nests that no other statement interrupts.
  void schedule(std::vector<Nest> nests, Schedule& out) {
    std::vector<size_t> vector_axes;
    vector_axes.reserve(nests.size());
    for (const Nest& nest : nests) vector_axes.push_back(choose_layout(nest, s_));
    for (const SharedLoops& loops : group_nests(std::move(nests), vector_axes, s_.picker)) {
      reserve(loops, out);
      Group group = plan(loops, out);
      out.emplace_back(std::move(group));
    }
  }

  const StorageTable& storage() const { return s_.storage; }

 private:
  void reserve(const SharedLoops& loops, Schedule& out) {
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
        const bool stays_inside = pieces[stage] == stage->pieces.size() && inside[stage] == readers_[stage];
        if (loops.depth > 0 && stays_inside && !s_.program.buffer_of(*stage)) {
          shrink_to_one_trip(write, Indices(nest.axes).first(loops.depth), s_, out);
        } else {
          const Storage& where = s_.storage.at(stage);
          out.emplace_back(Reserve{where.buffer, stage->shape, where.keeps_contents});
        }
      }
    }
  }

  Group plan(const SharedLoops& loops, Schedule& out) {
    Group group{new_axes(extents_of(Indices(loops.nests[0].axes).first(loops.depth)))};
    for (const Nest& nest : loops.nests) {
      group.origins.insert(nest.origins.begin(), nest.origins.end());
      FlatNest flat = flatten(nest, s_.storage);
      Rewriter share = substitution(Indices(nest.axes).first(loops.depth), group.shared);
      flat.rewrite([&](Expr e) { return share(e); });
      flat.axes.erase(flat.axes.begin(), flat.axes.begin() + std::ssize(group.shared));
      normalise_axes(flat);
      const Plan chosen = plan_nest(flat, s_.machine, s_.picker);
      add_with_packing({std::move(flat), chosen}, group, s_, out);
    }
    return group;
  }

  Scheduling s_;
  ReaderCounts readers_;
  std::unordered_set<const Stage*> reserved_;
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
      p.under(planned.describe(), [&] {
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
