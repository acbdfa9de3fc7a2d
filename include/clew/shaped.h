// An input of `process` whose length does not tell its shape.
#pragma once

#include <algorithm>

#include "clew/host_span.h"

namespace clew {

/// As in `detector.process(shaped(pixels, {1, 3, height, width}), boxes)`. It points to the elements.
template <class Range, size_t Rank>
  requires(Rank <= detail::HostSpan::most_axes)
detail::HostSpan shaped(const Range& elements, const int64_t (&shape)[Rank]) {
  detail::HostSpan span(elements);
  span.has_shape = true, span.rank = Rank;
  std::copy_n(shape, Rank, span.sizes.begin());
  return span;
}

}  // namespace clew
