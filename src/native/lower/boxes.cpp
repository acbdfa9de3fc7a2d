// Non-maximum suppression: the best boxes of each image and class that do not overlap better ones.
#include "native/lower/operators.h"
#include "native/lower/sorting.h"
#include "native/lower/tensors.h"

namespace clew::native {
namespace {

/// The low corner, then the high one.
using Box = std::array<Expr, 4>;

Box box_at(const Call& c, Expr image, Expr position) {
  Box box;
  for (size_t i = 0; i < 2; ++i) {
    const Expr first = c[0]({image, position, i}), second = c[0]({image, position, i + 2}),
               half = second * like(second, 0.5);
    box[i] = c.b.bind(c.flag("center_point_box") ? first - half : min(first, second));
    box[i + 2] = c.b.bind(c.flag("center_point_box") ? first + half : max(first, second));
  }
  return box;
}

/// Intersection over union. It is NaN or 0 for boxes without area.
Expr overlap(const Box& p, const Box& q) {
  const auto area = [](const Box& box) { return max(box[2] - box[0], 0) * max(box[3] - box[1], 0); };
  const Expr common = area({max(p[0], q[0]), max(p[1], q[1]), min(p[2], q[2]), min(p[3], q[3])});
  return common / (area(p) + area(q) - common);
}

class Suppression {
 public:
  /// With `has_threads`, each image and class has working memory of its own.
  Suppression(const Call& c, bool has_threads)
      : c_(c),
        b_(c.b),
        boxes_(c.shaped(0, "the boxes", {kAnySize, kAnySize, 4})),
        scores_(c.shaped(1, "the scores", {boxes_.dim(0), kAnySize, boxes_.dim(1)})),
        rows_{scores_.dim(0), scores_.dim(1)},
        own_(has_threads ? rows_ : Exprs()),
        most_(b_.as_size(c.has(2) ? clamp(c.index(2, "max_output_boxes_per_class"), 0, boxes_.dim(1)) : Expr(0))),
        tolerated_(c.has(3) ? b_.only_element(c[3], "iou_threshold") : constant(boxes_.type(), 0)),
        least_(c.has(4) ? b_.only_element(c[4], "score_threshold") : Expr()),
        kept_(b_, boxes_.type(), concat(own_, Exprs{most_, 4})),
        candidates_(
            b_, boxes_.dim(1),
            [this](Expr i, Expr j) { return by_key(~sort_key(score(i)), i, ~sort_key(score(j)), j); }, own_) {
    b_.require((tolerated_ >= 0) & (tolerated_ <= 1), "iou_threshold must be from 0 to 1");
  }

  Lazy row_by_row() {
    const Table selected(b_, DType::int64, {product_of(rows_) * most_, 3});
    const Variable total(b_, 0);
    for_each_index(b_, rows_, [&](Indices row) {
      const Expr first = total.get();
      total.set(first +
                select_in(row, [&](Expr rank, Expr position) { write(selected, first + rank, row, position); }));
    });
    return selected.first_rows(b_.as_size(min(total.get(), selected.result().dim(0))));
  }

  /// For a GPU. A row's results start where the running sum of the counts says.
  Lazy with_a_thread_for_each_row() {
    const Table positions(b_, DType::int64, concat(rows_, Exprs{most_})), counts(b_, DType::int64, rows_);
    for_each_thread(b_, rows_, "a thread for each image and class", [&](Indices row) {
      counts.set({row[0], row[1]},
                 select_in(row, [&](Expr rank, Expr position) { positions.set({row[0], row[1], rank}, position); }));
    });
    const Lazy flat = reshape(b_, counts.result(), {product_of(rows_)});
    const Lazy ends = c_.as("CumSum", {flat, b_.scalar(0)}, {{"exclusive", 0}, {"reverse", 0}}),
               total = fold_axes(b_, Op::add, flat, {true});
    const Table selected(b_, DType::int64,
                         {b_.as_size(clamp(total(Exprs(total.rank(), 0)), 0, product_of(rows_) * most_)), 3});
    for_each_thread(b_, concat(rows_, Exprs{most_}), "gathers the boxes that are kept", [&](Indices at) {
      const Expr row = at[0] * rows_[1] + at[1], count = b_.bind(flat({row}));
      when(b_, at[2] < count, [&] { write(selected, ends({row}) - count + at[2], at, positions.result()(at)); });
    });
    return selected.result();
  }

 private:
  Expr score(Expr position) const { return scores_({row_[0], row_[1], position}); }

  static void write(const Table& selected, Expr place, Indices row, Expr position) {
    for (size_t i = 0; i < 3; ++i) selected.set({place, i}, i < 2 ? row[i] : position);
  }

  /// Gives the number of boxes that are kept. `note` may get another position for a rank, until one survives.
  Expr select_in(Indices row, const std::function<void(Expr rank, Expr position)>& note) {
    row_.assign(row.begin(), row.end());
    const auto side_of = [&](Expr rank, size_t side) { return concat(row.first(own_.size()), Exprs{rank, side}); };
    candidates_.use_row(row.first(own_.size()));
    candidates_.fill(boxes_.dim(1), [&](Expr position) { return least_ ? score(position) > least_ : boolean(true); });
    const Variable found(b_, 0);
    const auto consider_best = [&] {
      const Expr position = candidates_.pop(), rivals = found.get();
      const Box box = box_at(c_, row[0], position);
      const Variable rival(b_, 0), survives(b_, boolean(true));
      const auto meet_rival = [&] {
        const Expr i = rival.get();
        Box other;
        for (size_t side = 0; side < other.size(); ++side) other[side] = kept_.get(side_of(i, side));
        survives.set(~(overlap(box, other) > tolerated_));
        rival.set(i + 1);
      };
      repeat_while(b_, [&] { return survives.get() & (rival.get() < rivals); }, meet_rival);
      for (size_t side = 0; side < box.size(); ++side) kept_.set(side_of(rivals, side), box[side]);
      note(rivals, position);
      found.set(rivals + cast(DType::int64, survives.get()));
    };
    repeat_while(b_, [&] { return (candidates_.size() > 0) & (found.get() < most_); }, consider_best);
    return found.get();
  }

  const Call& c_;
  Builder& b_;
  Lazy boxes_, scores_;
  /// The images and classes, those that have memory of their own, and the one at hand.
  Exprs rows_, own_, row_;
  Expr most_, tolerated_, least_;
  Table kept_;
  Heap candidates_;
};

Results suppress_non_maxima(const Call& c) {
  Suppression suppression(c, c.b.program().is_for_a_gpu());
  return c.b.program().is_for_a_gpu() ? suppression.with_a_thread_for_each_row() : suppression.row_by_row();
}

}  // namespace

Operators box_operators() { return {{"NonMaxSuppression", suppress_non_maxima}}; }

}  // namespace clew::native
