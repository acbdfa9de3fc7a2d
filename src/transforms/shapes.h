// Sizes as terms, and the rearrangements that rules are written with. A size is an int64 vector of one element.
#pragma once

#include "transforms/term.h"

namespace clew::transforms {

/// Whether each element of the result follows from those of the inputs at the same place, once they are broadcast.
bool is_pointwise(const ir::Node& node);

/// An axis of a tensor.
struct Extent {
  ir::Value* value;
  int64_t axis;

  const Dim& dim() const { return value->type.dims()[axis]; }
  bool operator==(const Extent&) const = default;
};
/// The earliest axis that is known to have the same size. Asking that one keeps no later tensor alive.
Extent origin_of(Term x, int64_t axis);
/// Whether the sizes are known to be equal.
bool same_size(Term a, int64_t a_axis, Term b, int64_t b_axis);
bool same_shape(Term a, Term b);
/// The number of elements, if it is fixed.
std::optional<int64_t> fixed_count(Term x);

Term size(int64_t number);
Term size(Term x, int64_t axis);
Terms shape(Term x);
Terms sizes(const Integers& numbers);
/// The sizes in a vector of fixed length.
Terms sizes_listed(Term list);
Term product(const Terms& sizes);
/// Sizes as one vector.
Term list(const Terms& sizes);
/// A tensor of one element, without axes.
Term scalar(Term x);

Term filled(DType type, const Terms& shape, double value);
/// For a sequence, one of zeros.
Term zeros_like(Term x);
/// 0, 1 and so on, along the first of `1 + trailing` axes.
Term iota(Term count, int64_t trailing = 0);

Term reshape(Term x, const Terms& shape);
Term reshape_like(Term x, Term model);
inline Term flatten(Term x) { return reshape(x, {product(shape(x))}); }
Term unsqueeze(Term x, const Integers& axes);
Term squeeze(Term x, const Integers& axes);
/// With axes of size 1 at the end, until it has this rank.
inline Term with_trailing(Term x, int64_t rank) { return unsqueeze(x, range(x.rank(), rank)); }
Term permute(Term x, const Integers& order);
/// Moves `count` neighbouring axes, so that the first of them is at `to`.
Term move_axes(Term x, int64_t from, int64_t to, int64_t count = 1);
/// Swaps the last two axes.
inline Term transposed(Term x) { return move_axes(x, x.rank() - 1, x.rank() - 2); }
Term expand(Term x, const Terms& shape);
Term broadcast_like(Term x, Term model);

Term slice(Term x, int64_t axis, const Operand& start, const Operand& end);
Term flip(Term x, const Integers& axes);
/// Adds zeros before each of the last axes, and then crops or extends it to its size.
Term fit(Term x, const Terms& before, const Terms& sizes);
/// The same at the end of one axis.
Term fit_axis(Term x, int64_t axis, Term size);
Term concat(const Terms& parts, int64_t axis);
inline Term gather(Term x, Term indices, int64_t axis = 0) { return op("Gather", {x, indices}, {{"axis", axis}}); }
/// Without that axis.
inline Term item(Term x, int64_t index, int64_t axis = 0) {
  return gather(x, builder().integer(DType::int64, index), axis);
}

/// A reduction such as "ReduceMax". No axes mean none.
Term reduce(std::string_view name, Term x, const Integers& axes, bool keeps_axes = false);
inline Term sum(Term x, const Integers& axes, bool keeps_axes = false) {
  return reduce("ReduceSum", x, axes, keeps_axes);
}
inline Term mean(Term x, const Integers& axes) { return reduce("ReduceMean", x, axes, true); }
Term any(Term mask, const Integers& axes, bool keeps_axes = false);
/// Sums `g`, which has the shape of `y`, over the axes along which `x` was broadcast to that. The last `fixed_axes`
/// of each take no part.
Term sum_to(Term g, Term y, Term x, int64_t fixed_axes = 0);

/// Gives a term the type of a value that it is known to equal in shape.
Term typed_as(Term x, Type type);

/// A Loop of `trips` trips. The body takes the trip's number and the state, and gives the state and rows to stack.
Terms repeat(Term trips, const Terms& state, const std::function<Terms(Term trip, const Terms& state)>& body);
/// A sequence of what the body gives for the items of sequences of one length.
Term for_each_item(const Terms& sequences, const std::function<Term(const Terms& items)>& body);

}  // namespace clew::transforms
