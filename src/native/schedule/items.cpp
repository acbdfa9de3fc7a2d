#include "native/schedule/items.h"

#include <algorithm>

#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"

namespace clew::native {

std::optional<LoopControl> control_of(const NestLoop& loop) {
  const Expr e = loop.condition;
  if (!loop.can_stop) return {};
  if (e->op == Op::symbol) return LoopControl{e};
  if (e->op != Op::bit_and || e->args[0]->op != Op::less || e->args[1]->op != Op::symbol) return {};
  return LoopControl{e->args[1], e->args[0]->args[0], e->args[0]->args[1]};
}

bool is_summary(Expr e, const ItemAxes& items) {
  return e->op == Op::reduce && std::ranges::any_of(items, [&](const ItemAxis& item) {
           return std::ranges::any_of(e->reduced_axes(), [&](Expr axis) { return item.axes.contains(axis); });
         });
}

LoopSurvey::LoopSurvey(const Program& program, NestLoop& loop) : program(program), loop(loop) {
  is_regular = control_of(loop).has_value();
  for (const StatementOf<Nest>& statement : loop.body) {
    if (const auto* s = std::get_if<Advance>(&statement)) state.push_back(*s);
  }
  for_each<Advance>(loop.body, [&](const Advance& s) {
    const Exprs axes = new_axes(s.current->shape);
    for (Stage* stage : {s.current, s.next}) accesses_.push_back({add_tensor(*stage), axes});
  });
  for_each_statement(loop.body, [&](StatementOf<Nest>& statement) {
    match(
        statement, [&](Nest& nest) { nests.push_back(&nest); },
        [&](Assign& s) { assignments[s.symbol].push_back(s.value); },
        [&](NestLoop& inner) { is_regular &= control_of(inner).has_value(); }, [](Advance& /*s*/) {},
        [](Check& /*s*/) {}, [](BranchOf<Nest>& /*s*/) {}, [&](auto& /*other*/) { is_regular = false; });
  });
  if (!is_regular) return;
  for (const Nest* nest : nests) {
    for (const Nest::Write& write : nest->writes) add_write(write);
  }
  for (const Nest* nest : nests) add_reads(nest->values());
  for_each_statement(loop.body, [&](StatementOf<Nest>& statement) { add_reads(exprs_of(statement)); });
}

const void* LoopSurvey::key_of(const Stage& stage) const {
  const Buffer* buffer = program.buffer_of(stage);
  return buffer ? static_cast<const void*>(buffer) : &stage;
}

Stage* LoopSurvey::tensor_of(const Stage& stage) const {
  const auto found = by_key_.find(key_of(stage));
  return found == by_key_.end() ? nullptr : found->second;
}

Stage* LoopSurvey::add_tensor(Stage& stage) {
  const auto [entry, is_new] = by_key_.emplace(key_of(stage), &stage);
  if (is_new) tensors.push_back(&stage);
  if (const auto found = program.storage.find(&stage); found != program.storage.end()) {
    const Storage& storage = found->second;
    is_regular &= storage.buffer->as<place::Temporary>() && storage.first.is(0) && !storage.has_room &&
                  stage.shape == entry->second->shape && storage.strides == program.storage.at(entry->second).strides;
  }
  return entry->second;
}

void LoopSurvey::add_write(const Nest::Write& write) {
  Stage* tensor = add_tensor(*write.stage);
  writes[tensor].push_back(&write);
  accesses_.push_back({tensor, write.indices});
  if (!program.buffer_of(*tensor) || !program.storage.at(write.stage).keeps_contents) return;
  is_regular &= writes[tensor].size() == 1 && !write.indices.empty() && write.indices[0] == control_of(loop)->counter;
  stacks.push_back(tensor);
}

void LoopSurvey::add_reads(const Exprs& roots) {
  visit(roots, [&](Expr e) {
    is_regular &= e->op != Op::load;
    if (e->op == Op::read && tensor_of(e->stage())) {
      accesses_.push_back({add_tensor(e->stage()), {e->args.begin(), e->args.end()}});
      is_regular &= e->type == e->stage().type && std::ranges::count(stacks, accesses_.back().tensor) == 0;
    }
    return e->has_reads;
  });
}

/// From tensors to the loops that index them, and back. Fails where an item is reached by anything but such a loop.
bool LoopSurvey::try_spread(ItemAxis& item) const {
  for (size_t known = 0; known < item.dims.size() + item.axes.size();) {
    known = item.dims.size() + item.axes.size();
    for (const auto& [tensor, indices] : accesses_) {
      for (size_t dim = 0; dim < indices.size(); ++dim) {
        const bool is_along = item.axes.contains(indices[dim]) && tensor->shape[dim] == item.extent;
        if (is_along && item.dims.emplace(tensor, dim).first->second != dim) return false;
      }
      const auto found = item.dims.find(tensor);
      if (found == item.dims.end()) continue;
      const Expr index = indices[found->second];
      if (index->op != Op::axis || index->extent != item.extent) return false;
      item.axes.insert(index);
    }
  }
  return true;
}

/// A nest may run along the items once, to write an element for each. Or it may reduce them to a scalar.
bool LoopSurvey::keeps_apart(const ItemAxis& item) const {
  const auto is_along = [&](Expr axis) { return item.axes.contains(axis); };
  return std::ranges::all_of(nests, [&](const Nest* nest) {
    for (const Reduction& reduction : reductions_in(nest->values())) {
      if (std::ranges::count_if(reduction.axes(), is_along) > (nest->axes.empty() ? 1 : 0)) return false;
    }
    const auto has_items = [&](const Nest::Write& write) { return item.dims.contains(tensor_of(*write.stage)); };
    const auto count = std::ranges::count_if(nest->axes, is_along);
    return count == 0 || (count == 1 && std::ranges::all_of(nest->writes, has_items));
  });
}

/// The least and the greatest of indices that come from outside the loop, one for each item, are summaries too.
void LoopSurvey::add_ranges_of_indices(ItemAxis& item) const {
  if (item.extent->bounds.high < cost::kLeastItems) return;
  for (const Nest* nest : nests) {
    for (const Reduction& reduction : nest->axes.empty() ? reductions_in(nest->values()) : Reductions()) {
      const auto is_outside = [&](Expr operand) { return !tensor_of(operand->stage()); };
      const bool is_range = reduction.expr->type == DType::int64 && reduction.expr->combiner() != Op::add &&
                            reduction.expr->combiner() != Op::mul &&
                            std::ranges::all_of(reduction.operands, is_outside);
      if (is_range && reduction.axes().size() == 1 && reduction.axes()[0]->extent == item.extent)
        item.axes.insert(reduction.axes()[0]);
    }
  }
}

ItemAxes LoopSurvey::item_axes() const {
  ItemAxes items;
  for (const Advance& tensor : state) {
    const Stage* current = tensor.current;
    for (size_t dim = 0; dim < current->shape.size(); ++dim) {
      const auto has_it = [&](const ItemAxis& item) {
        return item.dims.contains(current) && item.dims.at(current) == dim;
      };
      if (std::ranges::any_of(items, has_it)) continue;
      ItemAxis item{current->shape[dim], {{current, dim}}};
      if (!try_spread(item) || !keeps_apart(item)) continue;
      if (items.empty()) add_ranges_of_indices(item);
      items.push_back(std::move(item));
    }
  }
  return items;
}

}  // namespace clew::native
