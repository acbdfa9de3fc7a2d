#include "native/pipeline.h"

#include "native/codegen/compiler.h"
#include "native/kernel/text.h"
#include "native/kernel/verifier.h"
#include "native/loops/apply.h"
#include "native/loops/gpu/fetches.h"
#include "native/loops/memory.h"
#include "native/machine/gpu.h"
#include "native/passes/components.h"
#include "native/passes/dots.h"
#include "native/passes/fusion.h"
#include "native/passes/in_place.h"
#include "native/passes/multiply_adds.h"
#include "native/passes/shifts.h"
#include "native/passes/tables.h"
#include "native/precompute.h"
#include "native/runtime/pool.h"
#include "native/schedule/gpu/division.h"
#include "native/schedule/gpu/long_reductions.h"
#include "native/schedule/strips.h"

namespace clew::native {
namespace {

/// The list of passes. docs/architecture.md follows a model through it.
class Passes {
 public:
  explicit Passes(const Host& host) : host_(host), picker_(host.schedule_seed) {}

  void rewrite_stages(Program& program, const Machine& machine) {
    show("lower", program);
    update_in_place(program, host_.keeps_journals && !program.is_for_a_gpu());
    show("update in place", program);
    fuse_multiply_adds(program);
    show("fuse multiply-adds", program);
    tabulate_functions_of_bytes(program);
    show("tabulate functions of bytes", program);
    select_dots(program, machine);
    show("select dots", program);
    unroll_small_axes(program, machine, picker_);
    show("unroll small axes", program);
    view_shifted_rows(program, picker_);
    show("view shifted rows", program);
    inline_stages(program, picker_);
    show("inline", program);
    precompute(program);
    show("precompute", program);
  }

  void write_loops(LoopProgram& loops) {
    BlockOf<Nest> nests = merge_nests(loops.source);
    show("merge nests", loops.source, nests);
    run_in_strips(nests, loops.source, loops.machine, picker_);
    show("run loops in strips", loops.source, nests);
    if (loops.source.is_for_a_gpu()) {
      split_long_reductions(nests, loops.source, picker_);
      show("split long reductions", loops.source, nests);
      divide_work(nests, loops.source);
      show("divide the work", loops.source, nests);
    }
    Schedule schedule = choose_schedule(std::move(nests), loops.source, loops.machine, picker_);
    show("choose a schedule", loops.source, schedule);
    loops.body = apply_schedule(std::move(schedule), loops.source, loops.machine);
    show("apply the schedule", loops);
    plan_memory(loops);
    show("plan memory", loops);
    if (!loops.source.is_for_a_gpu()) return;
    add_fetches(loops);
    show("add fetches", loops);
  }

 private:
  /// The set-up is a second program, which runs on this machine whatever the first is for.
  void precompute(Program& program) {
    SetUp set_up = split_off_constants(program);
    if (set_up.program.body.empty()) return;
    LoopProgram loops{set_up.program, host_machine()};
    loops.compilers = workers_for(host_);
    const Host unobserved{.schedule_seed = host_.schedule_seed};
    Passes(unobserved).write_loops(loops);
    run_set_up(loops, set_up.results, workers_for(host_));
  }

  template <class Work>
  void show(std::string_view pass, const Program& program, const BlockOf<Work>& body) const {
    if (host_.observe) host_.observe(pass, [&] { return text_of(program, body); });
  }
  void show(std::string_view pass, Program& program) const {
    show(pass, program, program.body);
    if (host_.observe) verify(program);
  }
  void show(std::string_view pass, LoopProgram& loops) const {
    show(pass, loops.source, loops.body);
    if (host_.observe) verify(loops);
  }

  const Host& host_;
  Picker picker_;
};

}  // namespace

int64_t workers_for(const Host& host) { return host.threads > 0 ? host.threads : available_cores(); }

Scheduled::Scheduled(const ir::Graph& graph, std::span<const Datum> call, Guessing guessing, const Host& host,
                     const Machine& machine)
    : program{.precision = host.precision,
              .device = host.device,
              .allows_winograd = host.winograd && host.device == Device::cpu,
              .has_fast_shorts = machine.dots == Machine::Dots::shorts || machine.dots == Machine::Dots::pairs},
      lowered(lower(graph, call, guessing, host, program)),
      loops{program, machine} {
  if (lowered.needs_call) return;
  std::string unsupported;
  for_each<External>(program.body, [&](const External& s) {
    if (const HostWork work = describe_fallback(s.id); !work.is_native) unsupported += "\n  " + work.text;
  });
  if (!unsupported.empty() && !host.fall_back) throw NeedsFallback(unsupported);
  for_each<Assign>(program.body, [&](const Assign& s) { is_random |= s.symbol == program.draws; });

  loops.compilers = workers_for(host);
  Passes passes(host);
  passes.rewrite_stages(program, program.is_for_a_gpu() ? gpu_machine() : machine);
  passes.write_loops(loops);
  for_each<Kernel>(loops.body, [&](Kernel& kernel) { kernel.number = loops.kernels++; });
  if (!host.profile) return;
  const std::vector<int64_t> zeros(loops.kernels + 1);
  loops.clocks = &program.add_constant(Array::from_integers(DType::int64, std::array{std::ssize(zeros)}, zeros));
}

HostWork Scheduled::describe_fallback(int id) const {
  const Fallback& fallback = lowered.fallbacks[id];
  return {fmt::format("{}: {}", fallback.node, fallback.reason), fallback.is_postponed || fallback.is_print};
}

}  // namespace clew::native
