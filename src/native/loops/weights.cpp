#include "native/loops/weights.h"

#include <cstring>

#include "native/kernel/index.h"

namespace clew::native {
namespace {

/// One axis of a copy: how many elements it has, and how far apart they are in the source.
struct Walk {
  int64_t count, stride;
};

/// Fills rows of `width` elements, with zeros after the last column.
template <class Element>
void copy_rows(std::byte* to, const std::byte* from, Walk rows, Walk columns, int64_t width) {
  constexpr int64_t bytes = sizeof(Element);
  if (columns.count < width) std::memset(to, 0, rows.count * width * bytes);
  if (columns.stride == 1) {
    for (int64_t row = 0; row < rows.count; ++row)
      std::memcpy(to + row * width * bytes, from + row * rows.stride * bytes, columns.count * bytes);
    return;
  }
  // Columns that lie far apart compete for the same places in the cache, so each is read a few lines at a time.
  constexpr int64_t band = 64;
  for (int64_t first = 0; first < rows.count; first += band) {
    const int64_t end = std::min(first + band, rows.count);
    for (int64_t column = 0; column < columns.count; ++column) {
      for (int64_t row = first; row < end; ++row) {
        std::memcpy(to + (row * width + column) * bytes, from + (row * rows.stride + column * columns.stride) * bytes,
                    bytes);
      }
    }
  }
}

}  // namespace

Array pack_weights(const PackedWeights& weights) {
  const Panels& panels = weights.panels;
  const Expr position = weights.source->args[0];
  const Array& source = weights.source->buffer().as<place::Constant>()->array;
  const int64_t extent = panels.axis->extent->value, stride = stride_of(position, panels.axis)->value;
  const size_t panel_dim = panels.outer.size();
  std::vector<int64_t> shape, strides;
  for (const Expr size : panels.shape()) shape.push_back(size->value);
  for (const Expr axis : panels.outer) strides.push_back(stride_of(position, axis)->value);
  strides.push_back(stride * panels.width);
  for (const Expr axis : panels.steps) strides.push_back(stride_of(position, axis)->value);

  Array packed = Array::allocate(source.dtype(), shape);
  const int64_t bytes = bits_of(source.dtype()) / 8;
  const auto copy = bytes == 1   ? copy_rows<uint8_t>
                    : bytes == 2 ? copy_rows<uint16_t>
                    : bytes == 4 ? copy_rows<uint32_t>
                                 : copy_rows<uint64_t>;
  auto* to = static_cast<std::byte*>(packed.mutable_data());
  const Walk rows{shape[strides.size() - 1], strides.back()};
  std::vector<int64_t> at(strides.size() - 1);
  int64_t from = constant_term(position);
  for (const std::byte* end = to + packed.bytes(); to < end; to += rows.count * panels.width * bytes) {
    const Walk columns{std::min(panels.width, extent - at[panel_dim] * panels.width), stride};
    copy(to, static_cast<const std::byte*>(source.data()) + from * bytes, rows, columns, panels.width);
    for (size_t dim = at.size(); dim-- > 0;) {
      from += strides[dim];
      if (++at[dim] < shape[dim]) break;
      from -= strides[dim] * std::exchange(at[dim], 0);
    }
  }
  return packed;
}

}  // namespace clew::native
