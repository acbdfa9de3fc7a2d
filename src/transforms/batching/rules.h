// How each operator works on many items at once. The items are always along the first axis.
#pragma once

#include "transforms/step.h"

namespace clew::transforms {

/// What stands for a value of the function.
struct Mapped {
  Term term;
  /// Otherwise all the items share it, and it has no axis for them.
  bool is_batched = false;
};
using Mappeds = std::vector<Mapped>;

/// With a first axis of `count` items.
Term for_all_items(const Mapped& x, Term count);
/// With axes of size 1 after the first, so that an item has this rank.
Term with_item_rank(Term batched, int64_t rank);

/// A node of the function. Its own inputs and results have the types of one item; new nodes read `in`.
struct Batch : Step {
  Mappeds in;
  Term count;

  bool is_batched(size_t i) const { return i < in.size() && in[i].is_batched; }
  bool is_only_first_batched() const;
  Term term(size_t i) const { return i < in.size() ? in[i].term : Term(); }
  Terms terms() const;
  /// With an axis for the items, even if they share it.
  Term all(size_t i) const { return term(i) ? for_all_items(in[i], count) : Term(); }
  Terms item_shape(size_t i) const { return part(shape(term(i)), is_batched(i) ? 1 : 0); }
};

/// Gives a batched term for each result; nothing if it does not cover the case.
using BatchRule = std::function<Terms(const Batch&)>;

/// Null if there is none.
const BatchRule* batch_rule_of(const ir::Node& node);

}  // namespace clew::transforms
