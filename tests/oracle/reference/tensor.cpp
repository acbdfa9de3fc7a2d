#include "oracle/reference/tensor.h"

#include <numeric>

namespace clew::oracle {
namespace {

/// An offset that stays negative whatever others are added to it.
constexpr int64_t kOutside = -(int64_t{1} << 48);

Ints offsets_along(const Tensor& x, int64_t axis, Ints sources) {
  const int64_t stride = size_of(Sizes(x.shape).subspan(axis + 1));
  for (int64_t& source : sources) {
    require(source >= -1 && source < x.shape[axis], "an index is out of range");
    source = source < 0 ? kOutside : source * stride;
  }
  return sources;
}

void append(std::vector<Range>& to, const Tensor& x, std::span<const Ints> offsets, int64_t start, Range fill) {
  if (offsets.empty()) return to.push_back(start < 0 ? fill : x.elements[start]);
  for (const int64_t offset : offsets[0]) append(to, x, offsets.subspan(1), start + offset, fill);
}

/// Each element comes from the sum of one offset for each axis.
Tensor gather(const Tensor& x, const std::vector<Ints>& offsets, Range fill = {}) {
  Tensor result;
  for (const Ints& along : offsets) result.shape.push_back(std::ssize(along));
  result.elements.reserve(size_of(result.shape));
  append(result.elements, x, offsets, 0, fill);
  return result;
}

}  // namespace

int64_t size_of(Sizes shape) { return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }

Tensor::Tensor(const Array& array) : Tensor(Ints(array.shape().begin(), array.shape().end())) {
  type = array.dtype();
  for (int64_t i = 0; i < size(); ++i) elements[i] = exactly(array.real_at(i));
}

int64_t Tensor::axis(int64_t given) const {
  require(given >= -rank() && given < rank(), "there is no such axis");
  return given < 0 ? given + rank() : given;
}

Ints Tensor::integers() const {
  Ints values;
  for (const Range& element : elements) {
    require(element.is_exact(), "an integer that steers the model is uncertain");
    values.push_back(static_cast<int64_t>(element.low));
  }
  return values;
}

Ints indices(int64_t count) {
  Ints all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Tensor reshape(Tensor x, Ints shape) {
  require(size_of(shape) == x.size(), "a reshape changes the number of elements");
  x.shape = std::move(shape);
  return x;
}

Tensor transpose(const Tensor& x, const Ints& order) {
  std::vector<Ints> offsets;
  for (const int64_t axis : order) offsets.push_back(offsets_along(x, axis, indices(x.shape[axis])));
  return gather(x, offsets);
}

Tensor take(const Tensor& x, const std::vector<Ints>& sources, Range fill) {
  std::vector<Ints> offsets;
  for (int64_t axis = 0; axis < x.rank(); ++axis) offsets.push_back(offsets_along(x, axis, sources[axis]));
  return gather(x, offsets, fill);
}

Tensor take(const Tensor& x, int64_t axis, const Ints& sources) {
  std::vector<Ints> all;
  for (int64_t i = 0; i < x.rank(); ++i) all.push_back(i == axis ? sources : indices(x.shape[i]));
  return take(x, all);
}

Tensor concat(std::span<const Tensor> parts, int64_t axis) {
  Tensor result;
  result.shape = parts[0].shape;
  result.shape[axis] = 0;
  for (const Tensor& part : parts) {
    Ints others = part.shape;
    others[axis] = result.shape[axis];
    require(others == result.shape, "the parts do not fit");
    result.shape[axis] += part.shape[axis];
  }
  for (int64_t outer = 0; outer < size_of(Sizes(result.shape).first(axis)); ++outer) {
    for (const Tensor& part : parts) {
      const auto run = part.row(outer, size_of(Sizes(part.shape).subspan(axis)));
      result.elements.insert(result.elements.end(), run.begin(), run.end());
    }
  }
  return result;
}

Ints broadcast(Ints a, Ints b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t i = 0; i < a.size(); ++i) {
    require(a[i] == b[i] || a[i] == 1 || b[i] == 1, "the shapes do not broadcast");
    if (a[i] == 1) a[i] = b[i];
  }
  return a;
}

Tensor expand(const Tensor& x, const Ints& shape) {
  require(broadcast(x.shape, shape) == shape, "a tensor is larger than what it must broadcast to");
  std::vector<Ints> offsets;
  for (int64_t axis = x.rank() - std::ssize(shape); const int64_t size : shape) {
    offsets.push_back(axis < 0 || x.shape[axis] == 1 ? Ints(size) : offsets_along(x, axis, indices(size)));
    ++axis;
  }
  return gather(x, offsets);
}

Tensor fold(const Tensor& x, const Ints& axes, const Fold& combine) {
  Ints shape = x.shape, order = indices(x.rank());
  int64_t length = 1;
  for (const int64_t given : axes) {
    length *= std::exchange(shape[x.axis(given)], 1);
    std::erase(order, x.axis(given));
    order.push_back(x.axis(given));
  }
  const Tensor rows = transpose(x, order);
  Tensor result(shape);
  for (int64_t i = 0; i < result.size(); ++i) result.elements[i] = combine(rows.row(i, length));
  return result;
}

}  // namespace clew::oracle
