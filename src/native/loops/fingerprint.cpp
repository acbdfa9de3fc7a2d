#include "native/loops/fingerprint.h"

#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>

namespace clew::native {
namespace {

/// Spells each thing out where it is first met, and gives only its number after that.
class Speller {
 public:
  Fingerprint spell(const Group& group, Expr worker) && {
    add(worker, group.shared, group.hoisted, group.nests, group.teams.has_value());
    if (group.teams) {
      const auto& [size, per_group, number, lie_across, items_at_once, are_tiles] = *group.teams;
      add(size, per_group, number, lie_across, items_at_once, are_tiles);
    }
    return std::move(print_);
  }

 private:
  void add(const auto&... things) { (add_one(things), ...); }

  void add_one(std::integral auto number) { print_.words.push_back(static_cast<int64_t>(number)); }
  void add_one(const std::ranges::sized_range auto& list) {
    add(list.size());
    for (const auto& thing : list) add(thing);
  }
  void add_one(const std::pair<Expr, int64_t>& pair) { add(pair.first, pair.second); }
  void add_one(const Store& store) { add(store.buffer, store.position, store.value); }
  void add_one(const PackedWeights& w) { add(w.buffer, w.is_streamed, w.panels.width, w.panels.steps); }
  void add_one(const PlannedNest& planned) {
    const auto& [nest, plan, weights, is_packing, sums, upcoming] = planned;
    const auto& [lanes, vector_axis, vectors, row_axis, rows, ways, order, is_by_panels, block, rolls_epilogue] = plan;
    add(nest.axes, nest.stores, weights, is_packing, sums, upcoming);
    add(lanes, vector_axis, vectors, row_axis, rows, ways, order, is_by_panels, block, rolls_epilogue);
  }

  void add_one(Expr e) {
    if (!is_new(e.operator->())) return;
    add(static_cast<int>(e->op), static_cast<int>(e->type), e->weights, e->args);
    if (e->op == Op::symbol) print_.symbols.push_back(e);
    if (e->op == Op::symbol || e->op == Op::axis) return add(e->bounds.low, e->bounds.high, e->is_size, e->extent);
    e->op == Op::load ? add(&e->buffer()) : add(e->value, std::bit_cast<intptr_t>(e->target));
  }

  void add_one(Buffer* buffer) {
    if (!is_new(buffer)) return;
    print_.buffers.push_back(buffer);
    const auto* local = buffer->as<place::Local>();
    const auto* shared = buffer->as<place::Shared>();
    add(static_cast<int>(buffer->type), local ? local->elements : -1, shared ? shared->elements : -1,
        table_bytes(*buffer));
  }

  bool is_new(const void* thing) {
    const auto [entry, is_first] = numbers_.emplace(thing, std::ssize(numbers_));
    add(entry->second);
    return is_first;
  }

  Fingerprint print_;
  /// What is missing has been met from the start.
  boost::unordered_flat_map<const void*, int64_t> numbers_{{nullptr, 0}};
};

}  // namespace

Fingerprint fingerprint_of(const Group& group, Expr worker) { return Speller().spell(group, worker); }

}  // namespace clew::native
