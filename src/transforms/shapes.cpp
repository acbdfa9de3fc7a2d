#include "transforms/shapes.h"

#include <algorithm>

#include "ir/own_derivatives.h"
#include "ops/registry.h"
#include "ops/sizes.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::transforms {
namespace {

constexpr std::string_view kPointwise =
    "Abs Acos Acosh Add And Asin Asinh Atan Atanh BitCast BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast "
    "Ceil "
    "Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf "
    "IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu "
    "Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor";

/// So that the work for one size is bounded, however its producers branch and join.
constexpr int kMostVisits = 256;

bool is_one(const Dim& dim) { return dim.size == 1; }

bool are_same(const Extent& a, const Extent& b) { return a == b || (a.dim() == b.dim() && a.dim() != Dim()); }

Extent follow(Extent extent, int& visits) {
  const Dim dim = extent.dim();
  if (dim.is_fixed()) return extent;
  for (ir::Value* input : workspace().root.inputs) {
    const auto dims = input->type.dims();
    const auto found = dim.name.empty() ? dims.end() : std::ranges::find(dims, dim);
    if (found != dims.end()) return {input, found - dims.begin()};
  }
  const ir::Node* node = extent.value->producer;
  if (!node || ++visits > kMostVisits) return extent;
  if (node->is("Transpose") && node->attribute("perm"))
    return follow({node->inputs[0], node->get<Integers>("perm")[extent.axis]}, visits);
  if (!is_pointwise(*node) && node->domain != ir::stopped_domain) return extent;
  std::optional<Extent> source;
  for (ir::Value* input : node->inputs) {
    if (!input) continue;
    if (!input->type.has_rank()) return extent;
    const Extent own{input, extent.axis + Term(input).rank() - Term(extent.value).rank()};
    if (own.axis < 0 || is_one(own.dim())) continue;
    const Extent next = follow(own, visits);
    if (source && !are_same(*source, next)) return extent;
    source = next;
  }
  return source.value_or(extent);
}

Term as_size(const Operand& x) {
  if (x.number) return size(static_cast<int64_t>(*x.number));
  return x.term.rank() == 0 ? reshape(x.term, sizes({1})) : x.term;
}

bool has_fixed_shape(Term x, const Terms& shape) {
  const auto is_same = [](const Dim& dim, Term size) { return dim.is_fixed() && fixed(size) == dim.size; };
  return x.type().has_rank() && std::ranges::equal(x.type().dims(), shape, is_same);
}

}  // namespace

bool is_pointwise(const ir::Node& node) {
  return node.domain.empty() && node.version == 0 && ops::lists(kPointwise, node.op);
}

Extent origin_of(Term x, int64_t axis) {
  int visits = 0;
  return follow({x.value(), x.axis(axis)}, visits);
}

bool same_size(Term a, int64_t a_axis, Term b, int64_t b_axis) {
  return are_same(origin_of(a, a_axis), origin_of(b, b_axis));
}

bool same_shape(Term a, Term b) {
  return a == b || (a.rank() == b.rank() &&
                    std::ranges::all_of(range(0, a.rank()), [&](int64_t i) { return same_size(a, i, b, i); }));
}

std::optional<int64_t> fixed_count(Term x) {
  int64_t count = 1;
  for (const Dim& dim : x.type().dims()) {
    if (!dim.is_fixed()) return {};
    count *= dim.size;
  }
  return x.type().has_rank() ? std::optional(count) : std::nullopt;
}

Term size(int64_t number) { return integers({number}); }

Term size(Term x, int64_t axis) {
  const Extent origin = origin_of(x, axis);
  if (origin.dim().is_fixed()) return size(origin.dim().size);
  return op("Shape", {origin.value}, {{"start", origin.axis}, {"end", origin.axis + 1}});
}

Terms shape(Term x) {
  Terms all;
  for (const int64_t axis : range(0, x.rank())) all.push_back(size(x, axis));
  return all;
}

Terms sizes(const Integers& numbers) {
  Terms all;
  for (const int64_t number : numbers) all.push_back(size(number));
  return all;
}

Terms sizes_listed(Term list) {
  const auto elements = ops::sizes_in(*list.value());
  if (!elements) fail("the length of a list of sizes must be fixed, but it is {}", list.type().str());
  Terms all;
  for (const ops::KnownSize& element : *elements)
    all.push_back(element.number ? size(*element.number) : gather(list, size(std::ssize(all))));
  return all;
}

Term product(const Terms& sizes) {
  Term total = size(1);
  for (const Term factor : sizes) total = total * factor;
  return total;
}

Term list(const Terms& sizes) {
  Integers numbers;
  for (const Term each : sizes) {
    if (!fixed(each)) return concat(sizes, 0);
    numbers.push_back(*fixed(each));
  }
  return integers(numbers);
}

Term scalar(Term x) {
  const Array& array = x.value()->constant;
  return array && array.size() == 1 ? builder().constant(array.reshaped({})) : reshape(x, {});
}

Term filled(DType type, const Terms& shape, double value) { return expand(number(type, value), shape); }

Term zeros_like(Term x) {
  if (x.is_sequence()) return for_each_item({x}, [](const Terms& items) { return zeros_like(items[0]); });
  if (!x.type().is_tensor()) fail("{} has no derivative", x.type().str());
  return x.type().has_rank() ? filled(x.dtype(), shape(x), 0) : op("Expand", {number(x.dtype(), 0), op("Shape", {x})});
}

Term iota(Term count, int64_t trailing) {
  const Term numbers = op("Range", {number(DType::int64, 0), scalar(count), number(DType::int64, 1)});
  return unsqueeze(reshape(numbers, {count}), range(1, 1 + trailing));
}

Term reshape(Term x, const Terms& shape) {
  return has_fixed_shape(x, shape) ? x : builder().reshape(x.value(), list(shape).value());
}

Term reshape_like(Term x, Term model) {
  if (!model.type().has_rank()) return builder().reshape(x.value(), op("Shape", {model}).value());
  return x.type().has_rank() && same_shape(x, model) ? x : reshape(x, shape(model));
}

Term unsqueeze(Term x, const Integers& axes) { return axes.empty() ? x : op("Unsqueeze", {x, integers(axes)}); }
Term squeeze(Term x, const Integers& axes) { return axes.empty() ? x : op("Squeeze", {x, integers(axes)}); }

Term permute(Term x, const Integers& order) {
  return std::ranges::is_sorted(order) ? x : op("Transpose", {x}, {{"perm", order}});
}

Term move_axes(Term x, int64_t from, int64_t to, int64_t count) {
  Integers order = joined(range(0, from), range(from + count, x.rank()));
  const Integers moved = range(from, from + count);
  order.insert(order.begin() + to, moved.begin(), moved.end());
  return permute(x, order);
}

Term expand(Term x, const Terms& shape) { return has_fixed_shape(x, shape) ? x : op("Expand", {x, list(shape)}); }

Term broadcast_like(Term x, Term model) { return same_shape(x, model) ? x : expand(x, shape(model)); }

Term slice(Term x, int64_t axis, const Operand& start, const Operand& end) {
  const Term first = as_size(start), last = as_size(end);
  const Dim& dim = x.type().dims()[x.axis(axis)];
  if (fixed(first) == 0 && dim.is_fixed() && fixed(last) == dim.size) return x;
  return op("Slice", {x, first, last, size(axis)});
}

Term flip(Term x, const Integers& axes) {
  const auto each = [&](int64_t value) { return integers(Integers(axes.size(), value)); };
  return op("Slice", {x, each(-1), each(std::numeric_limits<int64_t>::min()), integers(axes), each(-1)});
}

Term fit(Term x, const Terms& before, const Terms& sizes) {
  const int64_t first = x.rank() - std::ssize(sizes);
  const Terms none(first, size(0));
  Terms after;
  for (size_t i = 0; i < sizes.size(); ++i) after.push_back(sizes[i] - size(x, first + i) - before[i]);
  const Terms pads = joined(joined(none, before), none, after);
  if (std::ranges::all_of(pads, [](Term pad) { return fixed(pad) == 0; })) return x;
  return reshape(op("Pad", {x, list(pads)}), joined(part(shape(x), 0, first), sizes));
}

Term fit_axis(Term x, int64_t axis, Term size) {
  Terms wanted = part(shape(x), axis);
  wanted[0] = size;
  return fit(x, sizes(Integers(wanted.size(), 0)), wanted);
}

Term concat(const Terms& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : op("Concat", parts, {{"axis", axis}});
}

Term reduce(std::string_view name, Term x, const Integers& axes, bool keeps_axes) {
  return axes.empty() ? x : op(name, {x, integers(axes)}, {{"keepdims", int64_t{keeps_axes}}});
}

Term any(Term mask, const Integers& axes, bool keeps_axes) {
  return reduce("ReduceMax", cast(mask, DType::int32), axes, keeps_axes) > 0;
}

Term sum_to(Term g, Term y, Term x, int64_t fixed_axes) {
  const int64_t added = y.rank() - x.rank();
  g = sum(g, range(0, added));
  Integers stretched, doubtful;
  for (const int64_t axis : range(0, x.rank() - fixed_axes)) {
    if (same_size(x, axis, y, added + axis)) continue;
    const Dim dim = origin_of(x, axis).dim();
    if (is_one(dim)) stretched.push_back(axis);
    if (!dim.is_fixed()) doubtful.push_back(axis);
  }
  g = sum(g, stretched, true);
  if (doubtful.empty()) return g;
  // An open size may turn out to be 1. Its axis becomes two, copies and places, and one of those has size 1.
  Terms split;
  Integers copies;
  for (const int64_t axis : range(0, x.rank())) {
    if (std::ranges::count(doubtful, axis) == 0) {
      split.push_back(axis < x.rank() - fixed_axes ? size(x, axis) : size(g, axis));
      continue;
    }
    const Term whole = size(y, added + axis), is_whole = equal(size(x, axis), whole);
    copies.push_back(std::ssize(split));
    split.insert(split.end(), {where(is_whole, 1, whole), where(is_whole, whole, 1)});
  }
  return sum(reshape(g, split), copies);
}

Term typed_as(Term x, Type type) {
  if (x && x.value()->producer) x.value()->type = refined(x.type(), type);
  return x;
}

Terms repeat(Term trips, const Terms& state, const std::function<Terms(Term, const Terms&)>& body) {
  const auto trip = [&](const ir::Builder& b, const ir::Values& inputs) {
    const Writing writing(b.graph());
    return values_of(joined({inputs[1]}, body(inputs[0], part(terms_of(inputs), 2))));
  };
  return terms_of(builder().loop(scalar(trips).value(), always().value(), values_of(state), trip));
}

Term for_each_item(const Terms& sequences, const std::function<Term(const Terms&)>& body) {
  std::vector<Type> types;
  for (const Term sequence : sequences) types.push_back(sequence.type().element());
  std::vector<ir::Region> regions;
  regions.push_back(builder().region("body", types, [&](const ir::Builder& b, const ir::Values& items) -> ir::Values {
    const Writing writing(b.graph());
    return {body(terms_of(items)).value()};
  }));
  return builder().several(1, "SequenceMap", values_of(sequences), {}, std::move(regions))[0];
}

}  // namespace clew::transforms
