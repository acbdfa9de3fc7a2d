// Operators that pick elements out of tensors, or put tensors together.
#include <algorithm>
#include <numeric>

#include "native/kernel/narrow.h"
#include "native/kernel/reduction.h"
#include "native/lower/operators.h"
#include "native/lower/parallel_scatters.h"
#include "native/lower/procedure.h"
#include "native/lower/quantized.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// The axes that an optional input lists, or else the first `count`. None if they are not known.
std::optional<std::vector<size_t>> listed_axes(const Call& c, size_t input, size_t count) {
  const Exprs listed = c.has(input) ? c.indices(input, count, "axes") : Exprs();
  std::vector<size_t> axes;
  for (size_t i = 0; i < count; ++i) {
    const auto axis = c.b.known(c.has(input) ? listed[i] : Expr(i), "the axes");
    if (!axis) return {};
    axes.push_back(resolve_axis(*axis, c[0].rank()));
    if (std::ranges::count(axes, axes.back()) > 1) fail("axis {} is listed twice", *axis);
  }
  return axes;
}

/// Reads `x` at `offset + step · index` on each axis.
Lazy strided(Builder& b, Lazy x, const Exprs& shape, const Exprs& offsets, const Exprs& steps) {
  return b.map(shape, [&](Indices at) {
    Exprs source;
    for (size_t i = 0; i < at.size(); ++i) source.push_back(offsets[i] + at[i] * steps[i]);
    return x(source);
  });
}

Results slice(const Call& c) {
  const Lazy x = c[0];
  // The lists are equally long, so any whose length is fixed tells that of the others.
  const auto fixed =
      std::find_if(c.inputs.begin() + 1, c.inputs.end(), [](Lazy list) { return list && list.size().integer(); });
  const auto length = c.b.known((fixed == c.inputs.end() ? c[1] : *fixed).size(), "the number of starts");
  if (!length) return unknown("the number of starts");
  const size_t count = *length;
  if (count > x.rank()) fail("there are bounds for {} axes, but the input has {}", count, x.rank());
  const Exprs starts = c.indices(1, count, "starts"), ends = c.indices(2, count, "ends"),
              given_steps = c.has(4) ? c.indices(4, count, "steps") : Exprs(count, 1);
  const auto listed = listed_axes(c, 3, count);
  if (!listed) return unknown("the axes");
  const std::vector<size_t>& axes = *listed;
  Exprs shape = x.shape(), offsets(x.rank(), 0), steps(x.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr size = x.dim(axes[i]);
    const bool is_dense = c.b.assume_if_seen(equal(given_steps[i], 1), "a step of 1 stays 1");
    const Expr step = c.b.bind(clamp(is_dense ? 1 : given_steps[i], -kMaxSize, kMaxSize));
    c.b.require(~equal(step, 0), "a step must not be zero");
    const Expr is_forward = step > 0;
    const auto place = [&](Expr position, Expr low, Expr high) {
      position = clamp(position, -kMaxSize - 1, kMaxSize);
      return c.b.bind(clamp(select(position < 0, position + size, position), low, high));
    };
    const Expr last = select(is_forward, size, size - 1);
    const Expr start = place(starts[i], 0, last), end = place(ends[i], select(is_forward, 0, -1), last);
    shape[axes[i]] = c.b.as_size(ceil_div(max(select(is_forward, end - start, start - end), 0), abs(step)));
    offsets[axes[i]] = start;
    steps[axes[i]] = step;
  }
  return strided(c.b, x, shape, offsets, steps);
}

Results split(const Call& c) {
  const Lazy x = c[0];
  const size_t axis = c.axis(x.rank()), count = c.node.outputs.size();
  const Expr size = x.dim(axis), chunk = ceil_div(size, count);
  Exprs sizes =
      c.has(1) ? c.indices(1, count, "split") : with(Exprs(count, chunk), count - 1, size - chunk * (count - 1));
  if (!c.has(1)) c.b.require(sizes.back() >= 0, "an axis of size {} does not make {} parts", {size, count});
  for (Expr& part : sizes) part = c.b.as_shape({part})[0];
  const Exprs starts = c.b.offsets_of(sizes);
  c.b.require(equal(starts.back(), size), "the parts add up to {}, but the axis has size {}", {starts.back(), size});
  Lazies parts;
  for (size_t i = 0; i < count; ++i) {
    parts.push_back(strided(c.b, x, with(x.shape(), axis, sizes[i]), with(Exprs(x.rank(), 0), axis, starts[i]),
                            Exprs(x.rank(), 1)));
  }
  return parts;
}

Expr extend(std::string_view mode, Expr index, Expr size) {
  if (mode == "edge") return clamp(index, 0, size - 1);
  if (mode == "wrap") return floor_mod(index, size);
  if (mode != "reflect") fail("there is no mode \"{}\"", mode);
  const Expr period = max(size * 2 - 2, 1), phase = floor_mod(index, period);
  return min(phase, period - phase);
}

Results pad(const Call& c) {
  const Lazy x = c[0];
  const auto length = c.b.known(c.has(3) ? c[3].size() : Expr(x.rank()), "the number of axes");
  const auto axes = length ? listed_axes(c, 3, *length) : std::nullopt;
  if (!axes) return unknown("the axes");
  const size_t count = axes->size();
  const Exprs amounts = c.indices(1, 2 * count, "pads");
  Exprs before(x.rank(), 0), after(x.rank(), 0);
  const auto amount = [&](size_t i) {
    return c.b.assume_if_seen(equal(amounts[i], 0), "a pad of 0 stays 0")
               ? Expr(0)
               : c.b.bind(clamp(amounts[i], -2 * kMaxSize, 2 * kMaxSize));
  };
  for (size_t i = 0; i < count; ++i) before[(*axes)[i]] = amount(i), after[(*axes)[i]] = amount(count + i);

  const std::string mode = c.text("mode");
  if (mode == "constant") {
    return pad_with(c.b, x, before, after, c.has(2) ? c.b.only_element(c[2], "the value") : constant(x.type(), 0));
  }
  Exprs shape, kept;
  for (size_t i = 0; i < x.rank(); ++i) {
    shape.push_back(x.dim(i) + before[i] + after[i]);
    kept.push_back(x.dim(i) + min(before[i], 0) + min(after[i], 0));
    c.b.require((kept[i] > 0) | equal(shape[i], 0), fmt::format("axis {} has no elements to repeat", i));
  }
  return c.b.map(c.b.as_shape(shape), [&](Indices at) {
    Exprs source(at.begin(), at.end());
    for (size_t i = 0; i < at.size(); ++i) {
      if (shape[i] == x.dim(i) && before[i].is(0)) continue;
      source[i] = extend(mode, at[i] - max(before[i], 0), kept[i]) - min(before[i], 0);
    }
    return x(source);
  });
}

/// Elements of the first input that the second one names, arranged in a shape. Gathers read them, and scatters write.
struct Places {
  Exprs shape;
  std::function<Exprs(Indices)> source;
  /// How often one element may be named.
  Expr repeats;
  /// Whether the last index passes through unchanged.
  bool has_rows = false;
};

Places slices_along_axis(Builder& b, Indices shape, size_t axis, Lazy given) {
  const Lazy indices = checked_indices(b, given, shape[axis]);
  return {concat(shape.first(axis), indices.shape(), shape.subspan(axis + 1)), [=](Indices at) {
            return concat(at.first(axis), Exprs{indices(at.subspan(axis, indices.rank()))},
                          at.subspan(axis + indices.rank()));
          }};
}

Places slices(const Call& c) { return slices_along_axis(c.b, c[0].shape(), c.axis(c[0].rank()), c[1]); }

Results gather_blocks(const Call& c) {
  const Lazy x = c[0];
  const size_t axis = resolve_axis(c.integer("quantize_axis"), x.rank());
  const int64_t bits = c.integer("bits"), block = c.integer("block_size");
  const bool is_bytes = x.type() == DType::uint8, is_coded = is_real(declared(x.type()));
  if (is_coded && c.has(3)) fail("reals take no zero points");
  if (block < 1 || block > kMaxSize || (bits != 2 && bits != 4 && bits != 8))
    fail("there are no blocks of {} values of {} bits", block, bits);
  const int64_t packing = is_bytes ? 8 / bits : 1;
  const auto unpack = [&](Lazy packed, Indices at) { return packed_field(packed, at, 8 / packing); };
  const Exprs shape = with(x.shape(), x.rank() - 1, x.shape().back() * packing),
              blocks = with(shape, axis, ceil_div(shape[axis], block));
  const Lazy scales = c.shaped(2, "the scales", blocks);
  if (c.has(3)) c.shaped(3, "the zero points", with(blocks, x.rank() - 1, ceil_div(blocks.back(), packing)));
  const Places places = slices_along_axis(c.b, shape, resolve_axis(c.integer("gather_axis"), x.rank()), c[1]);
  return c.b.map(places.shape, [&](Indices at) {
    const Exprs place = places.source(at), group = with(place, axis, floor_div(place[axis], block));
    const Expr level = is_coded
                           ? x(place)
                           : unpack(x, place) - (c.has(3) ? unpack(c[3], group) : Expr(is_bytes ? 1 << (bits - 1) : 0));
    return cast(scales.type(), cast(DType::float32, level) * cast(DType::float32, scales(group)));
  });
}

Places elements_along_axis(const Call& c) {
  const Lazy x = c[0];
  const size_t axis = c.axis(x.rank());
  Expr fits = boolean(c[1].rank() == x.rank());
  for (size_t i = 0; i < std::min(x.rank(), c[1].rank()); ++i) {
    if (i != axis) fits = fits & (c[1].dim(i) <= x.dim(i));
  }
  c.b.require(fits,
              "indices of shape " + shape_slots(c[1].rank()) + " do not fit data of shape " + shape_slots(x.rank()),
              concat(c[1].shape(), x.shape()));
  // Indices that are broadcast along the last axis name whole rows.
  const Exprs axes = new_axes(c[1].shape());
  const size_t last = x.rank() - 1;
  const bool has_rows = c[1].rank() == x.rank() && axis < last && axes[last]->op == Op::axis &&
                        c.b.holds(c[1].dim(last) > 0) && !c.b.program().formula_behind(c[1](axes)).uses(axes[last]);
  const Lazy indices = checked_indices(c.b, has_rows ? c.b.map(with(c[1].shape(), last, 1), c[1]) : c[1], x.dim(axis));
  const auto source = [=](Indices at) { return with(at, axis, has_rows ? indices(with(at, last, 0)) : indices(at)); };
  return {c[1].shape(), source, indices.dim(axis), has_rows};
}

std::optional<Refusal> tuples_are_open(const Call& c) {
  if (c[1].rank() == 0 || c.b.known(c[1].shape().back(), "the length of an index")) return {};
  return unknown("the length of an index");
}

Places slices_at_tuples(const Call& c) {
  const Lazy x = c[0], tuples = c[1];
  const auto batch = static_cast<size_t>(c.integer("batch_dims", 0));
  if (batch >= std::min(x.rank(), tuples.rank())) fail("batch_dims must be below the ranks of both inputs");
  const auto depth = static_cast<size_t>(c.b.known(tuples.shape().back(), "the length of an index").value_or(0));
  if (batch + depth > x.rank()) fail("an index has {} entries, but the data has rank {}", depth, x.rank());
  const Exprs outer(tuples.shape().begin(), tuples.shape().end() - 1);
  for (size_t i = 0; i < batch; ++i) {
    c.b.require(equal(x.dim(i), outer[i]), "the batch sizes {} and {} differ", {x.dim(i), outer[i]});
  }
  Lazies columns;
  for (size_t i = 0; i < depth; ++i) {
    const Lazy column = c.b.map(outer, [&](Indices at) { return tuples(concat(at, Exprs{i})); });
    columns.push_back(checked_indices(c.b, column, x.dim(batch + i)));
  }
  return {concat(outer, Indices(x.shape()).subspan(batch + depth)),
          [=](Indices at) {
            Exprs picked;
            for (const Lazy column : columns) picked.push_back(column(at.first(outer.size())));
            return concat(at.first(batch), picked, at.subspan(outer.size()));
          },
          product_of(outer), batch + depth < x.rank()};
}

auto gather_from(Places (*places_of)(const Call&)) {
  return [=](const Call& c) {
    const Places places = places_of(c);
    return c.b.map(places.shape, [&](Indices at) { return c[0](places.source(at)); });
  };
}

auto scatter_to(Places (*places_of)(const Call&)) {
  return [=](const Call& c) {
    const size_t reduction = c.choice("reduction", {"none", "add", "mul", "max", "min"});
    const DType type = c[0].type(), exact = is_real(type) && bits_of(type) < 32 ? DType::float32 : type;
    const Op combiner = type == DType::boolean ? reduction % 2 == 1 ? Op::bit_or : Op::bit_and
                                               : std::array{Op::add, Op::add, Op::mul, Op::max, Op::min}[reduction];
    const Places places = places_of(c);
    const Lazy updates = c.shaped(2, "the updates", places.shape);
    const Table y(c.b, c[0]);
    const Scatter scatter{updates, places.source, places.repeats,
                          reduction == 0 ? std::nullopt : std::optional(combiner)};
    if (c.b.program().is_for_a_gpu() && try_scatter_in_parallel(c.b, scatter, y)) return y.result();
    const auto for_each_update = [&](const std::function<void(const Exprs& place, Expr update)>& action) {
      (places.has_rows ? for_each_vector : for_each_index)(c.b, places.shape,
                                                           [&](Indices at) { action(places.source(at), updates(at)); });
    };
    const auto directly = [&] {
      for_each_update([&](const Exprs& place, Expr update) {
        y.update(place, [&](Expr old) {
          return reduction == 0 ? update : apply(combiner, cast(exact, old), cast(exact, update));
        });
      });
    };
    // Only the totals that are named are touched, so the cost follows the updates and not the data.
    const auto through_doubles = [&] {
      const Table totals(c.b, DType::float64, c[0].shape());
      for_each_update([&](const Exprs& place, Expr /*update*/) { totals.set(place, y.result()(place)); });
      for_each_update([&](const Exprs& place, Expr update) {
        totals.update(place, [&](Expr old) { return old + wide(update); });
        y.set(place, totals.result()(place));
      });
    };
    const bool may_drift = reduction == 1 && exact == DType::float32 && c.b.program().precision == Precision::exact;
    when(c.b, boolean(may_drift) & (places.repeats > (type == exact ? kMaxAdditions : 1)), through_doubles, directly);
    return y.result();
  };
}

Results update_cache(const Call& c) {
  const Lazy cache = c[0];
  const size_t axis = c.axis(cache.rank());
  if (axis == 0) fail("the axis cannot be that of the batch");
  const bool is_circular = c.choice("mode", {"linear", "circular"}) == 1;
  const Lazy update = c.shaped(1, "the update", with(cache.shape(), axis, kAnySize));
  const Expr room = cache.dim(axis), length = update.dim(axis);
  c.b.require(length <= room, "an update of length {} does not fit a cache of length {}", {length, room});
  Lazy starts = c.has(2) ? c.shaped(2, "write_indices", {cache.dim(0)}) : filled(c.b, {cache.dim(0)}, 0);
  starts = is_circular ? each(c.b, starts, [&](Expr start) { return floor_mod(start, room); })
                       : checked_range(c.b, starts, room - length, "write index");
  const Table y(c.b, cache);
  const auto write = [&](Indices at) {
    const Expr place = starts({at[0]}) + at[axis];
    y.set(with(at, axis, is_circular ? select(place < room, place, place - room) : place), update(at));
  };
  c.b.program().is_for_a_gpu() ? for_each_thread(c.b, update.shape(), "a scatter into a cache", write)
                               : for_each_vector(c.b, update.shape(), write);
  return y.result();
}

Results reverse_sequences(const Call& c) {
  const Lazy x = c[0];
  const int64_t time = c.integer("time_axis"), batch = c.integer("batch_axis");
  if (x.rank() < 2 || std::min(time, batch) != 0 || std::max(time, batch) != 1) {
    fail("time_axis and batch_axis must be the first two axes of the input");
  }
  const Lazy lengths = checked_range(c.b, c.shaped(1, "sequence_lens", {x.dim(batch)}), x.dim(time), "length");
  return c.b.map(x.shape(), [&](Indices at) {
    const Expr length = lengths({at[batch]});
    return x(with(at, time, select(at[time] < length, length - 1 - at[time], at[time])));
  });
}

Results one_hot(const Call& c) {
  const Lazy indices = convert(c.b, c[0], DType::int64);
  const size_t axis = c.axis(indices.rank() + 1);
  const Expr depth = c.b.as_shape({cast(DType::int64, c.b.only_element(c[1], "depth"))})[0];
  c.b.require(equal(c[2].size(), 2), "there must be two values, off and on, but there are {}", {c[2].size()});
  const Exprs values{c.b.bind(c[2](unravel(0, c[2].shape()))), c.b.bind(c[2](unravel(1, c[2].shape())))};
  const Indices shape = indices.shape();
  return c.b.map(concat(shape.first(axis), Exprs{depth}, shape.subspan(axis)), [&](Indices at) {
    const Expr index = indices(concat(at.first(axis), at.subspan(axis + 1)));
    return select(equal(select(index < 0, index + depth, index), at[axis]), values[1], values[0]);
  });
}

Results triangle(const Call& c) {
  const Lazy x = c[0];
  if (x.rank() < 2) fail("the input must have rank 2 or more, but has rank {}", x.rank());
  const Expr k = c.has(1) ? c.b.only_element(c[1], "k") : Expr(0);
  return c.b.map(x.shape(), [&](Indices at) {
    const Expr diagonal = at.back() - at[at.size() - 2];
    return select(c.flag("upper") ? diagonal >= k : diagonal <= k, x(at), constant(x.type(), 0));
  });
}

}  // namespace

Operators indexing_operators() {
  Operators rows{
      {"Slice", slice},
      {"Split", split},
      {"Concat", [](const Call& c) { return concatenate(c.b, c.inputs, c.axis(c[0].rank())); }},
      {"Pad", pad},
      {"Gather", gather_from(slices)},
      {"com.microsoft.GatherBlockQuantized", gather_blocks},
      {"GatherElements", gather_from(elements_along_axis)},
      {"GatherND", unless(tuples_are_open, gather_from(slices_at_tuples))},
      {"ScatterElements", scatter_to(elements_along_axis)},
      {"ScatterND", unless(tuples_are_open, scatter_to(slices_at_tuples))},
      {"TensorScatter", update_cache},
      {"ReverseSequence", reverse_sequences},
      {"OneHot", one_hot},
      {"Trilu", triangle},
  };
  for (Operator& row : rows) row.halves = Operator::moved;
  return rows;
}

}  // namespace clew::native
