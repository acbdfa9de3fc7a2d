#include "native/kernel/loops.h"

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
        });
  }
}

}  // namespace

void Routine::find_parameters(Expr worker) {
  Exprs all{work};
  std::vector<Buffer*> stored;
  for (const Range& range : ranges) all.push_back(range.count);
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
    std::vector<Buffer*>& list = buffer->as<place::Local>() ? locals : buffers;
    if (std::ranges::find(list, buffer) == list.end()) list.push_back(buffer);
  };
  for (const Expr e : collect(all, Op::load)) add(&e->buffer());
  std::ranges::for_each(stored, add);
  symbols = collect(all, Op::symbol);
  std::erase(symbols, worker);
  for_each<Assign>(procedure, [&](const Assign& s) { std::erase(symbols, s.symbol); });
  for (const Range& range : ranges) std::erase(symbols, range.begin), std::erase(symbols, range.end);
}

bool Routine::is_tiny() const { return ranges.empty() && work->bounds.high <= cost::kMaxInlineWork; }

}  // namespace clew::native
