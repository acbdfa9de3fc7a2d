#include "native/lower/tensors.h"

#include <algorithm>
#include <ranges>

#include "types/fail.h"

namespace clew::native {
namespace {

/// Of two sizes that are equal, the one that tells the compiler more.
Expr plainer(Expr a, Expr b) {
  const auto rank = [](Expr e) { return e->op == Op::constant ? 0 : e->op == Op::symbol ? 1 : 2; };
  return std::pair(rank(a), a->id) <= std::pair(rank(b), b->id) ? a : b;
}

/// The lowest and the highest of some integers, as int64.
std::pair<Expr, Expr> range_of(Builder& b, Lazy x) {
  if (const Array& array = x.literal()) {
    int64_t low = std::numeric_limits<int64_t>::max(), high = std::numeric_limits<int64_t>::min();
    for (int64_t i = 0; i < array.size(); ++i) {
      low = std::min(low, array.integer_at(i));
      high = std::max(high, array.integer_at(i));
    }
    return {low, high};
  }
  x = convert(b, x, DType::int64);
  const std::vector<bool> all(x.rank(), true);
  const Lazy low = fold_axes(b, Op::min, x, all), high = fold_axes(b, Op::max, x, all);
  return {b.only_element(low, "the lowest index"), b.only_element(high, "the highest index")};
}

/// Among the tensors of the first one's rank. If all are empty, the last.
Exprs first_shape_with_elements(Builder& b, const Lazies& tensors) {
  Exprs shape;
  for (const Lazy x : std::views::reverse(tensors)) {
    if (x.rank() != tensors[0].rank()) continue;
    if (shape.empty()) shape = x.shape();
    for (size_t i = 0; i < shape.size(); ++i) shape[i] = b.as_size(select(x.size() > 0, x.dim(i), shape[i]));
  }
  return shape;
}

}  // namespace

size_t resolve_axis(int64_t axis, size_t rank) {
  const auto limit = static_cast<int64_t>(rank);
  if (axis < -limit || axis >= limit) fail("axis {} is out of range for a tensor of rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + limit : axis);
}

std::vector<bool> mark_axes(std::span<const int64_t> axes, size_t rank) {
  std::vector<bool> marked(rank);
  for (const int64_t axis : axes) marked[resolve_axis(axis, rank)] = true;
  return marked;
}

Lazy require_shape(Builder& b, Lazy x, std::string_view what, const Exprs& shape) {
  if (x.rank() != shape.size()) fail("{} must have rank {}, but has rank {}", what, shape.size(), x.rank());
  Exprs wanted = x.shape();
  Expr fits = boolean(true);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i]) wanted[i] = shape[i];
    fits = fits & equal(wanted[i], x.dim(i));
  }
  b.require(fits, fmt::format("{0} must have the shape {1}, but has {1}", what, shape_slots(x.rank())),
            concat(wanted, x.shape()));
  return x;
}

Exprs broadcast_shapes(Builder& b, std::span<const Exprs> shapes) {
  Exprs result;
  for (const Exprs& shape : shapes) {
    const Exprs before = result;
    if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
    for (size_t i = 0; i < shape.size(); ++i) {
      Expr& size = result[result.size() - shape.size() + i];
      const Expr other = shape[i];
      if (size.is(1) || other.is(1)) {
        size = size.is(1) ? other : size;
      } else if (b.assume(equal(size, other), fmt::format("no broadcast along axis {}", i))) {
        size = plainer(size, other);
      } else {
        b.require(
            equal(size, other) | equal(size, 1) | equal(other, 1),
            "the shapes " + shape_slots(before.size()) + " and " + shape_slots(shape.size()) + " do not broadcast",
            concat(before, shape));
        size = size.integer() ? size : other.integer() ? other : b.as_size(select(equal(size, 1), other, size));
      }
    }
  }
  return result;
}

Lazy broadcast_to(Builder& b, Lazy x, const Exprs& shape) {
  if (x.shape() == shape) return x;
  const std::string message =
      "the shape " + shape_slots(x.rank()) + " does not broadcast to " + shape_slots(shape.size());
  const Exprs details = concat(x.shape(), shape);
  b.require(boolean(x.rank() <= shape.size()), message, details);
  const size_t added = shape.size() - x.rank();
  Exprs steps;
  for (size_t i = 0; i < x.rank(); ++i) {
    const Expr is_same = equal(x.dim(i), shape[added + i]);
    if (x.dim(i).is(1) || b.assume(is_same, fmt::format("axis {} of an operand is not stretched", i))) {
      steps.emplace_back(1);
    } else {
      b.require(is_same | equal(x.dim(i), 1), message, details);
      steps.push_back(cast(DType::int64, ~equal(x.dim(i), 1)));
    }
  }
  return b.map(shape, [&](Indices at) {
    Exprs source(x.rank());
    std::ranges::transform(at.subspan(added), steps, source.begin(), std::multiplies());
    return x(source);
  });
}

Lazy zip(Builder& b, const Lazies& operands, const Builder::Formula& combine) {
  std::vector<Exprs> shapes;
  for (const Lazy x : operands) shapes.push_back(x.shape());
  const Exprs shape = broadcast_shapes(b, shapes);
  Lazies stretched;
  for (const Lazy x : operands) stretched.push_back(broadcast_to(b, x, shape));
  return b.map(shape, [&](Indices at) {
    Exprs elements;
    for (const Lazy x : stretched) elements.push_back(x(at));
    return combine(elements);
  });
}

Lazy filled(Builder& b, const Exprs& shape, Expr value) {
  return b.map(shape, [&](Indices /*at*/) { return value; });
}

Lazy each(Builder& b, Lazy x, const std::function<Expr(Expr)>& formula) {
  return b.map(x.shape(), [&](Indices at) { return formula(x(at)); });
}

Lazy convert(Builder& b, Lazy x, DType type) {
  if (x.type() == type) return x;
  if (x.unrounded) return convert(b, *x.unrounded, type);
  Lazy result = each(b, x, [&](Expr e) { return cast(type, e); });
  if (x.type() == DType::float32 && is_real(type) && bits_of(type) == 16) result.unrounded = &x.stage();
  return result;
}

Lazy reshape(Builder& b, Lazy x, const Exprs& shape) {
  if (x.shape() == shape) return x;
  // Axes that both shapes start or end with need no arithmetic.
  Indices from = x.shape(), to = shape;
  size_t front = 0, back = 0;
  for (; !from.empty() && !to.empty() && from.front() == to.front(); ++front)
    from = from.subspan(1), to = to.subspan(1);
  for (; !from.empty() && !to.empty() && from.back() == to.back(); ++back) {
    from = from.first(from.size() - 1), to = to.first(to.size() - 1);
  }
  return b.map(shape, [&](Indices at) {
    return x(
        concat(at.first(front), unravel(dot(at.subspan(front, to.size()), dense_strides(to)), from), at.last(back)));
  });
}

Lazy transpose(Builder& b, Lazy x, std::span<const int64_t> order) {
  if (order.size() != x.rank() || std::ranges::count(mark_axes(order, x.rank()), true) != std::ssize(order)) {
    fail("the permutation must list each of the {} axes once", x.rank());
  }
  Exprs shape;
  for (const int64_t axis : order) shape.push_back(x.dim(resolve_axis(axis, x.rank())));
  return b.map(shape, [&](Indices at) {
    Exprs source(x.rank());
    for (size_t i = 0; i < at.size(); ++i) source[resolve_axis(order[i], x.rank())] = at[i];
    return x(source);
  });
}

Lazy concatenate(Builder& b, const Lazies& parts, size_t axis) {
  if (parts.size() == 1) return parts[0];
  const auto agrees = [&](Lazy part, const Exprs& shape) {
    Expr all = boolean(part.rank() == shape.size());
    for (size_t i = 0; i < std::min(shape.size(), part.rank()); ++i) {
      if (i != axis) all = all & equal(shape[i], part.dim(i));
    }
    return all;
  };
  Exprs shape = parts[0].shape();
  const bool all_agree =
      std::ranges::all_of(parts, [&](Lazy part) { return b.assume(agrees(part, shape), "the parts agree in shape"); });
  if (!all_agree) shape = first_shape_with_elements(b, parts);

  Exprs lengths;
  for (const Lazy part : parts) {
    // Exporters write an empty input in any shape.
    const Expr counts = all_agree ? boolean(true) : agrees(part, shape);
    b.require(counts | equal(part.size(), 0),
              fmt::format("the shapes {} and {} may differ only along axis {}", shape_slots(shape.size()),
                          shape_slots(part.rank()), axis),
              concat(shape, part.shape()));
    lengths.push_back(counts.is(0) ? 0 : counts.is(1) ? part.dim(axis) : b.as_size(select(counts, part.dim(axis), 0)));
  }
  const Exprs offsets = b.offsets_of(lengths);
  std::vector<Builder::Part> pieces;
  for (size_t i = 0; i < parts.size(); ++i)
    pieces.push_back({with(Exprs(shape.size(), 0), axis, offsets[i]), with(shape, axis, lengths[i]), parts[i]});
  return b.join(parts[0].type(), with(shape, axis, offsets.back()), pieces);
}

Lazy pad_with(Builder& b, Lazy x, Indices before, Indices after, Expr value) {
  const auto is_zero = [](Expr e) { return e.is(0); };
  if (std::ranges::all_of(before, is_zero) && std::ranges::all_of(after, is_zero)) return x;
  Exprs kept, skipped, lead, trail, shape;
  for (size_t i = 0; i < x.rank(); ++i) {
    skipped.push_back(max(0 - before[i], 0));
    kept.push_back(x.dim(i) - skipped[i] - max(0 - after[i], 0));
    lead.push_back(max(before[i], 0));
    trail.push_back(max(after[i], 0));
  }
  kept = b.as_shape(kept), lead = b.as_shape(lead), trail = b.as_shape(trail);
  for (size_t i = 0; i < x.rank(); ++i) shape.push_back(lead[i] + kept[i] + trail[i]);

  std::vector<Builder::Part> parts{{lead, kept, [&](Indices at) {
                                      Exprs source(at.size());
                                      std::ranges::transform(at, skipped, source.begin(), std::plus());
                                      return x(source);
                                    }}};
  Exprs offset(x.rank(), 0), extents = shape;
  const auto fill = [&](Indices /*at*/) { return value; };
  for (size_t i = 0; i < x.rank(); ++i) {
    parts.push_back({offset, with(extents, i, lead[i]), fill});
    parts.push_back({with(offset, i, lead[i] + kept[i]), with(extents, i, trail[i]), fill});
    offset[i] = lead[i];
    extents[i] = kept[i];
  }
  return b.join(x.type(), shape, parts);
}

Lazy fold_axes(Builder& b, Op combiner, const Exprs& shape, const std::vector<bool>& axes, DType type,
               const Builder::Formula& formula) {
  Exprs kept = shape, folded(shape.size(), 1);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (axes[i]) std::swap(kept[i], folded[i]);
  }
  return b.map(kept, [&](Indices outer) {
    return fold(combiner, type, folded, [&](Indices inner) {
      Exprs at(shape.size());
      std::ranges::transform(outer, inner, at.begin(), std::plus());
      return formula(at);
    });
  });
}

Lazy fold_axes(Builder& b, Op combiner, Lazy x, const std::vector<bool>& axes) {
  return fold_axes(b, combiner, x.shape(), axes, x.type(), [&](Indices at) { return x(at); });
}

Lazy position_of_extreme(Builder& b, Op combiner, Lazy x, size_t axis, bool prefers_last) {
  b.require((x.dim(axis) > 0) | equal(product_of(with(x.shape(), axis, 1)), 0),
            "the axis has no elements to choose from");
  std::vector<bool> axes(x.rank());
  axes[axis] = true;
  // Two plain folds vectorise better than one that carries a value and its position.
  const Lazy extreme = fold_axes(b, combiner, x, axes);
  const bool is_short = b.assume(x.dim(axis) <= std::numeric_limits<int32_t>::max(), "positions fit 32 bits");
  const DType type = is_short ? DType::int32 : DType::int64;
  const Op pick = prefers_last ? Op::max : Op::min;
  const Lazy position = fold_axes(b, pick, x.shape(), axes, type, [&](Indices at) {
    return select(equal(x(at), extreme(at)) | is_nan(x(at)), cast(type, at[axis]), identity_of(pick, type));
  });
  return convert(b, position, DType::int64);
}

Expr norm_term(Expr x, int64_t p) {
  if (p < 1) fail("p must be positive, but is {}", p);
  return p == 1 ? abs(x) : p == 2 ? x * x : call("pow", abs(x), constant(x->type, p));
}

Expr norm_root(Expr sum, int64_t p) {
  return p == 1 ? sum : p == 2 ? sqrt(sum) : call("pow", sum, like(sum, 1 / static_cast<double>(p)));
}

Lazy checked_indices(Builder& b, Lazy indices, Expr size) {
  const auto [lowest, highest] = range_of(b, indices);
  indices = convert(b, indices, DType::int64);
  b.require((lowest >= 0 - size) & (highest < size), "index {} is out of range for an axis of size {}",
            {select(highest < size, lowest, highest), size});
  if (b.holds(lowest >= 0)) return indices;
  return b.map(indices.shape(), [&](Indices at) { return select(indices(at) < 0, indices(at) + size, indices(at)); });
}

Lazy checked_range(Builder& b, Lazy values, Expr most, std::string_view what) {
  values = convert(b, values, DType::int64);
  const auto [lowest, highest] = range_of(b, values);
  b.require((lowest >= 0) & (highest <= most), fmt::format("a {} of {{}} is not from 0 to {{}}", what),
            {select(lowest < 0, lowest, highest), most});
  return values;
}

}  // namespace clew::native
