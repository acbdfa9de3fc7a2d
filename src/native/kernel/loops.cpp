#include "native/kernel/loops.h"

#include "native/kernel/rewrite.h"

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

void walk(Kernel& kernel, Exprs& exprs, std::vector<Buffer*>& stored) {
  walk(kernel.body, exprs, stored);
  for_each_statement(kernel.procedure, [&](auto& s) { for_each_expr(s, [&](Expr e) { exprs.push_back(e); }); });
  for_each<Stores>(kernel.procedure, [&](const Stores& s) {
    for (const Store& store : s.stores) stored.push_back(store.buffer);
  });
}

}  // namespace

Exprs Kernel::exprs() {
  Exprs all;
  std::vector<Buffer*> stored;
  walk(*this, all, stored);
  for (const Expr reduction : collect(all, Op::reduce)) {
    for (const Expr axis : reduction->reduced_axes()) all.push_back(axis->extent);
  }
  return all;
}

std::vector<Buffer*> Kernel::buffers() {
  Exprs all;
  std::vector<Buffer*> stored, distinct;
  walk(*this, all, stored);
  const auto add = [&](Buffer* buffer) {
    if (std::ranges::find(distinct, buffer) == distinct.end()) distinct.push_back(buffer);
  };
  for (const Expr e : collect(all, Op::load)) add(&e->buffer());
  std::ranges::for_each(stored, add);
  return distinct;
}

}  // namespace clew::native
