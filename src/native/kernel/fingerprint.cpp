#include "native/kernel/fingerprint.h"

#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>

namespace clew::native {
namespace {

/// Spells each thing out where it is first met, and gives only its number after that.
class Fingerprint {
 public:
  std::vector<int64_t> words;

  void add(Expr e) {
    if (!is_new(e.operator->())) return;
    const bool is_variable = e->op == Op::symbol || e->op == Op::axis;
    words.insert(words.end(), {static_cast<int64_t>(e->op), static_cast<int64_t>(e->type), std::ssize(e->args)});
    words.insert(words.end(), e->weights.begin(), e->weights.end());
    if (is_variable) {
      words.insert(words.end(), {e->bounds.low, e->bounds.high, e->is_size ? 1 : 0});
      add(e->extent);
    } else {
      words.push_back(e->value);
      e->op == Op::load ? add(e->buffer()) : words.push_back(std::bit_cast<int64_t>(e->target));
    }
    for (const Expr arg : e->args) add(arg);
  }

  void add(const Loops& loops) {
    words.push_back(std::ssize(loops));
    for (const Loop& loop : loops) {
      words.push_back(static_cast<int64_t>(loop.index()));
      match(
          loop, [&](const For& s) { add(s.axis), add(s.begin), add(s.end), add(s.body); },
          [&](const When& s) { add(s.condition), add(s.then), add(s.otherwise); }, [&](const Stores& s) { add(s); });
    }
  }

  void add(const BlockOf<Kernel>& procedure) {
    words.push_back(std::ssize(procedure));
    for (const StatementOf<Kernel>& statement : procedure) {
      words.push_back(static_cast<int64_t>(statement.index()));
      match(
          statement, [&](const Assign& s) { add(s.symbol), add(s.value); }, [&](const Stores& s) { add(s); },
          [&](const BranchOf<Kernel>& s) { add(s.condition), add(s.then), add(s.otherwise); },
          [&](const WhileOf<Kernel>& s) { add(s.condition), add(s.body); }, [](const auto& /*in no procedure*/) {});
    }
  }

 private:
  bool is_new(const void* thing) {
    const auto [entry, is_first] = numbers_.emplace(thing, std::ssize(numbers_));
    words.push_back(entry->second);
    return is_first;
  }

  void add(const Buffer& buffer) {
    const auto* local = buffer.as<place::Local>();
    if (is_new(&buffer)) words.insert(words.end(), {static_cast<int64_t>(buffer.type), local ? local->elements : -1});
  }

  void add(const Stores& s) {
    words.insert(words.end(), {std::ssize(s.stores), std::ssize(s.prefetches)});
    for (const Store& store : s.stores) add(*store.buffer), add(store.position), add(store.value), add(store.mask);
    for (const Expr e : s.prefetches) add(e);
  }

  /// An empty expression has been met from the start.
  boost::unordered_flat_map<const void*, int64_t> numbers_{{nullptr, 0}};
};

}  // namespace

std::vector<int64_t> fingerprint_of(const Kernel& kernel, Expr worker) {
  Fingerprint print{};
  print.words.push_back(std::ssize(kernel.ranges));
  print.add(worker);
  for (const Kernel::Range& range : kernel.ranges) print.add(range.begin), print.add(range.end);
  print.add(kernel.body);
  print.add(kernel.procedure);
  return std::move(print.words);
}

}  // namespace clew::native
