// Operators that undo a sliding window: each spreads its input over the places that the windows came from.
#include "native/lower/procedure.h"
#include "native/lower/tensors.h"
#include "native/lower/windows.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Adds up columns of the shape [batch, channels, taps..., windows...] where they overlap in the image.
Lazy overlap_add(Builder& b, const Window& window, Lazy columns) {
  Exprs candidates;
  for (const Slide& s : window.slides) {
    b.require(s.count > 0, "a spatial axis has no windows");
    // Without dilation, only one tap in each stride can land on a place.
    candidates.push_back(s.dilation == 1 ? ceil_div(s.taps, s.stride) : s.taps);
  }
  return b.map(concat(Indices(columns.shape()).first(2), window.each(&Slide::size)), [&](Indices at) {
    return fold(Op::add, columns.type(), candidates, [&](Indices k) {
      Exprs taps, windows;
      Expr lands = boolean(true);
      for (size_t i = 0; i < k.size(); ++i) {
        const Slide& s = window.slides[i];
        const Expr place = at[2 + i] + s.before;
        const Expr tap = s.dilation == 1 ? floor_mod(place, s.stride) + k[i] * s.stride : k[i];
        const bool is_tap = s.dilation > 1 || floor_mod(s.taps, s.stride).is(0);
        taps.push_back(is_tap ? tap : min(tap, s.taps - 1));
        windows.push_back(clamp(floor_div(place - tap * s.dilation, s.stride), 0, s.count - 1));
        lands = lands & equal(tap, taps[i]) & equal(s.position(windows[i], tap), place);
      }
      return select(lands, columns(concat(at.first(2), taps, windows)), constant(columns.type(), 0));
    });
  });
}

/// The window that would lead from the result back to the first input.
Window inverse_window(const Call& c, const Exprs& taps) {
  const size_t rank = taps.size();
  const auto strides = per_axis(c, "strides", rank, 1), dilations = per_axis(c, "dilations", rank, 1);
  const auto pads = per_axis(c, "pads", 2 * rank, 0), extra = per_axis(c, "output_padding", rank, 0);
  const size_t mode = c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const std::vector<int64_t> wanted = c.integers("output_shape");
  if (!wanted.empty() && wanted.size() != rank && wanted.size() != rank + 2) {
    fail("output_shape must have {} entries, but has {}", rank, wanted.size());
  }
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    Slide s{.taps = taps[i], .before = 0, .count = c[0].dim(2 + i), .stride = strides[i], .dilation = dilations[i]};
    s.size = s.position(s.count - 1, s.taps - 1) + 1 + extra[i];
    if (!wanted.empty() || mode > 1) {
      const Expr size = wanted.empty() ? s.count * s.stride : Expr(wanted[wanted.size() - rank + i]);
      const Expr total = max(s.size - size, 0);
      s.before = mode == 2 ? floor_div(total, 2) : ceil_div(total, 2);
      s.size = size;
    } else if (mode == 0) {
      s.before = pads[i];
      s.size = s.size - pads[i] - pads[rank + i];
    }
    c.b.require((s.size >= 0) & (s.size <= kMaxSize), "a spatial axis of the result would have size {}", {s.size});
    s.size = max(s.size, 0);
    window.slides.push_back(s);
  }
  return window;
}

/// A matrix product and then an overlap-add, which multiplies no inserted zeros.
Results transposed_convolve(const Call& c) {
  const Lazy x = c[0];
  if (x.rank() < 3) fail("the input must have rank 3 or more, but has rank {}", x.rank());
  const Exprs taps = kernel_of(c, c.shaped(1, "the weights", with(Exprs(x.rank()), 0, x.dim(1))));
  const Lazy weights = with_kernel(c.b, c[1], taps);
  const Expr groups = groups_of(c, "group", weights.dim(0)), depth = floor_div(weights.dim(0), groups);
  const Expr per_group = groups.is(1) ? weights.dim(1) : c.b.specialise(weights.dim(1), "the number of filters");
  const Lazy columns =
      c.b.map(concat(Exprs{x.dim(0), per_group * groups}, taps, Indices(x.shape()).subspan(2)), [&](Indices at) {
        const Exprs filter = unravel(at[1], Exprs{groups, per_group});
        return fold(Op::add, x.type(), {depth}, [&](Indices k) {
          const Expr channel = filter[0] * depth + k[0];
          return x(concat(Exprs{at[0], channel}, at.last(taps.size()))) *
                 weights(concat(Exprs{channel, filter[1]}, at.subspan(2, taps.size())));
        });
      });
  const Lazy y = overlap_add(c.b, inverse_window(c, taps), columns);
  if (!c.has(2)) return y;
  const Lazy bias = c.shaped(2, "the bias", {y.dim(1)});
  return c.b.map(y.shape(), [&](Indices at) { return y(at) + bias({at[1]}); });
}

Results columns_to_image(const Call& c) {
  const auto image = c.indices(1), block = c.indices(2);
  if (!image || !block) return unknown("the length of a shape");
  const Exprs sizes = c.b.as_shape(*image), taps = c.b.as_shape(*block);
  if (sizes.size() != taps.size()) fail("the image has {} axes, but the blocks have {}", sizes.size(), taps.size());
  c.b.require(product_of(taps) > 0, "the blocks are empty");
  const Window window = window_of(c, taps, sizes);
  const Exprs counts = window.each(&Slide::count);
  const Expr channels = floor_div(c.shaped(0, "the input", Exprs(3)).dim(1), product_of(taps));
  const Lazy x = c.shaped(0, "the input", {kAnySize, channels * product_of(taps), product_of(counts)});
  const Lazy columns = reshape(c.b, x, concat(Exprs{x.dim(0), channels}, taps, counts));
  const DType type = x.type() == DType::boolean ? DType::int32 : x.type();
  return convert(c.b, overlap_add(c.b, window, convert(c.b, columns, type)), x.type());
}

Results max_unpool(const Call& c) {
  const Lazy x = c[0];
  if (x.rank() < 3) fail("the input must have rank 3 or more, but has rank {}", x.rank());
  const std::vector<int64_t> taps = per_axis(c, "kernel_shape", x.rank() - 2, 1);
  // The indices are those of MaxPool, so they count through the whole result.
  const Exprs shape = c.b.as_shape(
      c.has(2) ? c.indices(2, x.rank(), "output_shape")
               : concat(Indices(x.shape()).first(2), inverse_window(c, {taps.begin(), taps.end()}).each(&Slide::size)));
  const Lazy indices = checked_indices(c.b, c.shaped(1, "the indices", x.shape()), product_of(shape));
  const Table flat(c.b, filled(c.b, {product_of(shape)}, constant(x.type(), 0)));
  for_each_index(c.b, x.shape(), [&](Indices at) { flat.set({indices(at)}, x(at)); });
  return reshape(c.b, flat.result(), shape);
}

}  // namespace

Operators transposed_window_operators() {
  return {
      {"ConvTranspose", transposed_convolve}, {"Col2Im", columns_to_image}, {"MaxUnpool", max_unpool, Operator::moved}};
}

}  // namespace clew::native
