// Operators that read, make or rearrange shapes.
#include <algorithm>
#include <numeric>

#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

Results shape_of(const Call& c) {
  const auto rank = static_cast<int64_t>(c[0].rank());
  const auto position = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = position(c.integer("start")), end = std::max(start, position(c.integer("end", rank)));
  return c.b.from_elements(DType::int64, {end - start}, {c[0].shape().begin() + start, c[0].shape().begin() + end});
}

Results reshape_operator(const Call& c) {
  const Lazy x = c[0];
  const auto wanted = c.indices(1);
  if (!wanted) return unknown("the length of the shape");
  Exprs shape = *wanted, is_inferred;
  Expr rest = 1, inferred_count = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    const Expr size = shape[i];
    const bool copies_zero = !c.flag("allowzero") && i < x.rank() && size != x.dim(i);
    const bool is_plain =
        c.b.assume(size >= (copies_zero ? 1 : 0), fmt::format("size {} is neither copied nor inferred", i));
    if (!is_plain && copies_zero) shape[i] = select(equal(size, 0), x.dim(i), size);
    is_inferred.push_back(is_plain ? boolean(false) : equal(size, -1));
    inferred_count = inferred_count + cast(DType::int64, is_inferred[i]);
    rest = rest * select(is_inferred[i], 1, shape[i]);
  }
  const std::string message = "cannot reshape " + shape_slots(x.rank()) + " to " + shape_slots(shape.size());
  const Exprs details = concat(x.shape(), *wanted);
  c.b.require(inferred_count <= 1, message, details);
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = select(is_inferred[i], floor_div(x.size(), rest), shape[i]);
  shape = c.b.as_shape(shape);
  c.b.require(equal(product_of(shape), x.size()), message, details);
  return reshape(c.b, x, shape);
}

Results flatten(const Call& c) {
  const Indices shape = c[0].shape();
  const size_t axis = c.integer("axis") == std::ssize(shape) ? shape.size() : c.axis(shape.size());
  return reshape(c.b, c[0], {product_of(shape.first(axis)), product_of(shape.subspan(axis))});
}

Results squeeze(const Call& c) {
  const Lazy x = c[0];
  const auto axes = c.known(1, "the axes");
  if (!axes) return unknown("the axes");
  const std::vector<bool> listed = mark_axes(*axes, x.rank());
  Exprs shape, kept;
  for (size_t i = 0; i < x.rank(); ++i) {
    const Expr is_one = equal(x.dim(i), 1);
    if (listed[i]) {
      c.b.require(is_one, fmt::format("axis {} of the shape {} is not of size 1", i, shape_slots(x.rank())), x.shape());
    }
    const auto goes = c.b.known(c.has(1) ? boolean(listed[i]) : is_one, "which sizes are 1");
    if (!goes) return unknown("which sizes are 1");
    kept.push_back(*goes != 0 ? Expr() : Expr(shape.size()));
    if (*goes == 0) shape.push_back(x.dim(i));
  }
  return c.b.map(shape, [&](Indices at) {
    Exprs source;
    for (const Expr position : kept) source.push_back(position ? at[position->value] : Expr(0));
    return x(source);
  });
}

Results unsqueeze(const Call& c) {
  const auto axes = c.known(1, "the axes");
  if (!axes) return unknown("the axes");
  const std::vector<bool> is_new = mark_axes(*axes, c[0].rank() + axes->size());
  if (std::ranges::count(is_new, true) != std::ssize(*axes)) fail("an axis is listed twice");
  Exprs shape;
  auto next = c[0].shape().begin();
  for (const bool added : is_new) shape.push_back(added ? Expr(1) : *next++);
  return c.b.map(shape, [&](Indices at) {
    Exprs source;
    for (size_t i = 0; i < at.size(); ++i) {
      if (!is_new[i]) source.push_back(at[i]);
    }
    return c[0](source);
  });
}

Results transpose_operator(const Call& c) {
  std::vector<int64_t> reversed(c[0].rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return transpose(c.b, c[0], c.integers("perm", reversed));
}

Results expand(const Call& c) {
  auto wanted = c.indices(1);
  if (!wanted) return unknown("the length of the shape");
  // Exporters write 1 for "as it is", and the choice is then made once, not in every index.
  for (Expr& size : *wanted) {
    if (c.b.assume_if_seen(equal(size, 1), "a size of 1 stays 1")) size = 1;
  }
  return broadcast_to(c.b, c[0], broadcast_shapes(c.b, std::array{c[0].shape(), c.b.as_shape(*wanted)}));
}

Results tile(const Call& c) {
  const Lazy x = c[0];
  const Exprs repeats = c.b.as_shape(c.indices(1, x.rank(), "repeats"));
  Exprs shape(x.rank());
  std::ranges::transform(x.shape(), repeats, shape.begin(), std::multiplies());
  return c.b.map(shape, [&](Indices at) {
    Exprs source(at.size());
    std::ranges::transform(at, x.shape(), source.begin(), floor_mod);
    return x(source);
  });
}

Results constant_of_shape(const Call& c) {
  const Array* value = c.node.find<Array>("value");
  if (value && !is_native(value->dtype())) return Refusal{"the value's type is not native"};
  if (value && value->size() != 1) fail("the value must have one element, but has {}", value->size());
  const Expr fill = value ? from_bits(value->dtype(), value->data()) : real_constant(DType::float32, 0);
  const auto shape = c.indices(0);
  if (!shape) return unknown("the length of the shape");
  return filled(c.b, c.b.as_shape(*shape), fill);
}

Results range(const Call& c) {
  const DType type = c[0].type(), wide = is_real(type) ? type : DType::int64;
  const Expr start = cast(wide, c.b.only_element(c[0], "start")), limit = cast(wide, c.b.only_element(c[1], "limit"));
  const Expr step = cast(wide, c.b.only_element(c[2], "delta"));
  c.b.require(~equal(step, 0), "delta must not be zero");
  // The distance between two int64 may need all 64 bits.
  const auto is_far = [](Expr x) { return (x < -(int64_t{1} << 61)) | (x > int64_t{1} << 61); };
  if (!is_real(type)) {
    c.b.require(~((is_far(start) | is_far(limit)) & ((start < 0) ^ (limit < 0))), "the range from {} to {} is too wide",
                {start, limit});
  }
  const Expr count = is_real(type)
                         ? cast(DType::int64, apply(Op::ceil, native::wide(limit - start) / native::wide(step)))
                         : ceil_div(select(step > 0, limit - start, start - limit), abs(step));
  return c.b.map(c.b.as_shape({max(count, 0)}),
                 [&](Indices at) { return cast(type, start + cast(wide, at[0]) * step); });
}

Results eye_like(const Call& c) {
  const auto type = static_cast<DType>(c.integer("dtype", static_cast<int64_t>(c[0].type())));
  if (!is_native(type)) fail("dtype cannot be {}", c.integer("dtype"));
  return c.b.map(c.shaped(0, "the input", Exprs(2)).shape(),
                 [&](Indices at) { return cast(type, equal(at[1] - at[0], c.integer("k"))); });
}

void require_image(Lazy x, int64_t block) {
  if (x.rank() != 4) fail("the input must have rank 4, but has rank {}", x.rank());
  if (block < 1) fail("blocksize must be positive, but is {}", block);
}

Results depth_to_space(const Call& c) {
  const Lazy x = c[0];
  const int64_t block = c.integer("blocksize");
  require_image(x, block);
  const Expr depth = floor_div(x.dim(1), block * block);
  c.b.require(equal(depth * block * block, x.dim(1)), "{} channels do not fill blocks of {}",
              {x.dim(1), block * block});
  const bool is_depth_first = c.text("mode") == "DCR";
  return c.b.map({x.dim(0), depth, x.dim(2) * block, x.dim(3) * block}, [&](Indices at) {
    const Expr cell = floor_mod(at[2], block) * block + floor_mod(at[3], block);
    const Expr channel = is_depth_first ? cell * depth + at[1] : at[1] * block * block + cell;
    return x({at[0], channel, floor_div(at[2], block), floor_div(at[3], block)});
  });
}

Results space_to_depth(const Call& c) {
  const Lazy x = c[0];
  const int64_t block = c.integer("blocksize");
  require_image(x, block);
  const Expr rows = floor_div(x.dim(2), block), columns = floor_div(x.dim(3), block);
  c.b.require(equal(rows * block, x.dim(2)) & equal(columns * block, x.dim(3)),
              "an image of {} by {} does not fill blocks of {}", {x.dim(2), x.dim(3), block});
  return c.b.map({x.dim(0), x.dim(1) * block * block, rows, columns}, [&](Indices at) {
    const Exprs cell = unravel(at[1], Exprs{block, block, x.dim(1)});
    return x({at[0], cell[2], at[2] * block + cell[0], at[3] * block + cell[1]});
  });
}

}  // namespace

Operators shape_operators() {
  Operators rows{
      {"Identity", [](const Call& c) { return c[0]; }},
      {"Shape", shape_of},
      {"Size", [](const Call& c) { return c.b.scalar(c[0].size()); }},
      {"Reshape", reshape_operator},
      {"Flatten", flatten},
      {"Squeeze", squeeze},
      {"Unsqueeze", unsqueeze},
      {"Transpose", transpose_operator},
      {"Expand", expand},
      {"Tile", tile},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"DepthToSpace", depth_to_space},
      {"SpaceToDepth", space_to_depth},
  };
  for (Operator& row : rows) row.halves = Operator::moved;
  rows.push_back({"Range", range});
  return rows;
}

}  // namespace clew::native
