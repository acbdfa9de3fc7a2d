#include "native/lower/procedure.h"

namespace clew::native {
namespace {

/// LLVM splits a vector that is too wide for the machine.
constexpr int kLanes = 16;

Block block_of(Builder& b, const std::function<void()>& build) {
  Builder::Scope scope;
  if (build) b.within(scope, build);
  return std::move(scope.block);
}

void visit_from(Builder& b, const Exprs& extents, Exprs& indices, const std::function<void(Indices)>& body) {
  if (indices.size() == extents.size()) return body(indices);
  const Expr extent = extents[indices.size()], counter = extent.is(1) ? Expr(0) : new_size();
  indices.push_back(counter);
  if (extent.is(1)) return visit_from(b, extents, indices, body);
  b.emit(Assign{counter, 0, true});
  b.emit(While{counter < extent, block_of(
                                     b,
                                     [&] {
                                       visit_from(b, extents, indices, body);
                                       b.emit(Assign{counter, counter + 1, true});
                                     })});
}

void emit_tasks(Builder& b, const Exprs& extents, Tasks tasks, const std::function<void(Indices)>& body) {
  if (product_of(extents).is(0)) return;
  const int origin = b.set_origin(-1);
  b.set_origin(origin);
  tasks.counter = new_size(), tasks.end = new_size(), tasks.count = product_of(extents), tasks.origins = {origin};
  for (Statement& statement : loop_of_tasks(tasks, block_of(b, [&] { body(unravel(tasks.counter, extents)); })))
    b.emit(std::move(statement));
}

}  // namespace

Variable::Variable(Builder& b, Expr initial) : b_(b), symbol_(new_symbol(initial->type)) { set(initial); }

Expr Variable::get() const {
  const Expr now = new_symbol(symbol_->type);
  b_.emit(Assign{now, symbol_, true});
  return now;
}

void Variable::set(Expr value) const { b_.emit(Assign{symbol_, cast(symbol_->type, value), true}); }

Table::Table(Builder& b, Lazy initial) : b_(b), stored_(b.copy_to(initial, b.program().add_buffer(initial.type()))) {
  stored_.is_table = true;
}

Table::Table(Builder& b, DType type, const Exprs& shape) : b_(b), stored_(b.reserve(type, shape)) {
  stored_.is_table = true;
}

Expr Table::get(const Exprs& indices) const { return b_.bind(stored_(indices)); }

void Table::set(const Exprs& indices, Expr value, std::optional<Op> atomic) const {
  const Storage& storage = b_.program().storage.at(&stored_.stage());
  b_.emit(Stores{{{storage.buffer, storage.position(indices), cast(stored_.type(), value), {}, atomic}}});
}

void repeat_while(Builder& b, const std::function<Expr()>& condition, const std::function<void()>& body) {
  const Expr goes_on = new_symbol(DType::boolean);
  b.emit(Assign{goes_on, condition(), true});
  b.emit(While{goes_on, block_of(b, [&] {
                 body();
                 b.emit(Assign{goes_on, condition(), true});
               })});
}

void for_each_index(Builder& b, const Exprs& extents, const std::function<void(Indices)>& body) {
  Exprs indices;
  if (!product_of(extents).is(0)) visit_from(b, extents, indices, body);
}

void for_each_vector(Builder& b, const Exprs& extents, const std::function<void(Indices)>& body) {
  const Expr vectors = floor_div(extents.back(), kLanes), done = vectors * kLanes;
  for_each_index(b, {extents.begin(), extents.end() - 1}, [&](Indices outer) {
    for_each_index(b, {vectors}, [&](Indices at) { body(concat(outer, Exprs{at[0] * kLanes + lane(kLanes)})); });
    for_each_index(b, {extents.back() - done}, [&](Indices at) { body(concat(outer, Exprs{done + at[0]})); });
  });
}

void for_each_task(Builder& b, const Exprs& extents, Expr work, std::string note,
                   const std::function<void(Indices)>& body) {
  emit_tasks(b, extents, {.work = work, .note = std::move(note)}, body);
}

void for_each_thread(Builder& b, const Exprs& extents, std::string note, const std::function<void(Indices)>& body) {
  emit_tasks(b, extents, {.work = product_of(extents), .note = std::move(note), .is_on_device = true}, body);
}

void for_each_where(Builder& b, Expr count, const std::function<Expr(Expr)>& holds,
                    const std::function<void(Expr)>& body) {
  const Variable next(b, 0);
  const auto look_further = [&] {
    const Expr first = next.get();
    const Variable is_found(b, boolean(false));
    const auto by_vector = [&] {
      const Expr flags = holds(first + lane(kLanes));
      const Expr places = select(flags, cast(DType::int32, lane(kLanes)), kLanes);
      is_found.set(reduce_lanes(Op::max, flags, kLanes));
      when(
          b, is_found.get(), [&] { next.set(first + cast(DType::int64, reduce_lanes(Op::min, places, kLanes)) + 1); },
          [&] { next.set(first + kLanes); });
    };
    when(b, first + kLanes <= count, by_vector, [&] { is_found.set(holds(first)), next.set(first + 1); });
    when(b, is_found.get(), [&] { body(next.get() - 1); });
  };
  repeat_while(b, [&] { return next.get() < count; }, look_further);
}

void when(Builder& b, Expr condition, const std::function<void()>& then, const std::function<void()>& otherwise) {
  if (condition.integer()) return condition.is(1) ? then() : otherwise ? otherwise() : void();
  Block first = block_of(b, then);
  b.emit(Branch{condition, std::move(first), block_of(b, otherwise)});
}

Lazy either(Builder& b, Expr condition, const std::function<Lazy()>& then, const std::function<Lazy()>& otherwise) {
  if (condition.integer()) return condition.is(1) ? then() : otherwise();
  Buffer* buffer = nullptr;
  Exprs shape;
  const auto keep = [&](Lazy x) {
    if (!buffer) buffer = &b.program().add_buffer(x.type());
    shape = b.deliver(x, *buffer).shape();
  };
  when(b, condition, [&] { keep(then()); }, [&] { keep(otherwise()); });
  return b.stored_in(*buffer, shape);
}

}  // namespace clew::native
