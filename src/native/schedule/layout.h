// Gives each intermediate tensor the memory layout that suits the nest that makes it.
#pragma once

#include "native/schedule/schedule.h"

namespace clew::native {

/// Gives a buffer and strides to those of the nest's stages that have none. One axis may move innermost: that is how
/// convolutions come to keep channels together, with no transposes between layers.
/// Returns the position in `nest.axes` of the axis that is vectorised, or their count if it is none of them.
size_t choose_layout(const Nest& nest, Scheduling& scheduling);

/// The steps of an axis that one trip of a shared loop covers: from `first`, at most `count`.
struct Span {
  Expr first;
  int64_t count;
};

/// Makes a stage that is used up within one trip of the shared loops only as large as that trip needs. There is a
/// span for each of the leading axes of `write`'s nest. `find_room` gives the position at which this trip's elements
/// start; if it gives none, the stage stays whole and this gives false.
using RoomFinder = std::function<Expr(Buffer&, Expr elements)>;
bool try_shrink_to_one_trip(const Nest::Write& write, Indices axes, std::span<const Span> trip, Storage& storage,
                            const RoomFinder& find_room);

/// Gives `buffer` room for each thread's trip of some shared loops. Returns the position at which this thread's starts.
Expr reserve_for_each_thread(Buffer& buffer, Expr size, const Scheduling& scheduling, BlockOf<Group>& out);

}  // namespace clew::native
