// What may stand between the brackets of `x[...]`. The rules are NumPy's.
#pragma once

#include <span>

#include "clew/element.h"
#include "clew/value.h"

namespace clew {

template <Element T>
class Tensor;

/// A slice's start or stop: an integer, a tensor of one integer, or `none` for the axis's end.
struct Bound {
  Value tensor;
  int64_t number = 0;
  bool is_given = false;

  Bound(None = {}) {}
  template <std::integral I>
  Bound(I number) : number(static_cast<int64_t>(number)), is_given(true) {}
  template <OneOf<int32_t, int64_t> I>
  Bound(const Tensor<I>& tensor) : tensor(tensor), is_given(true) {}
};

/// One entry of an index.
struct Index {
  enum class Kind : uint8_t { position, tensor, mask, slice, new_axis, ellipsis };
  template <Kind>
  struct Tag {};

  Kind kind;
  /// Also holds a position, a tensor of positions or a mask.
  Bound start;
  Bound stop;
  int64_t step = 1;
  Location where;

  template <std::integral I>
  Index(I position, Location where = Location::current()) : kind(Kind::position), start(position), where(where) {}
  template <OneOf<int32_t, int64_t, bool> I>
  Index(const Tensor<I>& tensor, Location where = Location::current())
      : kind(std::is_same_v<I, bool> ? Kind::mask : Kind::tensor), where(where) {
    start.tensor = tensor;
  }
  template <Kind K>
  Index(Tag<K> /*tag*/, Location where = Location::current()) : kind(K), where(where) {}
};

/// NumPy's `:`, `None` and `...`.
inline constexpr Index::Tag<Index::Kind::slice> all;
inline constexpr Index::Tag<Index::Kind::new_axis> new_axis;
inline constexpr Index::Tag<Index::Kind::ellipsis> ellipsis;

/// NumPy's `start:stop:step`.
inline Index slice(Bound start, Bound stop = none, int64_t step = 1, Location where = Location::current()) {
  Index index(all, where);
  index.start = std::move(start);
  index.stop = std::move(stop);
  index.step = step;
  return index;
}

namespace detail {

CLEW_API void read_indexed(const Value& tensor, std::span<const Index> index, Value& result);
CLEW_API void write_indexed(const Value& tensor, std::span<const Index> index, const Value& update, Value& result);
CLEW_API void add_indexed(const Value& tensor, std::span<const Index> index, const Value& terms, Value& result);

}  // namespace detail
}  // namespace clew
