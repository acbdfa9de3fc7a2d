#include "native/passes/components.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "native/kernel/arithmetic.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"
#include "native/passes/small_axes.h"

namespace clew::native {
namespace {

bool are_constants(Indices list) {
  return std::ranges::all_of(list, [](Expr e) { return e->op == Op::constant; });
}

/// The formula for an element, whose indices are constants wherever the pieces differ. Empty if no piece has it.
Expr formula_at(const Stage& stage, Indices at) {
  for (const Piece& piece : stage.pieces) {
    Exprs within;
    for (size_t i = 0; i < at.size(); ++i) {
      const Expr index = at[i] - piece.offset[i], extent = extents_of({&piece.axes[i], 1})[0];
      if (extent == stage.shape[i] || ((index >= 0) & (index < extent)).is(1)) within.push_back(index);
    }
    if (within.size() == at.size()) return substitution(piece.axes, within)(piece.value);
  }
  return {};
}

/// Writes out the steps of a reduction along some of its axes.
Expr unrolled(Expr reduction, const Exprs& axes) {
  const Exprs extents = extents_of(axes);
  const bool fuses = step_of(reduction) == Step::multiply_add && is_real(reduction->type);
  const Expr term = reduction->args[0];
  Expr total;
  for (int64_t i = 0; i < product_of(extents)->value; ++i) {
    Rewriter step = substitution(axes, unravel(i, extents));
    total = !total  ? step(term)
            : fuses ? fma(step(term->args[0]), step(term->args[1]), total)
                    : apply(reduction->combiner(), total, step(term));
  }
  Exprs rest;
  std::ranges::copy_if(reduction->reduced_axes(), std::back_inserter(rest),
                       [&](Expr axis) { return std::ranges::count(axes, axis) == 0; });
  return reduce(reduction->combiner(), total, rest);
}

class Unroller {
 public:
  Unroller(Program& program, SmallAxes chosen) : program_(program), chosen_(std::move(chosen)) {}

  void rewrite(Block& block) {
    const size_t known = order_.size();
    Block out;
    for (Statement& statement : block) {
      for_each_expr(statement, [&](Expr& e) { e = to_components(e, false); });
      match(
          statement, [&](Compute& s) { rewrite(*s.stage, out); }, [&](Advance& s) { rewrite(s, out); },
          [&](While& s) { rewrite(s, out); },
          [&](auto& /*other*/) {
            if (std::holds_alternative<Stores>(statement)) forget_outputs();
            for_each_block(statement, [&](Block& inner) { rewrite(inner); });
            out.push_back(std::move(statement));
          });
    }
    block = std::move(out);
    for (; order_.size() > known; order_.pop_back()) by_formula_.erase(order_.back());
  }

 private:
  /// A formula, and the axes that it is in terms of.
  using Key = std::pair<uint32_t, const Exprs*>;

  Indices long_shape(const Stage& stage) const { return Indices(stage.shape).first(chosen_.long_ranks.at(&stage)); }
  Indices small_shape(const Stage& stage) const { return Indices(stage.shape).subspan(chosen_.long_ranks.at(&stage)); }

  /// All components of one shape are written in the same axes, so that equal formulas are the same expression.
  const Exprs& axes_of(const Stage& stage) {
    std::vector<uint32_t> key;
    for (const Expr size : long_shape(stage)) key.push_back(size->id);
    const auto [entry, is_new] = axes_.try_emplace(key);
    if (is_new) entry->second = new_axes(long_shape(stage));
    return entry->second;
  }

  /// A reduction that stays may still run along the small axes of what it reads. Its order then changes, so a sum only
  /// gives up a few steps.
  Exprs small_axes_in(Expr reduction) const {
    Exprs axes;
    for (const Expr e : Reduction(reduction).operands) {
      if (e->op != Op::read || !components_.contains(&e->stage())) continue;
      for (const Expr index : e->operands().subspan(chosen_.long_ranks.at(&e->stage()))) {
        if (std::ranges::count(reduction->reduced_axes(), index) > std::ranges::count(axes, index))
          axes.push_back(index);
      }
    }
    const auto steps = product_of(extents_of(axes)).integer();
    const bool is_sum = reduction->combiner() == Op::add && is_real(reduction->type);
    const bool is_fold = reduction->axes.empty() && step_of(reduction) != Step::dot;
    return is_fold && steps && *steps <= (is_sum ? cost::kMostSmallAxis : cost::kMostComponents) ? axes : Exprs();
  }

  Expr element_of(Expr e, Rewriter& self, bool is_component) {
    Stage& stage = e->stage();
    const Exprs at = self(e->operands());
    if (const auto found = components_.find(&stage); found != components_.end() && e->type == stage.type) {
      const Indices small = Indices(at).subspan(chosen_.long_ranks.at(&stage));
      // A position out of range is guarded by a check that fails first.
      const int64_t position = dot(small, dense_strides(small_shape(stage))).integer().value_or(-1);
      if (position >= 0 && position < std::ssize(found->second))
        return substitution(axes_of(stage), Indices(at).first(at.size() - small.size()))(found->second[position]);
    }
    const Expr plain = rebuild(e, at);
    if (!is_component || plain->op != Op::read || program_.buffer_of(stage)) return plain;
    if (stage.is_constant && are_constants(at)) {
      const Expr formula = formula_at(stage, at);
      if (formula && !formula->has_reduce && self(formula)->op == Op::constant) return self(formula);
    }
    const bool is_view = stage.pieces.size() == 1 && stage.pieces[0].value->op == Op::read && plain->divisions == 0;
    return is_view && !components_.contains(&stage) ? self(definition_of(plain)) : plain;
  }

  Expr to_components(Expr root, bool is_component) {
    return Rewriter([&](Expr e, Rewriter& self) -> Expr {
      if (e->op == Op::read) return element_of(e, self, is_component);
      if (e->op != Op::reduce) return e->has_reads || e->has_reduce ? Expr() : e;
      const Exprs axes = is_component ? Exprs(e->args.begin() + 1, e->args.end()) : small_axes_in(e);
      return axes.empty() ? Expr() : self(unrolled(e, axes));
    })(root);
  }

  Stage& add_component(const Stage& whole, Buffer* buffer = nullptr) {
    const Indices shape = long_shape(whole);
    Stage& stage = program_.add_stage({.type = whole.type,
                                       .shape = {shape.begin(), shape.end()},
                                       .is_component = true,
                                       .scope = whole.scope,
                                       .origins = whole.origins});
    if (buffer) program_.storage[&stage] = {buffer, dense_strides(shape)};
    return stage;
  }

  Expr compute(Stage& component, Expr formula, const Exprs& axes, Block& out) {
    const Exprs own = new_axes(component.shape);
    component.pieces = {{Exprs(own.size(), 0), own, substitution(axes, own)(formula)}};
    out.emplace_back(Compute{&component});
    return read(component, axes);
  }

  /// What stands for a component in its readers: a plain read or constant as it is, and else a stage.
  Expr name(Expr formula, const Stage& whole, Block& out) {
    const auto is_plain = [](Expr index) { return index->op == Op::axis || index->op == Op::constant; };
    if (formula->args.empty() || (formula->op == Op::read && std::ranges::all_of(formula->args, is_plain)))
      return formula;
    const Exprs& axes = axes_of(whole);
    const auto [entry, is_new] = by_formula_.try_emplace({formula->id, &axes});
    if (is_new) order_.push_back(entry->first), entry->second = compute(add_component(whole), formula, axes, out);
    return entry->second;
  }

  Exprs formulas_of(const Stage& stage) {
    Exprs formulas;
    for (int64_t i = 0; i < product_of(small_shape(stage))->value; ++i) {
      Exprs at = axes_of(stage);
      std::ranges::copy(unravel(i, small_shape(stage)), std::back_inserter(at));
      formulas.push_back(to_components(formula_at(stage, at), true));
    }
    return formulas;
  }

  void interleave(Stage& stage, const Exprs& components, Block& out) {
    stage.pieces.clear();
    stage.is_component = true;
    for (const Expr component : components) {
      Piece piece{Exprs(long_shape(stage).size(), 0), new_axes(long_shape(stage))};
      piece.value = substitution(axes_of(stage), piece.axes)(component);
      std::ranges::copy(unravel(stage.pieces.size(), small_shape(stage)), std::back_inserter(piece.offset));
      piece.axes.resize(stage.shape.size(), 0);
      stage.pieces.push_back(std::move(piece));
    }
    out.emplace_back(Compute{&stage});
  }

  /// Gives each component of a loop's state a buffer, and the stage that the trips read there.
  void begin_state(const CarriedStages& state, const Exprs& formulas, Block& out) {
    const Exprs& axes = axes_of(*state.first);
    for (const Expr formula : formulas) {
      Buffer& buffer = program_.add_buffer(state.first->type);
      compute(add_component(*state.first, &buffer), formula, axes, out);
      for (const Stage* stage : {state.current, state.last})
        components_[stage].push_back(read(add_component(*stage, &buffer), axes));
    }
    for (const Stage* stage : {state.first, state.current, state.next, state.last}) program_.storage.erase(stage);
  }

  void rewrite(Stage& stage, Block& out) {
    if (!chosen_.long_ranks.contains(&stage)) {
      for (Piece& piece : stage.pieces) piece.value = to_components(piece.value, false);
      out.emplace_back(Compute{&stage});
      return;
    }
    Exprs components = formulas_of(stage);
    for (Expr& component : components) component = name(component, stage, out);
    if (const auto state = chosen_.carried.find(&stage); state != chosen_.carried.end()) {
      if (&stage == state->second.first) return begin_state(state->second, components, out);
      for (Expr& component : components)
        component = compute(add_component(stage, &program_.add_buffer(stage.type)), component, axes_of(stage), out);
    }
    const Buffer* buffer = program_.buffer_of(stage);
    if (!buffer && stage.pieces.size() == 1 && stage.pieces[0].value->op == Op::read) {
      // A view costs nothing to those that need it whole.
      out.emplace_back(Compute{&stage});
    } else {
      interleave(stage, components, out);
    }
    // What has a place may be there because its formula cannot be worked out later, or is scattered into.
    if (buffer && !(buffer->as<place::Output>() && program_.states.empty())) return;
    if (buffer) outputs_.push_back(&stage);
    components_[&stage] = std::move(components);
  }

  void forget_outputs() {
    for (const Stage* stage : std::exchange(outputs_, {})) components_.erase(stage);
  }

  void rewrite(const Advance& s, Block& out) const {
    if (!chosen_.carried.contains(s.current)) return out.push_back(s);
    const Exprs &current = components_.at(s.current), &next = components_.at(s.next);
    for (size_t i = 0; i < current.size(); ++i) out.emplace_back(Advance{&current[i]->stage(), &next[i]->stage()});
  }

  void rewrite(While& loop, Block& out) {
    std::vector<CarriedStages> state;
    for (const Statement& statement : loop.body) {
      const auto* s = std::get_if<Advance>(&statement);
      if (s && chosen_.carried.contains(s->current)) state.push_back(chosen_.carried.at(s->current));
    }
    for_each<Stores>(loop.body, [&](const Stores& /*s*/) { forget_outputs(); });
    rewrite(loop.body);
    Block start;
    for (const CarriedStages& stages : state) interleave(*stages.current, components_.at(stages.current), start);
    loop.body.insert(loop.body.begin(), start.begin(), start.end());
    out.emplace_back(std::move(loop));
    for (const CarriedStages& stages : state) interleave(*stages.last, components_.at(stages.last), out);
  }

  Program& program_;
  SmallAxes chosen_;
  /// In row-major order, and in terms of `axes_of` the stage.
  std::unordered_map<const Stage*, Exprs> components_;
  std::map<std::vector<uint32_t>, Exprs> axes_;
  /// The components of the blocks that are open, and the order in which they were made.
  std::map<Key, Expr> by_formula_;
  std::vector<Key> order_;
  std::vector<const Stage*> outputs_;
};

}  // namespace

void unroll_small_axes(Program& program, const Machine& machine, Picker& picker) {
  SmallAxes chosen = choose_small_axes(program, machine, picker);
  if (!chosen.long_ranks.empty()) Unroller(program, std::move(chosen)).rewrite(program.body);
}

}  // namespace clew::native
