#include "native/span_shapes.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "native/library/limits.h"
#include "native/runtime/runtime.h"
#include "types/fail.h"

namespace clew::native {

SpanShapes::SpanShapes(std::span<ir::Value* const> inputs) {
  const std::vector<std::string> names = open_sizes(inputs);
  sizes_.resize(names.size());
  for (const ir::Value* value : inputs) {
    Input& input = inputs_.emplace_back(value->name, value->type);
    for (const Dim& dim : value->type.dims()) {
      const size_t axis = input.shape.size();
      input.shape.push_back(dim.size);
      if (dim.is_fixed()) {
        input.fixed_elements *= dim.size;
      } else {
        input.open.emplace_back(axis, std::ranges::find(names, name_of_size(*value, axis)) - names.begin());
      }
    }
  }
}

void SpanShapes::take_shape(Input& input, const detail::HostSpan& span) {
  const Sizes shape = span.shape();
  const auto allows = [](const Dim& dim, int64_t size) { return !dim.is_fixed() || dim.size == size; };
  if (!std::ranges::equal(input.type.dims(), shape, allows) ||
      std::cmp_not_equal(clew_count_elements(shape.data(), std::ssize(shape)), span.count)) {
    fail("the input '{}' is {}, but was given {} elements as [{}]", input.name, input.type.str(), span.count,
         fmt::join(shape, ","));
  }
  for (const auto& [axis, name] : input.open) sizes_[name] = input.shape[axis] = shape[axis];
}

bool SpanShapes::try_deduce(Input& input, const detail::HostSpan& span) {
  const OpenSize* unknown = nullptr;
  int64_t known = input.fixed_elements;
  for (const OpenSize& size : input.open) {
    if (sizes_[size.name] < 0 && std::exchange(unknown, &size)) return false;
    if (sizes_[size.name] < 0) continue;
    input.shape[size.axis] = sizes_[size.name];
    if (__builtin_mul_overflow(known, sizes_[size.name], &known)) known = -1;
  }
  const auto count = static_cast<int64_t>(span.count), rest = known == 1 ? count : known > 0 ? count / known : 0;
  if (count != (unknown ? known * rest : known)) {
    fail("the input '{}' is {}, so it has {}{} elements, but was given {}", input.name, input.type.str(),
         unknown ? "a multiple of " : "", known, count);
  }
  if (unknown) sizes_[unknown->name] = input.shape[unknown->axis] = rest;
  return true;
}

void SpanShapes::find(std::span<const detail::HostSpan> spans) {
  for (int64_t& size : sizes_) size = -1;
  size_t left = 0;
  for (size_t i = 0; i < spans.size(); ++i) {
    Input& input = inputs_[i];
    if (spans[i].dtype != input.type.dtype())
      fail("the input '{}' is {}, but was given elements of {}", input.name, input.type.str(), name_of(spans[i].dtype));
    input.is_found = spans[i].has_shape;
    input.is_found ? take_shape(input, spans[i]) : void(++left);
  }
  for (size_t before = 0; left > 0 && std::exchange(before, left) != left;) {
    for (size_t i = 0; i < spans.size(); ++i) {
      if (inputs_[i].is_found || !try_deduce(inputs_[i], spans[i])) continue;
      inputs_[i].is_found = true, --left;
    }
  }
  if (left == 0) return;
  const Input& input = *std::ranges::find(inputs_, false, &Input::is_found);
  fail("the input '{}' is {}, so its length does not tell its shape; give it as shaped(span, {{...}})", input.name,
       input.type.str());
}

}  // namespace clew::native
