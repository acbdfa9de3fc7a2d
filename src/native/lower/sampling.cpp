// Operators that read an image at places which another tensor gives.
#include "native/lower/interpolation.h"
#include "native/lower/loop.h"
#include "native/lower/tensors.h"
#include "native/lower/windows.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Samples are written out tap by tap, which bounds the number of spatial axes.
constexpr size_t kMaxTapBits = 8;
/// Regions are given in pixels, and no image is this large.
constexpr int64_t kMaxCoordinate = 1 << 24;
constexpr int64_t kMaxSamples = 1 << 26;

/// One of the elements that a sample is made of. An element that does not count is 0.
struct Tap {
  Expr index, weight, counts;
};
using Taps = std::vector<Tap>;

/// The taps around a place on one axis. `wrap` may move those that lie outside to the inside.
Taps taps_at(Filter filter, Expr place, Expr size, const std::function<Expr(Expr)>& wrap = std::identity()) {
  const auto tap = [&](Expr whole, Expr weight) {
    const Expr wrapped = wrap(whole);
    return Tap{nearest_index(wrapped, size), weight, (wrapped >= 0) & (wrapped < cast(place->type, size))};
  };
  if (filter == Filter::nearest) return {tap(apply(Op::round, place), {})};
  const Expr below = apply(Op::floor, place), rest = place - below;
  if (filter == Filter::linear) return {tap(below, 1 - rest), tap(below + 1, rest)};
  Taps taps;
  for (const int step : {-1, 0, 1, 2}) taps.push_back(tap(below + step, weight_at(filter, abs(rest - step))));
  return taps;
}

/// Combines the weighted elements of `x` at `outer` and each choice of one tap for each further axis.
Expr sample(Lazy x, const Exprs& outer, std::span<const Taps> axes, Op combiner = Op::add) {
  if (axes.empty()) return x(outer);
  Expr result;
  for (const Tap& tap : axes[0]) {
    Expr term = sample(x, concat(outer, Exprs{tap.index}), axes.subspan(1), combiner);
    if (tap.weight) term = term * cast(term->type, tap.weight);
    term = select(tap.counts, term, constant(term->type, 0));
    result = result ? apply(combiner, result, term) : term;
  }
  return result;
}

/// Checks the first input, and gives its spatial sizes.
Indices image_sizes(const Call& c) {
  if (c[0].rank() < 3) fail("the input must have rank 3 or more, but has rank {}", c[0].rank());
  const Indices sizes = Indices(c[0].shape()).subspan(2);
  for (const Expr size : sizes) c.b.require(size > 0, "a spatial axis is empty");
  return sizes;
}

std::optional<Refusal> too_many_taps(Indices sizes, Filter filter) {
  if (sizes.size() * static_cast<size_t>(filter) <= kMaxTapBits) return {};
  return Refusal{"there are too many spatial axes to interpolate"};
}

Results affine_grid(const Call& c) {
  const auto given = c.indices(1);
  if (!given) return unknown("the length of size");
  const Exprs size = c.b.as_shape(*given);
  if (size.size() != 4 && size.size() != 5) fail("size must have 4 or 5 entries, but has {}", size.size());
  const size_t rank = size.size() - 2;
  const Lazy theta = c.shaped(0, "theta", {size[0], rank, rank + 1});
  return c.b.map(concat(Indices(size).first(1), Indices(size).last(rank), Exprs{rank}), [&](Indices at) {
    Expr sum = theta({at[0], at.back(), rank});
    for (size_t i = 0; i < rank; ++i) {
      const Expr step = cast(theta.type(), at[rank - i]), count = cast(theta.type(), size[rank + 1 - i]);
      const Expr place = c.flag("align_corners") ? 2 * step / max(count - 1, 1) : (2 * step + 1) / count;
      sum = sum + theta({at[0], at.back(), i}) * (place - 1);
    }
    return sum;
  });
}

Results grid_sample(const Call& c) {
  const auto filter =
      std::array{Filter::linear, Filter::nearest, Filter::cubic}[c.choice("mode", {"linear", "nearest", "cubic"})];
  const size_t padding = c.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns = c.flag("align_corners");
  const Indices sizes = image_sizes(c);
  if (const auto refusal = too_many_taps(sizes, filter)) return *refusal;
  const Lazy grid = c.shaped(1, "the grid", concat(Exprs{c[0].dim(0)}, Exprs(sizes.size()), Exprs{sizes.size()}));
  const Lazy x = filter == Filter::nearest ? c[0] : convert(c.b, c[0], blending_type(c[0].type()));
  return c.b.map(concat(Indices(x.shape()).first(2), Indices(grid.shape()).subspan(1, sizes.size())), [&](Indices at) {
    std::vector<Taps> axes;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const Expr unit = grid(concat(at.first(1), at.subspan(2), Exprs{sizes.size() - 1 - i})) + 1;
      const Expr size = cast(grid.type(), sizes[i]), half = like(size, 0.5);
      axes.push_back(taps_at(filter, (aligns ? unit * (size - 1) : unit * size - 1) * half, sizes[i], [&](Expr whole) {
        if (padding < 2) return padding == 0 ? whole : clamp(whole, 0, size - 1);
        const Expr period = aligns ? max(size * 2 - 2, 1) : size * 2;
        const Expr phase = whole - apply(Op::floor, whole / period) * period;
        return min(phase, period - phase - (aligns ? 0 : 1));
      }));
    }
    const Expr value = sample(x, {at[0], at[1]}, axes);
    return x == c[0] ? value : rounded_to(c[0].type(), value);
  });
}

Results deformable_convolve(const Call& c) {
  const Lazy x = c[0];
  const Indices sizes = image_sizes(c);
  if (const auto refusal = too_many_taps(sizes, Filter::linear)) return *refusal;
  const Lazy weights = c.shaped(1, "the weights", Exprs(x.rank()));
  const Exprs taps = kernel_of(c, weights);
  const Window window = window_of(c, taps);
  const Exprs counts = window.each(&Slide::count);
  const Expr groups = groups_of(c, "group", x.dim(1)), shifts = groups_of(c, "offset_group", x.dim(1));
  const Expr filters = weights.dim(0), depth = floor_div(x.dim(1), groups), fields = shifts * product_of(taps);
  groups_of(c, "group", filters);
  c.shaped(1, "the weights", with(Exprs(x.rank()), 1, depth));
  const Lazy offsets = c.shaped(2, "the offsets", concat(Exprs{x.dim(0), fields * sizes.size()}, counts));
  const Lazy bias = c.has(3) ? c.shaped(3, "the bias", {filters}) : Lazy();
  const Lazy mask = c.has(4) ? c.shaped(4, "the mask", concat(Exprs{x.dim(0), fields}, counts)) : Lazy();

  const Lazy columns = c.b.map(concat(Indices(x.shape()).first(2), taps, counts), [&](Indices at) {
    const Indices tap = at.subspan(2, sizes.size()), place = at.last(sizes.size());
    const Expr field = floor_div(at[1], floor_div(x.dim(1), shifts)) * product_of(taps) + dot(tap, dense_strides(taps));
    std::vector<Taps> axes;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const Expr regular = window.slides[i].position(place[i], tap[i]) - window.slides[i].before;
      const Expr offset = offsets(concat(Exprs{at[0], field * sizes.size() + i}, place));
      axes.push_back(taps_at(Filter::linear, cast(x.type(), regular) + offset, sizes[i]));
    }
    const Expr value = sample(x, {at[0], at[1]}, axes);
    return mask ? value * mask(concat(Exprs{at[0], field}, place)) : value;
  });
  return c.b.map(concat(Exprs{x.dim(0), filters}, counts), [&](Indices at) {
    const Expr first = groups.is(1) ? Expr(0) : floor_div(at[1], floor_div(filters, groups)) * depth;
    const Expr sum = fold(Op::add, x.type(), concat(Exprs{depth}, taps), [&](Indices k) {
      return columns(concat(Exprs{at[0], first + k[0]}, k.subspan(1), at.subspan(2))) *
             weights(concat(at.subspan(1, 1), k));
    });
    return bias ? sum + bias({at[1]}) : sum;
  });
}

/// A region of interest along one axis, in the image's pixels.
struct Extent {
  Expr start, end;
};

/// Pools each region on its own, as each has its own number of samples. `pool` gets the region's rows and columns.
Lazy for_each_region(const Call& c, Lazy boxes, Lazy images,
                     const std::function<Lazy(Expr image, std::array<Extent, 2>)>& pool) {
  c.shaped(0, "the input", Exprs(4));
  image_sizes(c);
  const Lazy pooled = lower_loop(c.b, boxes.dim(0), boolean(true), {}, [&](Expr region, const Lazies& /*state*/) {
    const Expr image = c.b.bind(cast(DType::int64, images({region})));
    c.b.require((image >= 0) & (image < c[0].dim(0)), "region {} is of image {}, but there are {}",
                {region, image, c[0].dim(0)});
    const auto corner = [&](int i) {
      const Expr place =
          c.b.bind(boxes({region, boxes.dim(1) - 4 + i}) * real_constant(boxes.type(), c.real("spatial_scale")));
      c.b.require(abs(place) < kMaxCoordinate, "a corner of region {} is out of range", {region});
      return place;
    };
    return Trip{boolean(true), {}, {pool(image, {{{corner(1), corner(3)}, {corner(0), corner(2)}}})}};
  })[0];
  return c.b.map(with(pooled.shape(), 0, boxes.dim(0)), [&](Indices at) { return pooled(at); });
}

Results roi_align(const Call& c) {
  const Lazy x = c[0], boxes = c.shaped(1, "rois", {kAnySize, 4});
  const bool is_centred = c.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  const Op combiner = c.choice("mode", {"avg", "max"}) == 0 ? Op::add : Op::max;
  const Exprs bins = c.b.as_shape({c.integer("output_height"), c.integer("output_width")});
  const int64_t ratio = c.integer("sampling_ratio");
  c.b.require(product_of(bins) > 0, "output_height and output_width must be positive");
  return for_each_region(
      c, boxes, c.shaped(2, "batch_indices", {boxes.dim(0)}), [&](Expr image, std::array<Extent, 2> box) {
        Exprs steps, counts;
        for (size_t i = 0; i < 2; ++i) {
          const Expr length = box[i].end - box[i].start;
          steps.push_back(c.b.bind((is_centred ? length : max(length, 1)) / cast(x.type(), bins[i])));
          counts.push_back(ratio > 0 ? Expr(ratio) : max(cast(DType::int64, apply(Op::ceil, steps[i])), 0));
        }
        counts = c.b.as_shape(counts);
        c.b.require(product_of(counts) <= kMaxSamples, "a bin would have {} by {} samples", counts);
        return c.b.map({x.dim(1), bins[0], bins[1]}, [&](Indices at) {
          const Expr folded = fold(combiner, x.type(), counts, [&](Indices k) {
            std::vector<Taps> axes;
            Expr is_near = boolean(true);
            for (size_t i = 0; i < 2; ++i) {
              const auto real = [&](Expr e) { return cast(x.type(), e); };
              const Expr size = real(x.dim(2 + i)), half = like(size, 0.5);
              const Expr place = box[i].start - like(size, is_centred ? 0.5 : 0) + real(at[1 + i]) * steps[i] +
                                 (real(k[i]) + half) * steps[i] / real(counts[i]);
              is_near = is_near & (place >= -1) & (place <= size);
              axes.push_back(taps_at(Filter::linear, clamp(place, 0, size - 1), x.dim(2 + i)));
            }
            return select(is_near, sample(x, {image, at[0]}, axes, combiner), constant(x.type(), 0));
          });
          const Expr count = product_of(counts);
          return select(count > 0, combiner == Op::add ? folded / cast(x.type(), count) : folded, like(folded, 0));
        });
      });
}

Results max_roi_pool(const Call& c) {
  const Lazy x = c[0], boxes = c.shaped(1, "rois", {kAnySize, 5});
  const std::vector<int64_t> bins = per_axis(c, "pooled_shape", 2, 1);
  const Lazy images = c.b.map({boxes.dim(0)}, [&](Indices at) { return boxes({at[0], 0}); });
  return for_each_region(c, boxes, images, [&](Expr image, std::array<Extent, 2> box) {
    const auto pixel = [&](Expr place) {
      return c.b.bind(cast(DType::int64, place + select(place < 0, like(place, -0.5), like(place, 0.5))));
    };
    Exprs starts, lengths, widest;
    for (size_t i = 0; i < 2; ++i) {
      starts.push_back(pixel(box[i].start));
      lengths.push_back(c.b.as_size(max(pixel(box[i].end) - starts[i] + 1, 1)));
      widest.push_back(c.b.as_size(min(ceil_div(lengths[i], bins[i]) + 1, x.dim(2 + i))));
    }
    return c.b.map({x.dim(1), bins[0], bins[1]}, [&](Indices at) {
      Exprs first, end;
      for (size_t i = 0; i < 2; ++i) {
        first.push_back(clamp(starts[i] + floor_div(at[1 + i] * lengths[i], bins[i]), 0, x.dim(2 + i)));
        end.push_back(clamp(starts[i] + ceil_div((at[1 + i] + 1) * lengths[i], bins[i]), 0, x.dim(2 + i)));
      }
      // A narrower bin reads its last element again.
      const Expr peak = fold(Op::max, x.type(), widest, [&](Indices k) {
        return x({image, at[0], max(min(first[0] + k[0], end[0] - 1), 0), max(min(first[1] + k[1], end[1] - 1), 0)});
      });
      return select((first[0] < end[0]) & (first[1] < end[1]), peak, like(peak, 0));
    });
  });
}

}  // namespace

Operators sampling_operators() {
  return {{"AffineGrid", affine_grid},
          {"GridSample", grid_sample},
          {"DeformConv", deformable_convolve},
          {"RoiAlign", roi_align},
          {"MaxRoiPool", max_roi_pool}};
}

}  // namespace clew::native
