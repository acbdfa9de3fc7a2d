#include "native/schedule/schedule.h"

#include <algorithm>

#include "native/kernel/rewrite.h"
#include "native/schedule/kernels.h"
#include "native/schedule/layout.h"
#include "native/schedule/memory.h"

namespace clew::native {
namespace {

/// Schedules each run of stages that no other statement has to interrupt.
class Scheduler {
 public:
  explicit Scheduler(Program& program) : program_(program), readers_(count_readers(program)) {}

  void schedule(Block& block) {
    Block out;
    std::vector<Stage*> run;
    std::set<const Stage*> in_run;
    for (Statement& statement : block) {
      if (const auto* compute = std::get_if<Compute>(&statement)) {
        run.push_back(compute->stage);
        in_run.insert(compute->stage);
        continue;
      }
      if (!can_precede(statement, in_run)) {
        emit_run(std::exchange(run, {}), out);
        in_run.clear();
      }
      for_each_expr(statement, [](Expr& e) { e = flatten(e); });
      for_each_block(statement, [&](Block& inner) { schedule(inner); });
      out.push_back(std::move(statement));
    }
    emit_run(run, out);
    block = std::move(out);
  }

 private:
  static bool can_precede(Statement& statement, const std::set<const Stage*>& stages) {
    const auto* assign = std::get_if<Assign>(&statement);
    bool can = std::holds_alternative<Check>(statement) || (assign && !assign->is_update);
    for_each_expr(statement, [&](Expr e) {
      can =
          can && std::ranges::none_of(collect(e, Op::read), [&](Expr read) { return stages.contains(&read->stage()); });
    });
    return can;
  }

  void emit_run(const std::vector<Stage*>& stages, Block& out) {
    for (const Stage* stage : stages) {
      if (stage->pieces.empty()) out.emplace_back(Reserve{stage->buffer, stage->shape, stage->appends});
    }
    std::vector<Nest> nests = build_nests(stages, readers_);
    std::vector<size_t> vector_axes;
    vector_axes.reserve(nests.size());
    for (const Nest& nest : nests) vector_axes.push_back(choose_layout(nest, program_));
    for (const Group& group : group_nests(std::move(nests), vector_axes)) {
      Block kernels;
      emit_group(group, readers_, reserved_, program_, kernels);
      release_packed(group, buffers_in(kernels));
      std::ranges::move(kernels, std::back_inserter(out));
    }
  }

  /// Frees precomputed weights once each reader has a packed copy, so that few are held twice at any time.
  void release_packed(const Group& group, const std::vector<Buffer*>& in_use) {
    for (const Nest& nest : group.nests) {
      for (const Stage* stage : stages_of(nest.reads())) {
        const bool is_precomputed = !stage->pieces.empty() && kind_of(*stage) == Buffer::Kind::constant;
        if (!is_precomputed || std::ranges::find(in_use, stage->buffer) != in_use.end()) continue;
        if (++packed_readers_[stage] == readers_.at(stage)) stage->buffer->constant = {};
      }
    }
  }

  Program& program_;
  ReaderCounts readers_, packed_readers_;
  std::set<const Stage*> reserved_;
};

}  // namespace

void schedule(Program& program, bool profile) {
  Scheduler(program).schedule(program.body);
  plan_memory(program);
  for_each_statement(program.body, [&](Statement& statement) {
    if (auto* kernel = std::get_if<Kernel>(&statement)) kernel->number = program.kernels++;
  });
  if (profile) {
    const std::vector<int64_t> zeros(program.kernels + 1);
    program.clocks = &program.add_constant(Array::from_integers(DType::int64, std::array{std::ssize(zeros)}, zeros));
  }
}

}  // namespace clew::native
