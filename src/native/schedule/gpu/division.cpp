#include "native/schedule/gpu/division.h"

#include <ranges>
#include <unordered_set>

#include "native/kernel/maths.h"
#include "native/kernel/own_maths.h"
#include "native/kernel/rewrite.h"
#include "native/machine/gpu.h"
#include "native/runtime/gpu/abi.h"

namespace clew::native {
namespace {

using Nests = BlockOf<Nest>;

/// What one kernel evaluates, and what it stores to.
struct Footprint {
  void add(const Nest& nest) {
    for (const auto& [stage, indices, value] : nest.writes) {
      written.insert(stage), roots.push_back(value);
      std::ranges::copy(indices, std::back_inserter(roots));
      std::ranges::copy(stage->shape, std::back_inserter(roots));
    }
  }

  void add(Nests& block) {
    for_each_statement(block, [&](StatementOf<Nest>& s) { std::ranges::copy(exprs_of(s), std::back_inserter(roots)); });
    for_each<Nest>(block, [&](const Nest& nest) { add(nest); });
    for_each<Stores>(block, [&](const Stores& s) { stores += s.stores.size(); });
    for_each<Assign>(block, [&](const Assign& s) { own_symbols.insert(s.symbol); });
  }

  /// `is_local` tells of a stage that lies in the kernel's own memory.
  size_t arguments(const std::function<bool(const Stage*)>& is_local) const {
    std::unordered_set<const Stage*> stages = written;
    Exprs all = roots;
    for (const Stage* stage : stages_read_by(roots))
      stages.insert(stage), std::ranges::copy(stage->shape, std::back_inserter(all));
    std::unordered_set<const void*> others;
    visit(all, [&](Expr e) {
      if (e->op == Op::load) others.insert(&e->buffer());
      if (e->op == Op::symbol && !own_symbols.contains(e)) others.insert(e.operator->());
      return true;
    });
    // The rest is for the symbols of storage and of tasks.
    constexpr size_t kSpare = 8;
    return stages.size() - std::ranges::count_if(stages, is_local) + others.size() + stores + kSpare;
  }

  /// Empty if there is none.
  std::string_view obstacle(const std::function<bool(const Stage*)>& is_local) const {
    std::string_view found;
    visit(roots, [&](Expr e) {
      if (e->lanes > 1) found = "it is written in vectors";
      if (e->op == Op::axis && !e->extent->axes.empty()) found = "its rows differ in length";
      if (e->op == Op::call && !has_own_form(e) && !expand_call(e, gpu_machine()).value)
        found = "it calls a function of the C library";
      return found.empty();
    });
    return found.empty() && arguments(is_local) > CLEW_MAX_GPU_ARGUMENTS ? "it has too many operands" : found;
  }

  Exprs roots;
  std::unordered_set<const Stage*> written;
  std::unordered_set<Expr> own_symbols;
  size_t stores = 0;
};

bool is_never_local(const Stage* /*stage*/) { return false; }

bool stores_one_by_one(Nests& block) {
  return std::ranges::any_of(block, [](StatementOf<Nest>& statement) {
    const auto* loop = std::get_if<WhileOf<Nest>>(&statement);
    bool stores = std::holds_alternative<Stores>(statement);
    if (!loop || !loop->tasks) for_each_block(statement, [&](Nests& inner) { stores |= stores_one_by_one(inner); });
    return stores;
  });
}

class Division {
 public:
  explicit Division(Program& program) : program_(program) {}

  void run(Nests& body) {
    mark(body, "");
    for (const Stage& stage : program_.stages) need(stage.shape);
    for (const Storage& storage : std::views::values(program_.storage)) need(storage.strides), need({storage.first});
    find_needs(body);
    move_scalars(body);
  }

 private:
  const void* key_of(const Stage& stage) const {
    const Buffer* buffer = program_.buffer_of(stage);
    return buffer ? static_cast<const void*>(buffer) : &stage;
  }

  /// A loop of a procedure has too many trips for each to launch a kernel.
  std::string_view obstacle_in(WhileOf<Nest>& loop) const {
    if (!loop.tasks) return !loop.can_stop && stores_one_by_one(loop.body) ? "it is a step of scalar code" : "";
    if (!loop.tasks->is_on_device) return "its tasks are for a processor's threads";
    Footprint task;
    task.add(loop.body);
    // What a task writes is its own, but for its results, whose room has been reserved.
    return task.obstacle([&](const Stage* stage) {
      return task.written.contains(stage) && !(program_.buffer_of(*stage) && program_.storage.at(stage).has_room);
    });
  }

  void mark_nest(Nest& nest, std::string_view obstacle) {
    nest.obstacle = obstacle;
    if (!obstacle.empty()) return;
    for (const Nest::Write& write : nest.writes) made_on_device_.insert(key_of(*write.stage));
  }

  void mark_loop(WhileOf<Nest>& loop, std::string_view around) {
    const std::string_view obstacle = around.empty() ? obstacle_in(loop) : around;
    if (!obstacle.empty()) on_host_.insert(loop.body.data());
    if (!loop.tasks) return mark(loop.body, obstacle);
    for_each<Nest>(loop.body, [&](Nest& nest) { mark_nest(nest, obstacle); });
    for_each<Stores>(loop.body, [&](const Stores& s) {
      if (obstacle.empty()) made_on_device_.insert(s.stores[0].buffer);
    });
    if (obstacle.empty() || !loop.tasks->is_on_device) return;
    Tasks tasks = *loop.tasks;
    tasks.is_on_device = false, tasks.note += std::string("; not on the GPU, as ").append(obstacle);
    loop.tasks = std::make_shared<Tasks>(std::move(tasks));
  }

  void mark(Nests& block, std::string_view around) {
    for (StatementOf<Nest>& statement : block) {
      match(
          statement,
          [&](Nest& nest) {
            Footprint alone;
            alone.add(nest);
            mark_nest(nest, around.empty() ? alone.obstacle(is_never_local) : around);
          },
          [&](WhileOf<Nest>& loop) { mark_loop(loop, around); },
          [&](BranchOf<Nest>& s) { mark(s.then, around), mark(s.otherwise, around); }, [](auto& /*other*/) {});
    }
  }

  void need(const Exprs& roots) {
    visit(roots, [&](Expr e) { return needed_.insert(e).second; });
  }

  /// The host works out the extent of each loop.
  void need_extents(const Exprs& roots) { need(extents_of(collect(roots, Op::axis))); }

  bool may_move(StatementOf<Nest>& statement) const {
    const auto* assign = std::get_if<Assign>(&statement);
    const auto* check = std::get_if<Check>(&statement);
    const bool is_free = assign ? !assign->is_update && !needed_.contains(assign->symbol)
                                : check && !program_.failures[check->failure].is_miss;
    return is_free && Footprint{exprs_of(statement)}.obstacle(is_never_local).empty();
  }

  /// Readers come first, so that what is needed of a symbol is known at its assignment.
  void find_needs(Nests& block) {
    for (StatementOf<Nest>& statement : std::views::reverse(block)) {
      auto* loop = std::get_if<WhileOf<Nest>>(&statement);
      const auto* nest = std::get_if<Nest>(&statement);
      const bool is_on_host = nest ? !nest->obstacle.empty() : loop && on_host_.contains(loop->body.data());
      if (nest || is_on_host || (loop && loop->tasks)) {
        Footprint whole;
        nest ? whole.add(*nest) : whole.add(loop->body);
        is_on_host ? need(whole.roots) : need_extents(whole.roots);
        need(nest ? extents_of(nest->axes) : Exprs{loop->condition});
        continue;
      }
      for_each_block(statement, [&](Nests& inner) { find_needs(inner); });
      if (!may_move(statement)) need(exprs_of(statement));
    }
  }

  bool reads_the_device(const Exprs& roots) const {
    return std::ranges::any_of(stages_read_by(roots), [&](const Stage* stage) {
      const Buffer* buffer = program_.buffer_of(*stage);
      return made_on_device_.contains(key_of(*stage)) || (buffer && buffer->as<place::State>());
    });
  }

  void rewrite(StatementOf<Nest>& statement) {
    for_each_expr(statement, [&](Expr& e) { e = to_tensors_(e); });
    auto* nest = std::get_if<Nest>(&statement);
    for (Nest::Write& write : nest ? std::span(nest->writes) : std::span<Nest::Write>())
      write.indices = to_tensors_(write.indices), write.value = to_tensors_(write.value);
  }

  Nest as_tensor(const Assign& s) {
    Stage& stage = program_.add_stage({.type = s.symbol->type, .pieces = {{{}, {}, s.value}}});
    scalars_[s.symbol] = read(stage, {});
    made_on_device_.insert(&stage);
    Nest nest{.writes = {{&stage, {}, s.value}}};
    for (const Stage* operand : stages_read_by({&s.value, 1}))
      nest.origins.insert(operand->origins.begin(), operand->origins.end());
    stage.origins = nest.origins;
    return nest;
  }

  static Nests as_task(const Check& s) {
    Tasks tasks{
        .counter = new_size(), .end = new_size(), .count = 1, .work = 1, .note = "a check", .is_on_device = true};
    for (const Stage* operand : stages_read_by({&s.condition, 1}))
      tasks.origins.insert(operand->origins.begin(), operand->origins.end());
    return loop_of_tasks<Nest>(tasks, {s});
  }

  void move_scalars(Nests& block) {
    for (StatementOf<Nest>& statement : std::exchange(block, {})) {
      rewrite(statement);
      auto* loop = std::get_if<WhileOf<Nest>>(&statement);
      if (loop && (loop->tasks || on_host_.contains(loop->body.data()))) {
        for_each_statement(loop->body, [&](StatementOf<Nest>& inner) { rewrite(inner); });
      } else {
        for_each_block(statement, [&](Nests& inner) { move_scalars(inner); });
      }
      if (!may_move(statement) || !reads_the_device(exprs_of(statement))) {
        block.push_back(std::move(statement));
      } else if (const auto* assign = std::get_if<Assign>(&statement)) {
        block.emplace_back(as_tensor(*assign));
      } else {
        std::ranges::move(as_task(std::get<Check>(statement)), std::back_inserter(block));
      }
    }
  }

  Program& program_;
  /// Buffers, or stages that have none.
  std::unordered_set<const void*> made_on_device_;
  /// The first statements of the loops that the CPU runs whole.
  std::unordered_set<const void*> on_host_;
  /// All that the host evaluates.
  std::unordered_set<Expr> needed_;
  std::unordered_map<Expr, Expr> scalars_;
  Rewriter to_tensors_{[this](Expr e, Rewriter& /*self*/) {
    const auto found = scalars_.find(e);
    return found == scalars_.end() ? Expr() : found->second;
  }};
};

}  // namespace

void divide_work(BlockOf<Nest>& body, Program& program) { Division(program).run(body); }

size_t count_arguments(std::span<const Nest> nests) {
  Footprint all;
  for (const Nest& nest : nests) all.add(nest);
  return all.arguments(is_never_local);
}

}  // namespace clew::native
