#include "native/schedule/layout.h"

#include <algorithm>

#include "native/kernel/index.h"
#include "native/schedule/axes.h"
#include "native/schedule/plan.h"

namespace clew::native {
namespace {

void lay_out(const Nest::Write& write, Expr innermost_axis) {
  Stage& stage = *write.stage;
  const auto moved =
      std::ranges::find_if(write.indices, [&](Expr i) { return innermost_axis && i.uses(innermost_axis); });
  if (moved == write.indices.end()) {
    stage.strides = dense_strides(stage.shape);
    return;
  }
  const auto dim = moved - write.indices.begin();
  Exprs shape = stage.shape;
  std::rotate(shape.begin() + dim, shape.begin() + dim + 1, shape.end());
  stage.strides = dense_strides(shape);
  std::rotate(stage.strides.begin() + dim, stage.strides.end() - 1, stage.strides.end());
}

Vectorisation evaluate(const Nest& nest, const Target& target) {
  FlatNest flat = flatten(nest);
  normalise_axes(flat);
  return choose_vectorisation(flat, target);
}

}  // namespace

size_t choose_layout(const Nest& nest, Program& program) {
  std::vector<Nest::Write> free;
  for (const Nest::Write& write : nest.writes) {
    if (write.stage->buffer) continue;
    write.stage->buffer = &program.add_buffer(write.stage->type);
    free.push_back(write);
  }
  const auto lay_out_all = [&](Expr axis) {
    for (const Nest::Write& write : free) lay_out(write, axis);
  };
  lay_out_all({});
  if (nest.axes.empty()) return 0;

  Vectorisation best = evaluate(nest, program.target);
  Expr best_axis;
  const auto runs_another_way = [&](Expr read) {
    const Expr position = dot(read->operands(), read->stage().strides);
    return std::ranges::any_of(Indices(nest.axes).first(nest.axes.size() - 1),
                               [&](Expr axis) { return stride_of(position, axis) == Expr(1); }) &&
           read.uses(nest.axes.back());
  };
  const bool has_choice = nest.has_reduce() || std::ranges::any_of(nest.reads(), runs_another_way);
  for (size_t i = 0; has_choice && !free.empty() && i + 1 < nest.axes.size(); ++i) {
    lay_out_all(nest.axes[i]);
    const Vectorisation candidate = evaluate(nest, program.target);
    // Rows of a batch may well be few, whatever the estimate says.
    const double handicap = !nest.axes[i]->extent.integer() ? 2 : best.is_scattered ? 1 : 1.02;
    if (candidate.axis && candidate.cost * handicap < best.cost) best = candidate, best_axis = nest.axes[i];
  }
  lay_out_all(best_axis);
  if (!best.axis) return nest.axes.size();
  if (const auto same = std::ranges::find(nest.axes, best.axis); same != nest.axes.end())
    return same - nest.axes.begin();
  // The axis was merged or split, and stands for the one along which memory runs.
  const Expr position = flatten(nest).stores[0].position;
  const auto unit = std::ranges::find_if(nest.axes, [&](Expr axis) { return stride_of(position, axis) == Expr(1); });
  return unit == nest.axes.end() ? 0 : unit - nest.axes.begin();
}

}  // namespace clew::native
