#include "native/loops/apply.h"

#include <fmt/format.h>

#include <map>

#include "native/cache/store.h"
#include "native/kernel/arithmetic.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/loops/fingerprint.h"
#include "native/loops/gpu/teams.h"
#include "native/loops/tiling.h"
#include "native/loops/weights.h"
#include "native/machine/costs.h"
#include "native/machine/gpu.h"
#include "native/runtime/abi.h"
#include "types/fail.h"

namespace clew::native {
namespace {

std::pair<Expr, Expr> all_of(Expr count) { return {0, count}; }

/// Lets threads share a routine's loops, if it can have enough work for that.
Share sharing(Routine& routine) {
  if (routine.work->bounds.high < CLEW_PARALLEL_WORK) return all_of;
  return [&routine](Expr count) -> std::pair<Expr, Expr> {
    if (count.is(1) || !count->axes.empty() || routine.ranges.size() == CLEW_MAX_RANGES) return all_of(count);
    const auto& range = routine.ranges.emplace_back(new_size(), new_size(), count);
    return {range.begin, range.end};
  };
}

/// The cycles that a nest takes, roughly: those of its arithmetic, or of its weights' way from memory.
Expr work_of(const PlannedNest& planned, const Machine& machine) {
  const auto operations = [](Indices roots) {
    double sum = 1;
    visit(roots, [&](Expr e) {
      sum += e->op == Op::load ? 1 : cost_of(e);
      return e->op != Op::reduce;
    });
    return static_cast<int64_t>(sum);
  };
  const FlatNest& nest = planned.nest;
  const Plan& plan = planned.plan;
  // A store has an address too. A tile shares the two loads of a step, and fuses its addition.
  constexpr int64_t kStore = 2, kSavedByTile = 3;
  Expr each = operations(nest.exprs()) + kStore * nest.stores.size();
  for (const Expr reduction : collect(nest.exprs(), Op::reduce)) {
    const int64_t step = operations(reduction->operands().first(1)) - (plan.rows > 1 ? kSavedByTile : 0);
    each = each + product_of(extents_of(reduction->reduced_axes())) * std::max<int64_t>(step, 1);
  }
  int64_t streamed = 0;
  for (const PackedWeights& packed : planned.weights) {
    if (packed.is_streamed) streamed += product_of(packed.panels.shape())->value * bits_of(packed.buffer->type) / 8;
  }
  return max(ceil_div(product_of(extents_of(nest.axes)) * each, machine.fma_pipes * plan.lanes),
             streamed / cost::kMemoryBytesPerCycle);
}

Routine routine_of(const Group& group, const Machine& machine) {
  const bool is_shared = !group.shared.empty();
  Routine routine{.work = 0};
  if (is_shared) routine.notes.push_back(fmt::format("{} shared outer loops around:", group.shared.size()));
  for (const PlannedNest& planned : group.nests) routine.notes.push_back((is_shared ? "  " : "") + planned.describe());
  if (!group.obstacle.empty() && !group.is_in_a_task)
    routine.notes.push_back(fmt::format("not on the GPU, as {}", group.obstacle));
  const std::span hoisted = std::span(group.nests).first(group.hoisted),
                  inner = std::span(group.nests).subspan(group.hoisted);
  for (const PlannedNest& planned : inner)
    routine.work = routine.work + work_of(planned, machine) + (is_shared ? cost::kNestStart : 0);
  routine.work =
      substitution(group.shared, Exprs(group.shared.size(), 0))(routine.work) * product_of(extents_of(group.shared));

  const Share share = machine.has_threads && !group.is_in_a_task ? sharing(routine) : all_of;
  std::vector<std::pair<Expr, Expr>> ranges;
  for (const Expr extent : extents_of(group.shared)) ranges.push_back(share(extent));
  // Threads may divide the loops of a nest that only needs copies, which each makes for itself.
  const bool is_alone = std::ranges::count(group.nests, false, &PlannedNest::is_packing) == 1;
  const auto append = [&](std::span<const PlannedNest> nests) {
    for (const PlannedNest& planned : nests) {
      const bool is_divided = !is_shared || (is_alone && !planned.is_packing);
      std::ranges::move(tile_nest(planned, machine, is_divided ? share : all_of), std::back_inserter(routine.body));
    }
  };
  append(inner);
  for (size_t i = ranges.size(); i-- > 0;) {
    Loops body = std::exchange(routine.body, {});
    if (i + 1 == ranges.size()) append(hoisted);
    const Expr axis = group.shared[i].is(0) ? new_axis(kMaxSize) : group.shared[i];
    routine.body.emplace_back(For{axis, ranges[i].first, ranges[i].second, std::move(body)});
  }
  return routine;
}

/// Writes a routine for each group that is unlike those before it.
class Kernels {
 public:
  Kernels(Program& program, const Machine& machine)
      : program_(program),
        worker_(program.worker),
        machine_(machine),
        is_cached_stream_(!program.states.empty() && std::cmp_less(program.weight_bytes, machine.level2_cache)) {}

  Kernel kernel_of(const Group& group) {
    Fingerprint print = fingerprint_of(group, worker_);
    if (const auto found = known_.find(print.words); found != known_.end() && !group.is_in_a_task) {
      const auto& [first, routine] = found->second;
      return {routine, renamed(routine->buffers, first.buffers, print.buffers),
              renamed(routine->symbols, first.symbols, print.symbols), group.origins};
    }
    const auto routine =
        std::make_shared<Routine>(group.teams ? routine_of_teams(group, program_) : routine_of(group, machine_));
    if (is_cached_stream_ && !routine->ranges.empty())
      routine->work = floor_div(routine->work, cost::kCachedStreamMargin);
    routine->find_parameters(worker_);
    std::vector<int64_t> key = std::exchange(print.words, {});
    if (!routine->is_tiny() && !group.is_in_a_task)
      known_.emplace(std::move(key), std::pair(std::move(print), routine));
    return {routine, routine->buffers, routine->symbols, group.origins};
  }

 private:
  template <class Name>
  static std::vector<Name> renamed(std::vector<Name> names, const std::vector<Name>& from,
                                   const std::vector<Name>& to) {
    for (Name& name : names) name = to.at(std::ranges::find(from, name) - from.begin());
    return names;
  }

  Program& program_;
  Expr worker_;
  const Machine& machine_;
  bool is_cached_stream_;
  std::map<std::vector<int64_t>, std::pair<Fingerprint, std::shared_ptr<Routine>>> known_;
};

/// What a task reserves lies on its stack, where one thread's share is all that it needs.
void reserve_on_the_stack(Schedule& task, Expr workers) {
  Rewriter alone([&](Expr e, Rewriter& /*self*/) { return e == workers ? Expr(1) : Expr(); });
  std::erase_if(task, [&](StatementOf<Group>& statement) {
    for_each_block(statement, [&](Schedule& inner) { reserve_on_the_stack(inner, workers); });
    const auto* s = std::get_if<Reserve>(&statement);
    if (!s) return false;
    const Interval elements = product_of(alone(s->shape))->bounds;
    ensure(elements.high < kMaxSize, "a task's tensors have a limit");
    s->buffer->place = place::Local{elements.high};
    return true;
  });
}

void make_kernel_of_tasks(StatementOf<Kernel>& statement, Expr worker) {
  auto* loop = std::get_if<WhileOf<Kernel>>(&statement);
  if (!loop || !loop->tasks) return;
  const auto [counter, end, count, work, origins, note, lanes, is_uneven, is_on_device] = *loop->tasks;
  const auto routine = std::make_shared<Routine>(
      Routine{.ranges = {{counter, end, count}}, .work = work, .notes = {note}, .is_uneven = is_uneven});
  if (is_on_device) {
    const int threads = count.is(1) ? 1 : cost::gpu::kTaskThreads;
    routine->grid.emplace(ceil_div(count, threads), threads);
  }
  for_each<Kernel>(loop->body, [&](const Kernel& inner) {
    if (is_on_device || inner.origins.empty() || inner.routine->is_tiny()) return;
    for (const std::string& line : inner.routine->notes) routine->notes.push_back("  " + line);
  });
  routine->procedure.push_back(std::move(statement));
  routine->find_parameters(worker);
  statement = Kernel{routine, routine->buffers, routine->symbols, origins};
}

/// Lets go of each constant once nothing needs it unpacked, so that few are held twice at any time.
void pack_all_weights(Schedule& schedule, const Program& program) {
  std::unordered_map<const Buffer*, int> needs;
  // The set-up reads constants of the model's program, which are not its to let go of.
  std::unordered_set<const Buffer*> own;
  for (const Buffer& buffer : program.buffers) {
    own.insert(&buffer);
    if (const auto* constant = buffer.as<place::Constant>()) let_go(constant->array);
  }
  std::vector<const PackedWeights*> all;
  const auto note_loads = [&](const Exprs& roots) {
    for (const Expr e : collect(roots, Op::load)) ++needs[&e->buffer()];
  };
  for_each_statement(schedule, [&](auto& statement) { note_loads(exprs_of(statement)); });
  for_each<Group>(schedule, [&](const Group& group) {
    for (const PlannedNest& planned : group.nests) {
      note_loads(planned.nest.exprs());
      for (const PackedWeights& weights : planned.weights) ++needs[&all.emplace_back(&weights)->source->buffer()];
    }
  });
  for (const PackedWeights* weights : all) {
    if (!weights->buffer->as<place::Constant>()->array)
      weights->buffer->place = place::Constant{pack_weights(*weights)};
    Buffer& source = weights->source->buffer();
    let_go(source.as<place::Constant>()->array);
    if (--needs[&source] == 0 && own.contains(&source)) source.place = place::Constant{};
  }
}

}  // namespace

BlockOf<Kernel> apply_schedule(Schedule schedule, Program& program, const Machine& machine) {
  pack_all_weights(schedule, program);
  for_each<WhileOf<Group>>(schedule, [&](WhileOf<Group>& loop) {
    if (loop.tasks) reserve_on_the_stack(loop.body, program.workers);
  });
  Kernels kernels(program, machine);
  auto body = convert_work<Kernel>(std::move(schedule), [&](const std::vector<Group>& groups, BlockOf<Kernel>& out) {
    for (const Group& group : groups) {
      if (group.shared.empty() && !group.teams) {
        for (const PlannedNest& planned : group.nests)
          out.emplace_back(
              kernels.kernel_of({{}, {planned}, group.origins, 0, group.is_in_a_task, {}, group.obstacle}));
      } else {
        out.emplace_back(kernels.kernel_of(group));
      }
    }
  });
  for_each_statement(body, [&](StatementOf<Kernel>& statement) { make_kernel_of_tasks(statement, program.worker); });
  return body;
}

}  // namespace clew::native
