// If, Loop and Scan.
#include "oracle/generator/nodes.h"

namespace clew::oracle {
namespace {

Type type_of(const Draft& d, const Ints& shape) { return Type::tensor(d.type, {shape.begin(), shape.end()}); }

/// A few nodes from `x` that end in its shape.
ir::Value* step_from(Draft& d, const Item& x) {
  d.items.push_back(x);
  add_nodes(d, d.between(0, 3));
  const Item last = d.items.back();
  if (last.shape == x.shape) return last;
  return d.node("Add", {x, d.node("ReduceSum", {last}, {{"keepdims", int64_t{0}}})});
}

ir::Value* bounded_step_from(Draft& d, const Item& x) {
  return d.node("Clip", {step_from(d, x), d.real(-2), d.real(2)});
}

/// Gives one of the node's outputs, which have the given shapes.
Item any_output(Draft& d, ir::Node* made, const std::vector<Ints>& shapes) {
  for (ir::Value* value : made->outputs) value->type = Type::tensor(d.type);
  const int64_t output = d.between(0, std::ssize(shapes) - 1);
  made->outputs[output]->type = type_of(d, shapes[output]);
  return made->outputs[output];
}

}  // namespace

Item branch(Draft& d, const Item& x) {
  ir::Value* condition = d.node("Less", {d.operand({}, Data::halves), d.real(0)});
  const auto arm = [&] { d.graph().outputs = {step_from(d, x)}; };
  ir::Region then = d.region("then_branch", arm), otherwise = d.region("else_branch", arm);
  ir::Node* made = d.graph().add_node("If", {condition});
  made->regions.push_back(std::move(then));
  made->regions.push_back(std::move(otherwise));
  return any_output(d, made, {x.shape});
}

/// Carries one tensor that is replaced and one that is appended to, and stacks a third.
Item loop(Draft& d, const Item& x) {
  const int64_t trips = d.between(1, 3), axis = d.axis_of(x);
  ir::Region body = d.region("body", [&] {
    d.graph().add_input(Type::tensor(DType::int64, {}));
    ir::Value* goes_on = d.graph().add_input(Type::tensor(DType::boolean, {}));
    const Item state = d.graph().add_input(x.value->type), log = d.graph().add_input(x.value->type);
    ir::Value* next = bounded_step_from(d, state);
    d.graph().outputs = {goes_on, next, d.node("Concat", {log, next}, {{"axis", axis}}), state};
  });
  ir::Node* made = d.graph().add_node("Loop", {d.integer(trips), d.integer(1, DType::boolean), x, x}, 3);
  made->regions.push_back(std::move(body));
  Ints appended = x.shape, stacked = x.shape;
  appended[axis] *= trips + 1;
  stacked.insert(stacked.begin(), trips);
  return any_output(d, made, {x.shape, appended, stacked});
}

/// Mixes each row into a state, and stacks the states.
Item scan(Draft& d, const Item& x) {
  only_if(x.shape[0] > 0 && x.shape[0] <= 8);
  const Ints row(x.shape.begin() + 1, x.shape.end());
  const Item first = d.modest_operand(row);
  ir::Region body = d.region("body", [&] {
    const Item state = d.graph().add_input(type_of(d, row)), slice = d.graph().add_input(type_of(d, row));
    ir::Value* next = bounded_step_from(d, d.node("Add", {state, slice}));
    d.graph().outputs = {next, d.node("Neg", {next})};
  });
  ir::Node* made = d.graph().add_node("Scan", {first, x}, 2, {{"num_scan_inputs", int64_t{1}}});
  made->regions.push_back(std::move(body));
  return any_output(d, made, {row, x.shape});
}

}  // namespace clew::oracle
