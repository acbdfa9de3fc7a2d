// Where items disagree about a condition, all of them go on, and a mask says which ones count. The rest are idle.
#pragma once

#include "transforms/batching/batch.h"
#include "transforms/control.h"

namespace clew::transforms {

/// Which items count.
struct Live {
  /// None if all do.
  Term mask;
  /// A loop runs only while one does. A branch may run for none.
  bool may_be_none = false;
};

/// Thrown at a value that no one tensor can hold for all the items, as its shape may differ between them.
struct Ragged {};

class Batcher {
 public:
  Batcher(Term count, Draws draws) : home_(current_graph()), count_(count), draws_(draws) {}

  Mappeds run(const ir::Graph& graph, const Mappeds& arguments, const Live& live);

 private:
  Type batched_type(Type item) const;
  Mapped mapped(ir::Value* value);
  Mappeds mapped(const ir::Values& values);
  Term all(const Mapped& x) const;
  /// A condition or a count, with one element for each item or for all.
  Term single(const Mapped& x) const { return x.is_batched ? reshape(x.term, {count_}) : scalar(x.term); }

  // batch.cpp
  Mappeds map_node(ir::Node& node, const Live& live);
  bool mask_operands(Batch& b, const Live& live) const;
  Mappeds by_definition(ir::Node& node, const Live& live);
  Terms copy_for_item(const ir::Node& node, Term item);
  Terms item_by_item(const ir::Node& node, const Live& live);
  void effect(const ir::Node& node, const Live& live);
  Terms call(const Batch& b, const Live& live);
  Terms add_call(const ir::Node& like, std::unique_ptr<ir::Graph> body, const Terms& inputs) const;

  // control.cpp
  Mappeds one_branch(const ir::Node& node, const Live& live);
  Mappeds both_branches(const ir::Node& node, const Live& live);
  Mappeds loop(const Loop& loop, const Live& live);
  Terms loop_until_all_leave(const Loop& loop, const Mapped& trips, const Mapped& condition, const Live& live);

  ir::Graph& home_;
  Term count_;
  Draws draws_;
  std::unordered_map<const ir::Value*, Mapped> mapped_;
  std::vector<const ir::Graph*> own_graphs_;
  /// Which state of each Loop earlier attempts found to be batched, so that nested loops do not take exponential time.
  std::unordered_map<const ir::Node*, std::vector<bool>> batched_state_;
};

Mappeds marked(const Terms& terms, bool is_batched);

inline Term choose(Term mask, Term taken, const Operand& otherwise) {
  return where(with_trailing(mask, taken.rank()), taken, otherwise);
}

}  // namespace clew::transforms
