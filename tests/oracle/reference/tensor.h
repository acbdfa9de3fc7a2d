// Tensors of ranges, and ways to walk them.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <stdexcept>
#include <vector>

#include "clew/array.h"
#include "oracle/reference/range.h"

namespace clew::oracle {

using Ints = std::vector<int64_t>;

/// The inputs' sizes do not suit the model, or the specification gives them no clear meaning.
struct Undefined : std::runtime_error {
  using runtime_error::runtime_error;
};
inline void require(bool holds, const char* otherwise) {
  if (!holds) throw Undefined(otherwise);
}

int64_t size_of(Sizes shape);

struct Tensor {
  Ints shape;
  /// They cover a product both before and after its rounding. A reader that may not fuse with it rounds them.
  std::vector<Range> elements;
  DType type = DType::float32;
  /// Whether it follows from the model's constants alone.
  bool is_constant = false;
  /// Whether the elements are products, have several readers, or stand for quantized weights. Views keep these.
  bool is_product = false, is_shared = false, is_quantized = false;

  Tensor() = default;
  explicit Tensor(Ints shape) : shape(std::move(shape)), elements(size_of(this->shape)) {}
  explicit Tensor(const Array& array);

  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return std::ssize(elements); }
  /// Counts a negative axis from the end.
  int64_t axis(int64_t given) const;
  Ints integers() const;
  /// Run number `index` of `length` elements.
  std::span<const Range> row(int64_t index, int64_t length) const {
    return std::span(elements).subspan(index * length, length);
  }
};

template <class Formula>
Tensor map(Tensor x, const Formula& formula) {
  for (Range& element : x.elements) element = formula(element);
  return x;
}

/// 0 up to `count`.
Ints indices(int64_t count);

Tensor reshape(Tensor x, Ints shape);
Tensor transpose(const Tensor& x, const Ints& order);
/// Place i along each axis reads place `sources[axis][i]` of `x`, or `fill` if that is -1.
Tensor take(const Tensor& x, const std::vector<Ints>& sources, Range fill = {});
Tensor take(const Tensor& x, int64_t axis, const Ints& sources);
Tensor concat(std::span<const Tensor> parts, int64_t axis);

Ints broadcast(Ints a, Ints b);
Tensor expand(const Tensor& x, const Ints& shape);

template <class Formula>
Tensor zip(const Tensor& a, const Tensor& b, const Formula& formula) {
  const Ints shape = broadcast(a.shape, b.shape);
  Tensor result = expand(a, shape);
  const Tensor other = expand(b, shape);
  for (int64_t i = 0; i < result.size(); ++i) result.elements[i] = formula(result.elements[i], other.elements[i]);
  return result;
}

using Fold = std::function<Range(std::span<const Range>)>;
/// Leaves `axes` with a size of 1.
Tensor fold(const Tensor& x, const Ints& axes, const Fold& combine);

}  // namespace clew::oracle
