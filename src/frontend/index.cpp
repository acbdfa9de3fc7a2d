// NumPy's indexing, in ONNX operators. Only several tensors of positions in one index need the rank.
#include "clew/index.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "frontend/location.h"
#include "frontend/shorthand.h"
#include "frontend/tracer.h"

namespace clew::detail {
namespace {

using frontend::fail_at;
using frontend::integer;
using frontend::integers;
using frontend::known_rank;
using frontend::Shorthand;
using Kind = Index::Kind;

constexpr int64_t past_the_end = std::numeric_limits<int64_t>::max();
constexpr int64_t before_the_start = std::numeric_limits<int64_t>::min();

size_t required_rank(const Value& tensor, const char* purpose, Location where) {
  const std::optional<size_t> rank = known_rank(tensor);
  if (!rank)
    fail_at(where, "{} needs a known rank, but this is {}: give its Input a shape", purpose, tensor.type().str());
  if (tensor.is_traced() && is_tracing()) ++frontend::current_tracer()->rank_queries;
  return *rank;
}

Value as_tensor(const Bound& bound, const Shorthand& op) {
  return bound.tensor.has_value() ? op.cast(bound.tensor, DType::int64) : integer(bound.number);
}

/// An index checked against a tensor, in which each mask has become one tensor of positions for each of its axes.
class Subscript {
 public:
  Subscript(const Value& tensor, std::span<const Index> index) : op_{index.front().where}, type_(tensor.type()) {
    if (!tensor.has_value()) fail_at(op_.where, "a tensor is indexed before it has a value");
    std::vector<std::pair<size_t, Dim>> mask_sizes;
    for (const Index& entry : index) {
      if (entry.kind == Kind::mask) {
        expand_mask(entry.start.tensor, mask_sizes);
      } else {
        entries_.push_back(entry);
      }
    }
    check(mask_sizes);
  }

  Value read(Value tensor) const {
    tensor = take_slices(std::move(tensor));
    std::vector<int64_t> new_axes;
    std::vector<Pick> picks;
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (entries_[i].kind == Kind::new_axis) new_axes.push_back(axis_of(i, true));
      if (is_pick(entries_[i])) picks.push_back({axis_of(i, true), as_tensor(entries_[i].start, op_)});
    }
    if (!new_axes.empty()) tensor = op_("Unsqueeze", {tensor, integers(new_axes)});
    const auto arrays = std::ranges::count_if(picks, [](const Pick& pick) { return known_rank(pick.positions) != 0; });
    if (arrays == 0 || (arrays == 1 && picks_are_adjacent())) return pick_in_turn(std::move(tensor), picks);
    return pick_together(std::move(tensor), picks);
  }

  Value write(const Value& tensor, const Value& update, bool adds) const {
    std::vector<Attribute> how;
    if (adds) how.push_back({"reduction", "add"});
    const auto is_single = [](const Index& entry) {
      return entry.kind == Kind::position || (entry.kind == Kind::tensor && known_rank(entry.start.tensor) == 0);
    };
    const Value shape = op_("Shape", {tensor});
    if (std::ranges::all_of(entries_, is_single)) {
      std::vector<Value> positions;
      positions.reserve(entries_.size());
      for (const Index& entry : entries_) positions.push_back(as_tensor(entry.start, op_));
      const Value row_shape = op_("Shape", {tensor}, {{"start", std::ssize(entries_)}});
      const Value one = integers({0});
      return op_(
          "ScatterND",
          {tensor, op_("Unsqueeze", {op_.join(positions), one}), op_("Unsqueeze", {broadcast(update, row_shape), one})},
          how);
    }
    // The threads of ONNX Runtime's ScatterND race to add to a row that is named twice.
    if (const int64_t axes = axes_before_rows(tensor); axes > 0 && !adds) return write_rows(tensor, update, axes);
    // Reading from a tensor of row-major positions shows where each element of the update goes.
    const Value flat = integers({-1});
    const Value targets = read(positions_in(shape, op_("Size", {tensor})));
    const Value updates = broadcast(update, op_("Shape", {targets}));
    const Value written =
        op_("ScatterElements",
            {op_("Reshape", {tensor, flat}), op_("Reshape", {targets, flat}), op_("Reshape", {updates, flat})}, how);
    return reshape(written, shape);
  }

 private:
  struct Pick {
    int64_t axis;
    Value positions;
  };

  static bool is_pick(const Index& entry) { return entry.kind == Kind::position || entry.kind == Kind::tensor; }

  static bool is_whole(const Index& entry) {
    return entry.kind == Kind::slice && !entry.start.is_given && !entry.stop.is_given && entry.step == 1;
  }

  Value positions_in(const Value& shape, const Value& count) const {
    return reshape(op_("Range", {integer(0), count, integer(1)}), shape);
  }

  /// Those that matter: the rest leave their axes as they are.
  std::span<const Index> leading_entries() const {
    std::span<const Index> entries = entries_;
    while (!entries.empty() && (is_whole(entries.back()) || entries.back().kind == Kind::ellipsis))
      entries = entries.first(entries.size() - 1);
    return entries;
  }

  /// How many of the first axes the index picks among, if it takes all of some after them. Otherwise 0.
  int64_t axes_before_rows(const Value& tensor) const {
    const std::span<const Index> entries = leading_entries();
    const auto axes = std::ssize(entries) - std::ranges::count(entries, Kind::new_axis, &Index::kind);
    const bool has_rows = std::cmp_less(axes, known_rank(tensor).value_or(0));
    return has_rows && std::ranges::count(entries, Kind::ellipsis, &Index::kind) == 0 ? axes : 0;
  }

  /// As for single elements, with a position for each row.
  Value write_rows(const Value& tensor, const Value& update, int64_t axes) const {
    const Value outer = op_("Shape", {tensor}, {{"end", axes}}), row = op_("Shape", {tensor}, {{"start", axes}});
    const Value count = op_("ReduceProd", {outer}, {{"keepdims", int64_t{0}}}), positions = positions_in(outer, count);
    const Value targets = Subscript(positions, leading_entries()).read(positions);
    const Value written =
        op_("ScatterND", {reshape(tensor, op_.join({count, row})), op_("Unsqueeze", {targets, integers({-1})}),
                          broadcast(update, op_.join({op_("Shape", {targets}), row}))});
    return reshape(written, op_("Shape", {tensor}));
  }

  Value reshape(const Value& tensor, const Value& shape) const {
    return op_("Reshape", {tensor, shape}, {{"allowzero", int64_t{1}}});
  }

  /// Expand alone would also let the update be the larger side.
  Value broadcast(const Value& update, const Value& shape) const {
    return reshape(op_("Expand", {update, shape}), shape);
  }

  void expand_mask(const Value& mask, std::vector<std::pair<size_t, Dim>>& sizes) {
    const size_t rank = required_rank(mask, "a mask", op_.where);
    if (rank == 0) fail_at(op_.where, "a mask needs at least one axis; for a single condition, use If or where");
    const Value positions = op_("NonZero", {mask});
    for (size_t axis = 0; axis < rank; ++axis) {
      sizes.emplace_back(entries_.size(), mask.type().dims()[axis]);
      entries_.emplace_back(Tensor<int64_t>(op_("Gather", {positions, integer(static_cast<int64_t>(axis))})));
    }
  }

  void check(const std::vector<std::pair<size_t, Dim>>& mask_sizes) const {
    const auto count = [&](Kind kind) { return std::ranges::count(entries_, kind, &Index::kind); };
    if (count(Kind::ellipsis) > 1) fail_at(op_.where, "an index may have only one ellipsis");
    for (const Index& entry : entries_) {
      if (entry.step == 0) fail_at(op_.where, "a slice's step cannot be 0");
    }
    if (!type_.has_rank()) return;
    const auto axes = std::ssize(entries_) - count(Kind::ellipsis) - count(Kind::new_axis);
    if (axes > std::ssize(type_.dims()))
      fail_at(op_.where, "the index is for {} axes, but the tensor is {}", axes, type_.str());
    const auto size_at = [&](size_t i) {
      return type_.dims()[frontend::checked_axis(axis_of(i, false), type_, op_.where)];
    };
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (entries_[i].kind != Kind::position || !size_at(i).is_fixed()) continue;
      const int64_t position = entries_[i].start.number, size = size_at(i).size;
      if (position < -size || position >= size) {
        fail_at(op_.where, "position {} is outside axis {} of {}", position, axis_of(i, false), type_.str());
      }
    }
    for (const auto& [i, size] : mask_sizes) {
      if (size.is_fixed() && size_at(i).is_fixed() && size != size_at(i)) {
        fail_at(op_.where, "a mask of size {} does not match axis {} of {}", size.size, axis_of(i, false), type_.str());
      }
    }
  }

  /// Counted from the end for an entry after the ellipsis, so that the rank does not matter.
  int64_t axis_of(size_t entry, bool with_new_axes) const {
    const auto is_axis = [&](const Index& other) { return with_new_axes || other.kind != Kind::new_axis; };
    const auto here = entries_.begin() + static_cast<std::ptrdiff_t>(entry);
    if (std::ranges::find(entries_.begin(), here, Kind::ellipsis, &Index::kind) == here) {
      return std::count_if(entries_.begin(), here, is_axis);
    }
    return -std::count_if(here, entries_.end(), is_axis);
  }

  Value take_slices(Value tensor) const {
    std::vector<Value> starts, stops;
    std::vector<int64_t> axes, steps;
    for (size_t i = 0; i < entries_.size(); ++i) {
      const Index& entry = entries_[i];
      if (entry.kind != Kind::slice || is_whole(entry)) continue;
      axes.push_back(axis_of(i, false));
      // Going backward from before the start, ONNX gives the first element and NumPy none. So mirror the axis.
      const bool is_mirrored = entry.step < 0 && (entry.start.tensor.has_value() || entry.start.number < -1);
      if (is_mirrored) {
        tensor = op_("Slice",
                     {tensor, integers({-1}), integers({before_the_start}), integers({axes.back()}), integers({-1})});
      }
      steps.push_back(is_mirrored ? -std::max(entry.step, -past_the_end) : entry.step);
      const auto place = [&](const Bound& bound, int64_t otherwise) {
        if (!bound.is_given) return integer(otherwise);
        if (!bound.tensor.has_value()) return integer(is_mirrored ? -1 - bound.number : bound.number);
        return is_mirrored ? op_("Sub", {integer(-1), as_tensor(bound, op_)}) : as_tensor(bound, op_);
      };
      starts.push_back(place(entry.start, steps.back() > 0 ? 0 : -1));
      stops.push_back(place(entry.stop, steps.back() > 0 ? past_the_end : before_the_start));
    }
    if (axes.empty()) return tensor;
    return op_("Slice", {tensor, op_.join(starts), op_.join(stops), integers(axes), integers(steps)});
  }

  bool picks_are_adjacent() const {
    const auto first = std::ranges::find_if(entries_, is_pick);
    return std::none_of(std::find_if_not(first, entries_.end(), is_pick), entries_.end(), is_pick);
  }

  /// From the middle outward, so that no Gather moves the axis of a later one.
  Value pick_in_turn(Value tensor, std::vector<Pick> picks) const {
    std::ranges::stable_sort(picks, std::greater(), [](const Pick& pick) { return std::abs(pick.axis); });
    for (const Pick& pick : picks) tensor = op_("Gather", {tensor, pick.positions}, {{"axis", pick.axis}});
    return tensor;
  }

  /// The positions broadcast against each other. Their axes take the picks' place if those are adjacent, or else lead.
  Value pick_together(Value tensor, const std::vector<Pick>& picks) const {
    const auto rank = static_cast<int64_t>(required_rank(tensor, "indexing by several tensors", op_.where));
    std::vector<int64_t> order;
    Value sum;
    int64_t picked_rank = 0;
    for (const Pick& pick : picks) {
      order.push_back(pick.axis < 0 ? pick.axis + rank : pick.axis);
      sum = sum.has_value() ? op_("Add", {sum, pick.positions}) : pick.positions;
      picked_rank =
          std::max<int64_t>(picked_rank, required_rank(pick.positions, "indexing by several tensors", op_.where));
    }
    const int64_t leading = picks_are_adjacent() ? order.front() : 0;
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (std::ranges::count(order, axis) == 0) order.push_back(axis);
    }
    const Value shape = op_("Shape", {sum});
    std::vector<Value> columns;
    columns.reserve(picks.size());
    for (const Pick& pick : picks)
      columns.push_back(op_("Unsqueeze", {op_("Expand", {pick.positions, shape}), integers({-1})}));
    tensor = op_("GatherND", {transposed(tensor, order), op_("Concat", columns, {{"axis", int64_t{-1}}})});

    order.resize(static_cast<size_t>(picked_rank + rank) - picks.size());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + picked_rank, order.begin() + picked_rank + leading);
    return transposed(tensor, order);
  }

  Value transposed(const Value& tensor, const std::vector<int64_t>& order) const {
    return std::ranges::is_sorted(order) ? tensor : op_("Transpose", {tensor}, {{"perm", order}});
  }

  Shorthand op_;
  Type type_;
  std::vector<Index> entries_;
};

Value written(const Value& tensor, std::span<const Index> index, const Value& update, bool adds) {
  const Index everything = ellipsis;
  return Subscript(tensor, index.empty() ? std::span(&everything, 1) : index).write(tensor, update, adds);
}

}  // namespace

void read_indexed(const Value& tensor, std::span<const Index> index, Value& result) {
  result = index.empty() ? tensor : Subscript(tensor, index).read(tensor);
}

void write_indexed(const Value& tensor, std::span<const Index> index, const Value& update, Value& result) {
  result = written(tensor, index, update, false);
}

void add_indexed(const Value& tensor, std::span<const Index> index, const Value& terms, Value& result) {
  result = written(tensor, index, terms, true);
}

}  // namespace clew::detail
