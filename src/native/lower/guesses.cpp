#include "native/lower/guesses.h"

#include <algorithm>
#include <unordered_set>

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

/// How many elements of stages one guess may be traced through.
constexpr int kMaxTraced = 64;

/// Whether scalar code gets the same result as a kernel, in no more than two nested loops: a mask's rows and columns.
bool is_plain_fold(Expr fold) {
  const auto is_innermost = [](Expr inner) { return !inner->args[0]->has_reduce; };
  return !is_real(fold->type) && fold->reduced_axes().size() == 1 &&
         std::ranges::all_of(collect(fold->args[0], Op::reduce), is_innermost);
}

Expr is_in_range(Indices indices, const Exprs& shape) {
  Expr all = boolean(true);
  for (size_t i = 0; i < shape.size(); ++i) all = all & (indices[i] >= 0) & (indices[i] < shape[i]);
  return all;
}

}  // namespace

void Givens::add_input(const Buffer& buffer, const Exprs& shape, const Array& sample) {
  inputs_.emplace(&buffer, sample);
  for (size_t i = 0; i < shape.size(); ++i) symbols_[shape[i]].sample = sample ? Expr(sample.shape()[i]) : Expr();
}

void Givens::define(Expr symbol, Expr value) {
  const bool is_given = !value->has_reduce && contains(value);
  symbols_[symbol] = {value, is_given ? sample_of(value) : Expr(), is_given};
}

bool Givens::contains(Expr value) const {
  bool is_given = value->axes.empty();
  visit({&value, 1}, [&](Expr e) {
    if (e->op == Op::symbol) is_given &= symbols_.contains(e) && symbols_.at(e).is_given;
    if (e->op == Op::reduce) is_given &= is_plain_fold(e) && contains(e->reduced_axes()[0]->extent);
    if (e->op == Op::read) is_given &= inputs_.contains(program_.buffer_of(e->stage()));
    return is_given &= e->op != Op::load;
  });
  return is_given;
}

Expr Givens::traced_to_inputs(Expr value) const {
  int budget = kMaxTraced;
  return Rewriter([&](Expr e, Rewriter& self) -> Expr {
    if (is_real(e->type)) return e;
    if (e->op == Op::read && program_.can_inline(e->stage())) return --budget < 0 ? e : self(definition_of(e));
    const auto found = symbols_.find(e);
    if (found == symbols_.end() || found->second.is_given) return {};
    return --budget < 0 ? e : self(found->second.definition);
  })(value);
}

Expr Givens::sample_of(Expr value) const {
  if (!contains(value)) return {};
  bool is_shown = true;
  const auto not_shown = [&](Expr e) { return is_shown = false, e; };
  const Expr result = Rewriter([&](Expr e, Rewriter& self) -> Expr {
    if (e->op == Op::symbol) return symbols_.at(e).sample ? symbols_.at(e).sample : not_shown(e);
    if (e->op == Op::reduce) {
      if (const auto found = folds_.find(e); found != folds_.end()) return found->second;
      const Expr axis = e->reduced_axes()[0], count = self(axis->extent);
      Expr folded = identity_of(e->combiner(), e->type);
      for (int64_t i = 0; i < count.integer().value_or(0) && folded.integer(); ++i)
        folded = apply(e->combiner(), folded, self(substitute(e->args[0], axis, i)));
      return count.integer() && folded.integer() ? folds_[e] = folded : not_shown(e);
    }
    if (e->op != Op::read) return {};
    const Array& array = inputs_.at(program_.buffer_of(e->stage()));
    const Exprs at = self(e->operands()), shape = self(e->stage().shape);
    if (!array || !is_in_range(at, shape).is(1) || !is_shown) return not_shown(e);
    const int64_t offset = dot(at, dense_strides(shape))->value * (bits_of(e->type) / 8);
    return from_bits(e->type, static_cast<const std::byte*>(array.data()) + offset);
  })(value);
  return is_shown && result->op == Op::constant ? result : Expr();
}

/// Scalar code that runs before any other check has. So symbols are worked out afresh with no bounds, and each read is
/// guarded.
class Givens::Prologue {
 public:
  Prologue(const Givens& givens, Block& block) : givens_(givens), block_(block) {}

  void add(const Check& guess) {
    failure_ = guess.failure;
    check(evaluate_(guess.condition));
  }

 private:
  void check(Expr condition) {
    if (checked_.insert(condition).second) block_.emplace_back(Check{condition, failure_, {}});
  }

  Expr rule(Expr e) {
    if (e->op == Op::reduce) return loop(e);
    if (e->op == Op::read) check(is_in_range(evaluate_(e->operands()), e->stage().shape));
    const auto found = givens_.symbols_.find(e);
    if (found == givens_.symbols_.end() || !found->second.definition) return {};
    const Assign copy{new_symbol(e->type), evaluate_(found->second.definition)};
    block_.emplace_back(copy);
    return copy.symbol;
  }

  Expr loop(Expr fold) {
    const Expr axis = fold->reduced_axes()[0], counter = new_size(), result = new_symbol(fold->type);
    While trips{counter < evaluate_(axis->extent)};
    Prologue trip(givens_, trips.body);
    trip.failure_ = failure_;
    const Expr term = trip.evaluate_(substitute(fold->args[0], axis, counter));
    trips.body.emplace_back(Assign{result, apply(fold->combiner(), result, term), true});
    trips.body.emplace_back(Assign{counter, counter + 1, true});
    block_.emplace_back(Assign{result, identity_of(fold->combiner(), fold->type), true});
    block_.emplace_back(Assign{counter, 0, true});
    block_.emplace_back(std::move(trips));
    return result;
  }

  const Givens& givens_;
  Block& block_;
  int failure_ = 0;
  std::unordered_set<Expr> checked_{boolean(true)};
  Rewriter evaluate_{[this](Expr e, Rewriter& /*self*/) { return rule(e); }};
};

void Givens::check_guesses() const {
  Block start;
  Prologue prologue(*this, start);
  for (const Check& guess : guesses_) prologue.add(guess);
  program_.body.insert(program_.body.begin(), start.begin(), start.end());
}

}  // namespace clew::native
