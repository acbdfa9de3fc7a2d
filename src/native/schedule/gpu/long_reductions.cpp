#include "native/schedule/gpu/long_reductions.h"

#include <unordered_set>

#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/gpu.h"
#include "native/schedule/gpu/teams.h"

namespace clew::native {
namespace {

int64_t parts_for(const Nest& nest, const Reduction& reduction) {
  const int64_t results = std::max<int64_t>(product_of(extents_of(nest.axes))->bounds.high, 1);
  if (results > cost::gpu::kMostResultsToSplit) return 1;
  const int64_t steps = product_of(extents_of(reduction.axes()))->bounds.high;
  return std::min({cost::gpu::kPartialResults / results, cost::gpu::kMostParts, steps / cost::gpu::kLeastStepsInPart});
}

/// Adds the nest of the parts to `out`, and gives what joins them.
Expr split(const Nest& nest, const Reduction& reduction, int64_t parts, Program& program, BlockOf<Nest>& out) {
  const Expr part = new_axis(parts), length = ceil_div(product_of(extents_of(reduction.axes())), parts);
  const Expr step = new_axis(length);
  Exprs axes{part};
  std::ranges::copy(new_axes(extents_of(nest.axes)), std::back_inserter(axes));
  const Expr term =
      substitution(nest.axes, Indices(axes).subspan(1))(term_at(reduction.expr, part * length + step, length * parts));
  const Expr value = reduce(reduction.expr->combiner(), term, {&step, 1});
  Stage& stage = program.add_stage({.type = value->type,
                                    .shape = extents_of(axes),
                                    .pieces = {{Exprs(axes.size(), 0), axes, value}},
                                    .origins = nest.origins});
  out.emplace_back(Nest{axes, {{&stage, axes, value}}, nest.origins});
  Exprs at{new_axis(parts)};
  at.insert(at.end(), nest.axes.begin(), nest.axes.end());
  // Each part may have used up the additions that a sum of floats is allowed.
  const bool widens = value->type == DType::float32 && reduction.expr->combiner() == Op::add;
  const Expr partial = cast(widens ? DType::float64 : value->type, read(stage, at));
  return cast(value->type, reduce(reduction.expr->combiner(), partial, {at.data(), 1}));
}

class Splitter {
 public:
  Splitter(Program& program, Picker& picker) : program_(program), picker_(picker) {}

  void run(BlockOf<Nest>& block) {
    for (StatementOf<Nest>& statement : std::exchange(block, {})) {
      auto* loop = std::get_if<WhileOf<Nest>>(&statement);
      if (loop)
        for_each<Assign>(loop->body, [&](const Assign& s) { growing_.insert(s.is_update ? s.symbol : Expr()); });
      if (!loop || !loop->tasks) for_each_block(statement, [&](BlockOf<Nest>& inner) { run(inner); });
      if (auto* nest = std::get_if<Nest>(&statement); nest && nest->has_reduce()) split_all(*nest, block);
      block.push_back(std::move(statement));
    }
  }

 private:
  void split_all(Nest& nest, BlockOf<Nest>& out) {
    Rewriter in_parts([&](Expr e, Rewriter& /*self*/) -> Expr {
      if (e->op != Op::reduce) return e->has_reduce ? Expr() : e;
      const Reduction reduction(e);
      const bool grows = std::ranges::any_of(collect(extents_of(reduction.axes()), Op::symbol),
                                             [&](Expr size) { return growing_.contains(size); });
      const auto parts = picker_.number<int64_t>(grows ? 1 : parts_for(nest, reduction), 0, 3);
      return parts < 2 || keeps_its_order(e) ? e : split(nest, reduction, parts, program_, out);
    });
    for (Nest::Write& write : nest.writes) write.value = in_parts(write.value);
  }

  Program& program_;
  Picker& picker_;
  /// Sizes that a loop adds to, as the length of a cache, stay too short for a second launch to pay.
  std::unordered_set<Expr> growing_;
};

}  // namespace

void split_long_reductions(BlockOf<Nest>& body, Program& program, Picker& picker) {
  Splitter(program, picker).run(body);
}

}  // namespace clew::native
