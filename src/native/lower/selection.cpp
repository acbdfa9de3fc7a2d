// Operators that choose among elements by their values.
#include "native/lower/operators.h"
#include "native/lower/sorting.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// The row-major positions of the elements that are not zero.
Lazy nonzero_positions(Builder& b, Lazy x) {
  const Table positions(b, DType::int64, {x.size()});
  const Variable count(b, 0);
  for_each_index(b, x.shape(), [&](Indices at) {
    const Expr end = count.get();
    positions.set({end}, dot(at, dense_strides(x.shape())));
    count.set(end + cast(DType::int64, cast(DType::boolean, x(at))));
  });
  return positions.first_rows(b.as_size(count.get()));
}

Lazy take(Builder& b, Lazy x, size_t axis, Lazy positions) {
  return b.map(with(x.shape(), axis, positions.dim(0)),
               [&](Indices at) { return x(with(at, axis, positions({at[axis]}))); });
}

/// Without the attribute "axis", the first input is taken as one long vector.
std::pair<Lazy, size_t> input_and_axis(const Call& c) {
  if (c.node.attribute("axis")) return {c[0], c.axis(c[0].rank())};
  return {reshape(c.b, c[0], {c[0].size()}), 0};
}

Results nonzero(const Call& c) {
  const Lazy positions = nonzero_positions(c.b, c[0]);
  std::vector<Builder::Part> rows;
  for (size_t axis = 0; axis < c[0].rank(); ++axis) {
    rows.push_back({{axis, 0}, {1, positions.dim(0)}, [&, axis](Indices at) {
                      return unravel(positions({at[1]}), c[0].shape())[axis];
                    }});
  }
  return c.b.join(DType::int64, {c[0].rank(), positions.dim(0)}, rows);
}

Results compress(const Call& c) {
  const auto [x, axis] = input_and_axis(c);
  const Lazy positions = nonzero_positions(c.b, c.shaped(1, "the condition", {kAnySize}));
  return take(c.b, x, axis, checked_indices(c.b, positions, x.dim(axis)));
}

Lazy top_positions(Builder& b, Lazy x, size_t axis, Expr k, bool wants_largest) {
  const Table positions(b, DType::int64, with(x.shape(), axis, k));
  Exprs row;
  const auto key = [&](Expr position) {
    const Expr rising = sort_key(x(with(row, axis, position)));
    return wants_largest ? ~rising : rising;
  };
  const Expr size = x.dim(axis);
  const auto rank_each_row = [&](const std::function<void()>& order, const auto& sorted) {
    for_each_index(b, with(x.shape(), axis, min(k, 1)), [&](Indices at) {
      row.assign(at.begin(), at.end());
      order();
      for_each_index(b, {k}, [&](Indices rank) { positions.set(with(at, axis, rank[0]), sorted.at(rank[0])); });
    });
  };
  const auto sort_all = [&] {
    const RadixSort sorted(b, size, sort_key(constant(x.type(), 0))->type);
    rank_each_row([&] { sorted.sort(key); }, sorted);
  };
  // The worst of the best so far is on top, and most elements only have to be compared with that.
  const auto keep_the_best = [&] {
    const Heap best(b, k, [&](Expr i, Expr j) { return by_key(key(j), j, key(i), i); });
    const auto order = [&] {
      best.fill(k);
      const Variable worst(b, key(best.at(0)));
      const auto is_better = [&](Expr rest) { return key(k + rest) < worst.get(); };
      for_each_where(b, size - k, is_better, [&](Expr rest) {
        best.replace_top(k + rest);
        worst.set(key(best.at(0)));
      });
      best.drain();
    };
    rank_each_row(order, best);
  };
  when(b, (k >= 20) & (k * 50 >= size), sort_all, keep_the_best);
  return positions.result();
}

Results top_k(const Call& c) {
  const Lazy x = c[0];
  const size_t axis = c.axis(x.rank());
  const Expr given = c.index(1, "K");
  c.b.require((given >= 0) & (given <= x.dim(axis)), "K is {}, but the axis has size {}", {given, x.dim(axis)});
  const Expr k = c.b.as_size(given);
  const bool wants_largest = c.flag("largest");
  const Lazy positions = k.is(1) && wants_largest ? position_of_extreme(c.b, Op::max, x, axis, false)
                                                  : top_positions(c.b, x, axis, k, wants_largest);
  return Lazies{c.b.map(positions.shape(), [&](Indices at) { return x(with(at, axis, positions(at))); }), positions};
}

/// -1, 0 or 1, as slice `i` along an axis sorts before, with or after slice `j`.
Expr compare_slices(Builder& b, Lazy x, size_t axis, Expr i, Expr j) {
  const Exprs slice = with(x.shape(), axis, 1);
  const auto compare = [&](Expr element) {
    const Exprs at = unravel(element, slice);
    const Expr left = sort_key(x(with(at, axis, i))), right = sort_key(x(with(at, axis, j)));
    return cast(DType::int64, left > right) - cast(DType::int64, left < right);
  };
  if (product_of(slice).is(1)) return compare(0);
  const Variable order(b, 0), element(b, 0);
  const auto advance = [&] {
    order.set(compare(element.get()));
    element.set(element.get() + 1);
  };
  repeat_while(b, [&] { return equal(order.get(), 0) & (element.get() < product_of(slice)); }, advance);
  return order.get();
}

Results unique(const Call& c) {
  Builder& b = c.b;
  const auto [x, axis] = input_and_axis(c);
  const Expr size = x.dim(axis);
  const Heap sorted(b, size, [&](Expr i, Expr j) { return by_key(0, j, compare_slices(b, x, axis, i, j), i); });
  sorted.fill(size);
  sorted.drain();

  const auto table = [&] { return Table(b, DType::int64, {size}); };
  // A slice's leader is the first one that equals it, and comes before it in either order.
  const Table leaders = table(), firsts = table(), groups = table(), counts = table();
  const Variable leader(b, 0), found(b, 0);
  for_each_index(b, {size}, [&](Indices at) {
    const Expr i = sorted.at(at[0]), last = leader.get();
    leader.set(select(equal(at[0], 0) | ~equal(compare_slices(b, x, axis, i, last), 0), i, last));
    leaders.set({i}, leader.get());
  });
  for_each_index(b, {size}, [&](Indices at) {
    const Expr i = c.flag("sorted") ? sorted.at(at[0]) : at[0], first = leaders.get({i});
    when(b, equal(first, i), [&] {
      const Expr group = found.get();
      groups.set({i}, group);
      firsts.set({group}, i);
      counts.set({group}, 0);
      found.set(group + 1);
    });
    const Expr group = groups.get({first});
    groups.set({i}, group);
    counts.set({group}, counts.get({group}) + 1);
  });
  const Expr count = b.as_size(found.get());
  const Lazy positions = firsts.first_rows(count);
  return Lazies{take(b, x, axis, positions), positions, groups.result(), counts.first_rows(count)};
}

}  // namespace

Operators selection_operators() {
  return {{"NonZero", nonzero}, {"Compress", compress, Operator::moved}, {"TopK", top_k}, {"Unique", unique}};
}

}  // namespace clew::native
