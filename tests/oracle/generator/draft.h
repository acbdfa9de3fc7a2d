// A random model while it is being built.
#pragma once

#include <functional>

#include "oracle/generator/data.h"
#include "oracle/generator/random_case.h"
#include "oracle/reference/tensor.h"

namespace clew::oracle {

/// Only the first node of a model may read or give more elements.
inline constexpr int64_t kLargestItem = 50000;

/// A tensor whose shape the generator knows.
struct Item {
  ir::Value* value;
  Ints shape;

  /// Throws unless inference found the shape.
  Item(ir::Value* value);
  operator ir::Value*() const { return value; }
  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return size_of(shape); }
};

/// Gives up the node that is being tried, by throwing `Error`, unless it `suits`.
void only_if(bool suits);

class Draft : public Dice {
 public:
  explicit Draft(uint64_t seed);

  /// Of all the reals.
  const DType type;
  const bool is_tame;
  /// What the next node may read.
  std::vector<Item> items;

  int64_t axis_of(const Item& x) { return between(0, x.rank() - 1); }
  int depth() const { return depth_; }

  /// One of `kinds`, if the model is not tame.
  Data wild(std::initializer_list<Data> kinds) { return is_tame ? tame_data() : one_of(kinds); }
  Item input(const Ints& shape, Data kind);
  Item weight(const Ints& shape, Data kind) { return constant(random_reals(*this, kind, type, shape)); }
  /// An input or a weight.
  Item operand(const Ints& shape, Data kind);
  Item operand(const Ints& shape) { return operand(shape, wild({any_data(*this)})); }
  Item modest_operand(const Ints& shape) { return operand(shape, wild({modest_data(*this)})); }

  ir::Value* constant(const Array& array) const { return case_.model.graph->add_constant(array); }
  ir::Value* real(double value) const { return constant(Array::from_reals(type, {}, {&value, 1})); }
  ir::Value* integer(int64_t value, DType of = DType::int64) const;
  ir::Value* list(const Ints& values) const;

  ir::Value* node(const char* op, std::vector<ir::Value*> inputs, std::vector<Attribute> attributes = {},
                  const char* domain = "") const;
  ir::Value* cast(ir::Value* x, DType to) const { return node("Cast", {x}, {{"to", static_cast<int64_t>(to)}}); }
  ir::Graph& graph() const { return *graph_; }
  /// Builds a region, whose own values are out of reach afterwards.
  ir::Region region(const char* name, const std::function<void()>& build);

  /// Adds `count` items of modest size. A try that throws leaves no nodes.
  void grow(int64_t count, const std::function<Item()>& make);
  /// Picks the outputs, and leaves some sizes open.
  RandomCase finish();

 private:
  Data tame_data() { return one_of({Data::halves, Data::halves, Data::normal}); }
  void loosen_types();
  std::vector<Datum> other_inputs();

  RandomCase case_;
  ir::Graph* graph_;
  std::vector<Data> input_kinds_;
  /// One in this many operands is an input.
  int64_t inputs_one_in_;
  int depth_ = 0;
};

}  // namespace clew::oracle
