#include "native/passes/shifts.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"

namespace clew::native {
namespace {

/// Those that a reduction reads, or that are read at other than a loop's own counter. They are better stored.
std::unordered_set<const Stage*> read_unevenly(const std::vector<Stage*>& stages) {
  std::unordered_set<const Stage*> uneven;
  for (const Stage* stage : stages) {
    for (const Piece& piece : stage->pieces) {
      for (const Expr read : collect(piece.value, Op::read)) {
        const bool is_even = !read->args.empty() && !piece.axes.empty() && read->args.back() == piece.axes.back();
        if (piece.value->has_reduce || !is_even) uneven.insert(&read->stage());
      }
    }
  }
  return uneven;
}

/// Whether it is two copies, side by side along the last axis.
bool is_joined_row(const Stage& stage) {
  return stage.pieces.size() == 2 && std::ranges::all_of(stage.pieces, [&](const Piece& piece) {
           return (piece.value->op == Op::read || piece.value->op == Op::constant) && piece.offset.back().integer() &&
                  extents_of(piece.axes).back().integer() &&
                  std::ranges::equal(extents_of(piece.axes) | std::views::take(piece.axes.size() - 1),
                                     stage.shape | std::views::take(piece.axes.size() - 1));
         });
}

}  // namespace

void view_shifted_rows(Program& program, Picker& picker) {
  const std::vector<Stage*> stages = program.needed_stages();
  if (std::ranges::none_of(stages, [](const Stage* stage) { return is_joined_row(*stage); })) return;
  const std::unordered_set<const Stage*> uneven = read_unevenly(stages);
  for (Stage* stage : stages) {
    if (!is_joined_row(*stage) || stage->is_constant || !is_real(stage->type) || program.buffer_of(*stage)) continue;
    std::vector<Piece> pieces = stage->pieces;
    const auto length = [](const Piece& piece) { return extents_of(piece.axes).back()->value; };
    std::ranges::sort(pieces, {}, length);
    const bool pays = length(pieces[0]) <= cost::kMostShift && length(pieces[1]) >= cost::kLeastShiftedRow;
    if (uneven.contains(stage) || !picker.decide(pays)) continue;

    const Exprs axes = new_axes(stage->shape);
    const auto nearest = [&](const Piece& piece) {
      return clamp(axes.back(), piece.offset.back(), piece.offset.back() + length(piece) - 1);
    };
    const auto element = [&](const Piece& piece) {
      Exprs at = axes;
      at.back() = nearest(piece) - piece.offset.back();
      return substitution(piece.axes, at)(piece.value);
    };
    // Away from the border, the loops drop the clamp and with it the choice.
    const Expr value = select(equal(nearest(pieces[1]), axes.back()), element(pieces[1]), element(pieces[0]));
    stage->pieces = {{Exprs(axes.size(), 0), axes, value}};
    stage->stays_inline = true;
  }
}

}  // namespace clew::native
