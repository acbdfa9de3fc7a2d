// Element-wise nodes, views and reductions, and the choice among all kinds.
#include "oracle/generator/nodes.h"

namespace clew::oracle {
namespace {

Item partner(Draft& d, const Item& x) {
  if (d.chance(2)) return d.items[d.between(0, std::ssize(d.items) - 1)];
  Ints shape(x.shape.begin() + d.between(0, x.rank()), x.shape.end());
  for (int64_t& n : shape) n = n == 1 && d.chance(2) ? d.size() : d.chance(4) ? 1 : n;
  return d.operand(shape);
}

ir::Value* at_least_a_half(Draft& d, ir::Value* x) { return d.node("Add", {d.node("Abs", {x}), d.real(0.5)}); }

ir::Value* function_of(Draft& d, const Item& x) {
  switch (d.between(0, 7)) {
    case 0: return d.node("Sqrt", {d.is_tame || d.chance(2) ? d.node("Abs", {x}) : x.value});
    case 1: return d.node("Log", {at_least_a_half(d, x)});
    case 2: return d.node("Exp", {d.is_tame || d.chance(2) ? d.node("Min", {x, d.real(2)}) : x.value});
    case 3: return d.cast(d.node(d.one_of({"Greater", "Less", "Equal"}), {x, d.real(0)}), d.type);
    case 4: return d.cast(d.cast(x, d.is_tame ? d.type : d.one_of({DType::float16, DType::bfloat16})), d.type);
    default: return d.node(d.one_of({"Tanh", "Sigmoid", "Erf"}), {x});
  }
}

Item sliced(Draft& d, const Item& x) {
  const int64_t axis = d.axis_of(x), n = x.shape[axis], step = d.one_of<int64_t>({1, 1, 2, 3, 5, -1, -2});
  const int64_t low = d.between(-1, n / 2) - (d.chance(3) ? n : 0), high = d.between(n / 2, n + 1);
  return d.node("Slice",
                {x, d.list({step > 0 ? low : high}), d.list({step > 0 ? high : low}), d.list({axis}), d.list({step})});
}

Item padded(Draft& d, const Item& x) {
  only_if(x.size() > 0);
  const std::string mode = d.one_of({"constant", "constant", "edge", "reflect", "wrap"});
  Ints pads(2 * x.rank());
  for (size_t i = 0; i < pads.size(); ++i)
    pads[i] = d.chance(2) ? 0 : d.between(0, std::min<int64_t>(3, x.shape[i % x.rank()] - 1));
  return d.node("Pad", {x, d.list(pads), d.weight({}, Data::halves)}, {{"mode", mode}});
}

Item gathered(Draft& d, const Item& x) {
  const int64_t axis = d.axis_of(x), n = x.shape[axis];
  only_if(n > 0);
  Ints places(d.size());
  std::ranges::generate(places, [&] { return d.between(-n, n - 1); });
  return d.node("Gather", {x, d.list(places)}, {{"axis", axis}});
}

Item repeated(Draft& d, const Item& x) {
  Ints repeats(x.rank());
  std::ranges::generate(repeats, [&] { return d.chance(2) ? 1 : d.between(1, 3); });
  if (!d.chance(3)) return d.node("Tile", {x, d.list(repeats)});
  const int64_t axis = d.between(0, x.rank());
  Ints shape(x.rank() + 1, 1);
  shape[axis] = d.between(1, 3);
  return d.node("Expand", {d.node("Unsqueeze", {x, d.list({axis})}), d.list(shape)});
}

Item joined(Draft& d, const Item& x) {
  const int64_t axis = d.axis_of(x);
  Ints shape = x.shape;
  shape[axis] = d.size();
  return d.node("Concat", {x, d.operand(shape), d.chance(2) ? d.node("Neg", {x}) : x.value}, {{"axis", axis}});
}

Item any_node(Draft& d, const Item& x) {
  const int64_t kind = x.rank() == 0 ? 0 : d.between(0, d.depth() < 2 ? 51 : 48);
  if (kind < 12) return elementwise(d, x);
  if (kind < 15) return shared_product(d, x);
  if (kind < 27) return view(d, x);
  if (kind < 33) return reduction(d, x);
  if (kind < 35) return kind == 33 ? running_sum(d, x, d.axis_of(x)) : normalisation(d, x);
  if (kind < 40) return product(d, x);
  if (kind < 42) return kind == 40 || d.chance(2) ? integer_product(d, x) : low_bit_product(d, x, d.positive_size());
  if (kind < 49) return window(d, x);
  return d.one_of({branch, loop, scan})(d, x);
}

}  // namespace

Item elementwise(Draft& d, const Item& x) {
  if (d.chance(5)) return d.node(d.one_of({"Neg", "Abs", "Relu"}), {x});
  if (d.chance(3)) return function_of(d, x);
  const Item y = partner(d, x);
  if (d.chance(5)) return d.node("Where", {d.node("Less", {x, y}), x, d.node("Neg", {y})});
  if (d.chance(10)) return d.node("Div", {x, at_least_a_half(d, y)});
  return d.node(d.one_of({"Mul", "Mul", "Add", "Add", "Sub", "Max", "Min"}), {x, y});
}

Item shared_product(Draft& d, const Item& x) {
  const auto scaled = [&] { return d.node("Mul", {x, d.real(d.is_tame ? 0.3 : d.one_of({0.3, 0.3, 1e4, -7.7}))}); };
  switch (d.between(0, 4)) {
    case 0: return d.node(d.one_of({"Softmax", "LogSoftmax"}), {scaled()}, {{"axis", d.axis_of(x)}});
    case 1: {
      ir::Value* twin = d.node(d.one_of({"Neg", "Abs"}), {x});
      return d.node("Sub",
                    {d.chance(2) ? d.node("Mul", {x, x}) : d.node("Pow", {x, d.real(2)}), d.node("Mul", {twin, twin})});
    }
    case 2: return d.node(d.one_of({"Add", "Sub"}), {scaled(), d.node("Mul", {x, partner(d, x)})});
    case 3: {
      ir::Value* both = scaled();
      return d.node("Sub", {both, d.node("ReduceMax", {both, d.list({d.axis_of(x)})})});
    }
    default: {
      ir::Value* both = d.node("Mul", {x, partner(d, x)});
      return d.node("Add", {both, d.node("Abs", {both})});
    }
  }
}

Item transposed(Draft& d, const Item& x) {
  Ints order = indices(x.rank());
  d.shuffle(order);
  return d.node("Transpose", {x}, {{"perm", order}});
}

Item reshaped(Draft& d, const Item& x) {
  Ints shape = x.shape;
  const int64_t axis = d.axis_of(x), factor = d.one_of<int64_t>({1, 2, 3, 4, 16});
  if (axis > 0 && d.chance(2)) {
    shape[axis - 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
  } else if (shape[axis] % factor == 0 && d.chance(2)) {
    shape[axis] /= factor;
    shape.insert(shape.begin() + axis + d.between(0, 1), factor);
  } else {
    d.shuffle(shape);
  }
  if (x.size() > 0 && d.chance(2)) shape[d.between(0, std::ssize(shape) - 1)] = -1;
  return d.node("Reshape", {x, d.list(shape)}, {{"allowzero", int64_t{x.size() == 0 ? 1 : 0}}});
}

Item view(Draft& d, const Item& x) {
  return d.one_of({transposed, reshaped, sliced, padded, gathered, repeated, joined})(d, x);
}

Item reduction(Draft& d, const Item& x) {
  const int64_t axis = d.axis_of(x), other = d.axis_of(x);
  const Attribute keepdims{"keepdims", d.between(0, 1)};
  ir::Value* axes = d.list(axis == other || d.chance(2) ? Ints{axis} : Ints{axis, other});
  if (x.size() == 0 || d.chance(3))
    return d.node(d.one_of({"ReduceSum", "ReduceSum", "ReduceSumSquare", "ReduceL1"}), {x, axes}, {keepdims});
  if (d.chance(5)) return d.cast(d.node(d.one_of({"ArgMax", "ArgMin"}), {x}, {{"axis", axis}, keepdims}), d.type);
  if (d.chance(3)) return d.node(d.one_of({"Softmax", "LogSoftmax"}), {x}, {{"axis", axis}});
  if (d.chance(3)) return d.node("Sub", {x, d.node("ReduceMean", {x, axes})});
  return d.node(d.one_of({"ReduceMax", "ReduceMin"}), {x, axes}, {keepdims});
}

Item running_sum(Draft& d, const Item& x, int64_t axis) {
  return d.node("CumSum", {x, d.integer(axis)}, {{"exclusive", d.between(0, 1)}, {"reverse", d.between(0, 1)}});
}

Item normalisation(Draft& d, const Item& x) {
  only_if(x.size() > 0);
  const int64_t axis = d.axis_of(x);
  const Ints row(x.shape.begin() + axis, x.shape.end()), channels{x.rank() > 1 ? x.shape[1] : 1};
  const auto vector = [&] { return d.modest_operand(channels); };
  switch (d.between(0, 3)) {
    case 0: return d.node("LayerNormalization", {x, d.modest_operand(row), d.modest_operand(row)}, {{"axis", axis}});
    case 1: return d.node("RMSNormalization", {x, d.modest_operand(row)}, {{"axis", axis}});
    case 2: only_if(x.rank() > 2); return d.node("InstanceNormalization", {x, vector(), vector()});
    default:
      return d.node("BatchNormalization", {x, vector(), vector(), vector(), d.operand(channels, Data::positive)});
  }
}

void add_nodes(Draft& d, int64_t count) {
  d.grow(count, [&] {
    const Item x = d.chance(4) ? d.items[d.between(0, std::ssize(d.items) - 1)] : d.items.back();
    return any_node(d, x);
  });
}

}  // namespace clew::oracle
