// Operators that only move elements.
#include "oracle/reference/operators.h"

namespace clew::oracle {
namespace {

Tensor reshape_to(const Call& c) {
  Ints shape = c[1].integers();
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    require(size_of(shape) != 0, "the size to infer could be any");
    *open = c[0].size() / -size_of(shape);
  }
  return reshape(c[0], shape);
}

Tensor unsqueeze(const Call& c) {
  Ints shape = c[0].shape;
  shape.insert(shape.begin() + c[1].integers()[0], 1);
  return reshape(c[0], shape);
}

Tensor slice(const Call& c) {
  const int64_t axis = c[0].axis(c[3].integers()[0]), size = c[0].shape[axis], step = c[4].integers()[0];
  const auto place = [&](size_t input, int64_t least) {
    const int64_t given = c[input].integers()[0];
    return std::min(std::max(given < 0 ? given + size : given, least), step > 0 ? size : size - 1);
  };
  Ints sources;
  for (int64_t i = place(1, 0), end = place(2, step > 0 ? 0 : -1); step > 0 ? i < end : i > end; i += step)
    sources.push_back(i);
  return take(c[0], axis, sources);
}

Tensor pad(const Call& c) {
  const auto mode = c.node.get<std::string>("mode", "constant");
  const Ints pads = c[1].integers();
  std::vector<Ints> sources(c[0].rank());
  for (int64_t axis = 0; axis < c[0].rank(); ++axis) {
    const int64_t size = c[0].shape[axis], before = pads[axis], after = pads[axis + c[0].rank()];
    require(mode == "constant" || std::max(before, after) < size, "there is too little to pad with");
    for (int64_t i = -before; i < size + after; ++i) {
      sources[axis].push_back(i >= 0 && i < size  ? i
                              : mode == "edge"    ? std::clamp<int64_t>(i, 0, size - 1)
                              : mode == "wrap"    ? (i + size) % size
                              : mode == "reflect" ? (i < 0 ? -i : 2 * (size - 1) - i)
                                                  : -1);
    }
  }
  return take(c[0], sources, c[2].elements[0]);
}

Tensor gather(const Call& c) {
  const int64_t axis = c.axis(0), size = c[0].shape[axis];
  Ints sources = c[1].integers();
  for (int64_t& source : sources) {
    require(source >= -size, "an index is out of range");
    if (source < 0) source += size;
  }
  return take(c[0], axis, sources);
}

Tensor tile(const Call& c) {
  const Ints repeats = c[1].integers();
  std::vector<Ints> sources;
  for (int64_t axis = 0; axis < c[0].rank(); ++axis) {
    for (int64_t& source : sources.emplace_back(indices(c[0].shape[axis] * repeats[axis]))) source %= c[0].shape[axis];
  }
  return take(c[0], sources);
}

}  // namespace

Operators view_operators() {
  constexpr auto kView = Operator::view;
  return {
      {"Reshape", {reshape_to, kView}},
      {"Unsqueeze", {unsqueeze, kView}},
      {"Transpose", {[](const Call& c) { return transpose(c[0], c.node.get<Ints>("perm")); }, kView}},
      {"Expand", {[](const Call& c) { return expand(c[0], broadcast(c[0].shape, c[1].integers())); }, kView}},
      {"Concat", {[](const Call& c) { return concat(c.inputs, c.axis(0)); }, kView}},
      {"Slice", {slice, kView}},
      {"Pad", {pad, kView}},
      {"Gather", {gather, kView}},
      {"Tile", {tile, kView}},
  };
}

}  // namespace clew::oracle
