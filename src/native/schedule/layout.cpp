#include "native/schedule/layout.h"

#include "native/kernel/index.h"
#include "native/machine/costs.h"
#include "native/schedule/axes.h"
#include "native/schedule/vectors.h"

namespace clew::native {
namespace {

/// A kernel may have several tensors on its stack, which may be as small as an audio thread's.
constexpr int64_t kLocalShare = 8;

class LayoutChoice {
 public:
  LayoutChoice(const Nest& nest, Scheduling& scheduling) : nest_(nest), s_(scheduling) {
    for (const Nest::Write& write : nest.writes) {
      if (s_.storage.contains(write.stage)) continue;
      s_.storage[write.stage].buffer = &s_.program.add_buffer(write.stage->type);
      free_.push_back(&write);
    }
  }

  size_t choose() {
    size_t innermost = nest_.axes.size();
    Vectorisation best = try_innermost(innermost);
    if (nest_.axes.empty()) return 0;
    const bool has_choice = !free_.empty() && (nest_.has_reduce() || has_crossing_read());
    bool is_scattered = best.axis && stride_along(best.axis) != Expr(1);
    for (size_t i = 0; has_choice && i + 1 < nest_.axes.size(); ++i) {
      const Vectorisation other = try_innermost(i);
      const double margin = !nest_.axes[i]->extent.integer() ? cost::kOpenLayoutMargin
                            : is_scattered                   ? 1
                                                             : cost::kLayoutMargin;
      if (!other.axis || other.cost * margin >= best.cost) continue;
      best = other, innermost = i, is_scattered = stride_along(best.axis) != Expr(1);
    }
    lay_out(s_.picker.number<size_t>(innermost, 0, nest_.axes.size()));

    if (!best.axis) return nest_.axes.size();
    auto found = std::ranges::find(nest_.axes, best.axis);
    if (found != nest_.axes.end()) return found - nest_.axes.begin();
    // The axis was merged or split, and stands for the one along which memory runs.
    const Expr position = s_.storage.at(nest_.writes[0].stage).position(nest_.writes[0].indices);
    found = std::ranges::find_if(nest_.axes, [&](Expr axis) { return stride_of(position, axis) == Expr(1); });
    return found == nest_.axes.end() ? 0 : found - nest_.axes.begin();
  }

 private:
  /// Past the last axis stands for row-major order.
  void lay_out(size_t innermost) {
    const auto is_moved = [&](Expr index) {
      return innermost < nest_.axes.size() && index.uses(nest_.axes[innermost]);
    };
    for (const Nest::Write* write : free_) {
      const Exprs& shape = write->stage->shape;
      const size_t dim = std::ranges::find_if(write->indices, is_moved) - write->indices.begin();
      s_.storage[write->stage].strides = dim < shape.size() ? strides_with_innermost(shape, dim) : dense_strides(shape);
    }
  }

  Vectorisation try_innermost(size_t innermost) {
    lay_out(innermost);
    if (nest_.axes.empty()) return {};
    flat_ = flatten(nest_, s_.storage);
    normalise_axes(flat_);
    return choose_vectorisation(flat_, s_.machine);
  }

  /// Of the first store, as last tried.
  Expr stride_along(Expr axis) const { return stride_of(flat_.stores[0].position, axis); }

  /// Whether some operand runs along an outer axis, where the result runs along the last.
  bool has_crossing_read() const {
    return std::ranges::any_of(nest_.reads(), [&](Expr read) {
      const Expr position = dot(read->operands(), s_.storage.at(&read->stage()).strides);
      const auto runs_along = [&](Expr axis) { return stride_of(position, axis) == Expr(1); };
      return read.uses(nest_.axes.back()) && std::any_of(nest_.axes.begin(), nest_.axes.end() - 1, runs_along);
    });
  }

  const Nest& nest_;
  Scheduling& s_;
  std::vector<const Nest::Write*> free_;
  FlatNest flat_;
};

}  // namespace

size_t choose_layout(const Nest& nest, Scheduling& scheduling) { return LayoutChoice(nest, scheduling).choose(); }

bool try_shrink_to_one_trip(const Nest::Write& write, Indices axes, std::span<const Span> trip, Storage& storage,
                            const RoomFinder& find_room) {
  // Only the order of the other axes in memory is kept, which has at most one of them moved innermost.
  const Exprs& shape = write.stage->shape;
  Exprs kept = shape, firsts(shape.size(), 0);
  std::optional<size_t> innermost;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (storage.strides[dim].is(1) && !shape[dim].is(1)) innermost = dim;
    if (const size_t i = std::ranges::find(axes, write.indices[dim]) - axes.begin(); i < trip.size())
      kept[dim] = trip[i].count, firsts[dim] = trip[i].first;
  }
  const Expr start = find_room(*storage.buffer, product_of(kept));
  if (!start) return false;
  storage.strides = innermost ? strides_with_innermost(kept, *innermost) : dense_strides(kept);
  storage.first = start - dot(firsts, storage.strides);
  return true;
}

Expr reserve_for_each_thread(Buffer& buffer, Expr size, const Scheduling& scheduling, BlockOf<Group>& out) {
  const int64_t bytes = bits_of(buffer.type) / 8, line = scheduling.machine.cache_line / bytes;
  if (size.integer() && size->value * bytes <= scheduling.machine.stack_bytes / kLocalShare) {
    buffer.place = place::Local{size->value};
    return 0;
  }
  const Expr padded = ceil_div(size, line) * line;
  out.emplace_back(Reserve{&buffer, {scheduling.program.workers, padded}});
  return scheduling.program.worker * padded;
}

}  // namespace clew::native
