// The statements that order a program's work: control flow, checks and scalar code.
//
// They stay the same through all passes, while the `Work` between them goes from stages to nests, groups and kernels.
#pragma once

#include <algorithm>
#include <string>
#include <variant>

#include "native/kernel/arithmetic.h"
#include "native/kernel/storage.h"

namespace clew::native {

template <class Work>
struct StatementOf;
template <class Work>
using BlockOf = std::vector<StatementOf<Work>>;

struct Assign {
  Expr symbol, value;
  /// Whether the symbol is set elsewhere too, so that the statement has to stay where it is.
  bool is_update = false;
};

/// Ends the call with `Program::failures[failure]` unless the condition holds.
struct Check {
  Expr condition;
  int failure;
  Exprs details;
};

template <class Work>
struct BranchOf {
  Expr condition;
  BlockOf<Work> then, otherwise;
  /// Whether the first arm is hardly ever taken.
  bool is_rare = false;
};

/// Says that a loop counts up to `end`, which is `count`, and that its trips do not depend on each
/// other. It becomes a kernel, in which each thread has its own range of trips, and its own copies of the symbols that
/// they set and of the buffers that they reserve. If any fails, the call ends with the failure of the first.
struct Tasks {
  Expr counter, end, count;
  /// As that of a `Routine`.
  Expr work;
  std::set<int> origins;
  std::string note;
  /// If not 0: the lanes of the vectors that its short nests take, all at once, so that their tensors become registers.
  int lanes = 0;
  /// Whether some trips may take far longer than others, so that threads take a few at a time.
  bool is_uneven = false;
  /// Whether each trip is a thread of a GPU.
  bool is_on_device = false;
};

template <class Work>
struct WhileOf {
  Expr condition;
  BlockOf<Work> body;
  /// Whether each trip first looks whether the host wants the call to stop.
  bool can_stop = false;
  std::shared_ptr<const Tasks> tasks;
};

/// Makes the buffer of `current` hold `next`, at the end of a trip. What that of `next` then holds is undefined.
struct Advance {
  Stage *current, *next;
};

/// Has the host run a node. Operands lie row-major in their buffers. The host sets the results'
/// buffers and the symbols that are their shapes.
struct External {
  int id;
  std::vector<Stage*> operands, results;
};

/// Gives a buffer room for a shape.
struct Reserve {
  Buffer* buffer;
  Exprs shape;
  bool keeps_contents = false;
};

/// Brings the host's copy of a buffer up to date, for statements that it runs itself. With no buffer, only waits for
/// the checks that a GPU has yet to make.
struct Fetch {
  Buffer* buffer = nullptr;
  bool writes = false;
};

struct Store {
  Buffer* buffer;
  Expr position, value;
  /// Which lanes are stored; empty for all.
  Expr mask;
  /// If set: other tasks may store here too, and `add` or `max` joins this int64 to what is there, in one step.
  std::optional<Op> atomic;
};

/// Stores that do not depend on each other. Their reductions over the same axes run as one loop.
struct Stores {
  std::vector<Store> stores;
  /// Loads of memory that is wanted soon, which are not waited on. They are asked for in the innermost loop of the
  /// reductions, or at once if there are no stores.
  Exprs prefetches;

  Exprs values() const;
  void for_each_expr(const std::function<void(Expr&)>& visitor);
};

template <class Work>
struct StatementOf
    : std::variant<Work, Assign, Check, BranchOf<Work>, WhileOf<Work>, Advance, External, Reserve, Fetch, Stores> {
  using StatementOf::variant::variant;
};

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

/// Calls the case that takes the kind that a statement or a place holds.
template <class Variant, class... Cases>
decltype(auto) match(Variant& variant, Cases&&... cases) {
  return std::visit(Overloaded<std::decay_t<Cases>...>{std::forward<Cases>(cases)...}, variant);
}

/// Calls `visitor` on the expressions that a statement evaluates itself: not those of its blocks, nor any of `Work`.
template <class Work>
void for_each_expr(StatementOf<Work>& statement, const std::function<void(Expr&)>& visitor) {
  match(
      statement, [&](Assign& s) { visitor(s.value); },
      [&](Check& s) { visitor(s.condition), std::ranges::for_each(s.details, visitor); },
      [&](BranchOf<Work>& s) { visitor(s.condition); }, [&](WhileOf<Work>& s) { visitor(s.condition); },
      [&](Reserve& s) { std::ranges::for_each(s.shape, visitor); }, [&](Stores& s) { s.for_each_expr(visitor); },
      [](auto& /*other*/) {});
}

template <class Work>
Exprs exprs_of(StatementOf<Work>& statement) {
  Exprs all;
  for_each_expr(statement, [&](Expr e) { all.push_back(e); });
  return all;
}

/// Calls `visitor` on the blocks directly inside a statement.
template <class Work>
void for_each_block(StatementOf<Work>& statement, const auto& visitor) {
  if (auto* branch = std::get_if<BranchOf<Work>>(&statement)) visitor(branch->then), visitor(branch->otherwise);
  if (auto* loop = std::get_if<WhileOf<Work>>(&statement)) visitor(loop->body);
}

/// Calls `visitor` on each statement at any depth, outermost first.
template <class Work>
void for_each_statement(BlockOf<Work>& block, const auto& visitor) {
  for (StatementOf<Work>& statement : block) {
    visitor(statement);
    for_each_block(statement, [&](BlockOf<Work>& inner) { for_each_statement(inner, visitor); });
  }
}

/// The same for the statements of one kind.
template <class Kind, class Work>
void for_each(BlockOf<Work>& block, const auto& visitor) {
  for_each_statement(block, [&](StatementOf<Work>& statement) {
    if (auto* s = std::get_if<Kind>(&statement)) visitor(*s);
  });
}

/// The statements that run `task` once for each trip.
template <class Work>
BlockOf<Work> loop_of_tasks(const Tasks& tasks, BlockOf<Work> task) {
  task.emplace_back(Assign{tasks.counter, tasks.counter + 1, true});
  BlockOf<Work> block{Assign{tasks.counter, 0, true}, Assign{tasks.end, tasks.count, true}};
  block.emplace_back(WhileOf<Work>{tasks.counter < tasks.end, std::move(task), false, std::make_shared<Tasks>(tasks)});
  return block;
}

/// The same statements around the next form of work. `convert` appends what takes the place of each unbroken run.
template <class To, class From>
BlockOf<To> convert_work(BlockOf<From> block, const auto& convert) {
  BlockOf<To> out;
  std::vector<From> run;
  const auto inner = [&](BlockOf<From>& nested) { return convert_work<To>(std::move(nested), convert); };
  for (StatementOf<From>& statement : block) {
    if (!run.empty() && !std::holds_alternative<From>(statement)) convert(std::exchange(run, {}), out);
    match(
        statement, [&](From& work) { run.push_back(std::move(work)); },
        [&](BranchOf<From>& s) {
          out.emplace_back(BranchOf<To>{s.condition, inner(s.then), inner(s.otherwise), s.is_rare});
        },
        [&](WhileOf<From>& s) { out.emplace_back(WhileOf<To>{s.condition, inner(s.body), s.can_stop, s.tasks}); },
        [&](auto& s) { out.emplace_back(std::move(s)); });
  }
  if (!run.empty()) convert(std::move(run), out);
  return out;
}

}  // namespace clew::native
