#include "native/kernel/loops.h"
#include "native/runtime/gpu/abi.h"

#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"

namespace clew::native {
namespace {

void walk(Loops& loops, Exprs& exprs, std::vector<Buffer*>& stored) {
  for (Loop& loop : loops) {
    match(
        loop, [&](For& s) { exprs.insert(exprs.end(), {s.begin, s.end}), walk(s.body, exprs, stored); },
        [&](When& s) { exprs.push_back(s.condition), walk(s.then, exprs, stored), walk(s.otherwise, exprs, stored); },
        [&](Stores& s) {
          s.for_each_expr([&](Expr e) { exprs.push_back(e); });
          for (const Store& store : s.stores) stored.push_back(store.buffer);
        },
        [](Barrier& /*s*/) {});
  }
}

}  // namespace

void Routine::find_parameters(Expr worker) {
  Exprs all{work};
  std::vector<Buffer*> stored;
  for (const Range& range : ranges) all.push_back(range.count);
  if (grid) all.push_back(grid->groups);
  walk(body, all, stored);
  for_each_statement(procedure, [&](auto& s) { for_each_expr(s, [&](Expr e) { all.push_back(e); }); });
  for_each<Kernel>(procedure, [&](const Kernel& s) { walk(s.routine->body, all, stored); });
  for_each<Check>(procedure, [&](const Check& /*s*/) { can_fail = true; });
  for_each<WhileOf<Kernel>>(procedure, [&](const WhileOf<Kernel>& s) { can_fail |= s.can_stop; });
  for_each<Stores>(procedure, [&](const Stores& s) {
    for (const Store& store : s.stores) stored.push_back(store.buffer);
  });
  for (const Expr reduction : collect(all, Op::reduce))
    std::ranges::copy(extents_of(reduction->reduced_axes()), std::back_inserter(all));

  const auto add = [&](Buffer* buffer) {
    std::vector<Buffer*>& list = buffer->as<place::Local>() || buffer->as<place::Shared>() ? locals : buffers;
    if (std::ranges::find(list, buffer) == list.end()) list.push_back(buffer);
  };
  for (const Expr e : collect(all, Op::load)) add(&e->buffer());
  std::ranges::for_each(stored, add);
  written.insert(stored.begin(), stored.end());
  symbols = collect(all, Op::symbol);
  std::erase(symbols, worker);
  if (grid) std::erase(symbols, grid->group), std::erase(symbols, grid->thread);
  for_each<Assign>(procedure, [&](const Assign& s) { std::erase(symbols, s.symbol); });
  for (const Range& range : ranges) std::erase(symbols, range.begin), std::erase(symbols, range.end);
}

bool Routine::is_tiny() const { return !grid && ranges.empty() && work->bounds.high <= cost::kMaxInlineWork; }

Expr Kernel::in_own_symbols(Expr e) const {
  return Rewriter([&](Expr part, Rewriter& /*self*/) {
    const auto found = std::ranges::find(routine->symbols, part);
    return found == routine->symbols.end() ? Expr() : symbols[found - routine->symbols.begin()];
  })(e);
}

Grid::Grid(Expr groups, int threads)
    : groups(groups),
      threads(threads),
      group(new_size(0, 0, std::clamp<int64_t>(groups->bounds.high, 1, INT32_MAX) - 1)),
      thread(new_size(0, 0, threads - 1)) {}

std::optional<int64_t> LoopProgram::mirror_of(const Buffer& buffer) const {
  using Number = std::optional<int64_t>;
  if (!source.is_for_a_gpu() || buffer.type == DType::undefined) return {};
  const int64_t inputs = CLEW_MIRRORS_OF_STATE * std::ssize(source.states),
                outputs = inputs + std::ssize(source.inputs), held = outputs + std::ssize(source.outputs);
  return match(
      buffer.place,
      [](const place::State& p) {
        const auto part = static_cast<int64_t>(p.part), first = CLEW_MIRRORS_OF_STATE * static_cast<int64_t>(p.number);
        return part < CLEW_MIRRORS_OF_STATE ? Number(first + part) : Number();
      },
      [&](const place::Input& p) { return Number(inputs + p.number); },
      [&](const place::Output& p) { return Number(outputs + p.number); },
      [&](const place::Held& p) { return Number(held + p.handle); },
      [&](const place::Mirrored& p) { return Number(held + source.handles + p.number); },
      [](const auto& /*other*/) { return Number(); });
}

int64_t LoopProgram::mirror_count() const { return mirror_of({DType::uint8, place::Mirrored{mirrored}}).value_or(0); }

}  // namespace clew::native
