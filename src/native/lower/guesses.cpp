#include "native/lower/guesses.h"

#include <unordered_set>

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

Expr is_in_range(Indices indices, const Exprs& shape) {
  Expr all = boolean(true);
  for (size_t i = 0; i < shape.size(); ++i) all = all & (indices[i] >= 0) & (indices[i] < shape[i]);
  return all;
}

void take_guesses(const Program& program, Block& block, std::vector<Check>& guesses) {
  for (Statement& statement : std::exchange(block, {})) {
    for_each_block(statement, [&](Block& inner) { take_guesses(program, inner, guesses); });
    const auto* check = std::get_if<Check>(&statement);
    if (check && program.failures[check->failure].is_miss) {
      guesses.push_back(*check);
    } else {
      block.push_back(std::move(statement));
    }
  }
}

}  // namespace

void Givens::add_input(const Buffer& buffer, const Exprs& shape, const Array& sample) {
  inputs_.emplace(&buffer, sample);
  for (size_t i = 0; i < shape.size(); ++i) symbols_[shape[i]].sample = sample ? Expr(sample.shape()[i]) : Expr();
}

void Givens::define(Expr symbol, Expr value) {
  if (contains(value)) symbols_[symbol] = {value, sample_of(value)};
}

bool Givens::contains(Expr value) const {
  bool is_given = value->axes.empty() && !value->has_reduce;
  visit({&value, 1}, [&](Expr e) {
    if (e->op == Op::symbol) is_given &= symbols_.contains(e);
    if (e->op == Op::read) is_given &= inputs_.contains(program_.buffer_of(e->stage()));
    return is_given &= e->op != Op::load;
  });
  return is_given;
}

Expr Givens::sample_of(Expr value) const {
  if (!contains(value)) return {};
  bool is_shown = true;
  const auto not_shown = [&](Expr e) { return is_shown = false, e; };
  const Expr result = Rewriter([&](Expr e, Rewriter& self) -> Expr {
    if (e->op == Op::symbol) return symbols_.at(e).sample ? symbols_.at(e).sample : not_shown(e);
    if (e->op != Op::read) return {};
    const Array& array = inputs_.at(program_.buffer_of(e->stage()));
    const Exprs at = self(e->operands()), shape = self(e->stage().shape);
    if (!array || !is_in_range(at, shape).is(1) || !is_shown) return not_shown(e);
    const int64_t offset = dot(at, dense_strides(shape))->value * (bits_of(e->type) / 8);
    return from_bits(e->type, static_cast<const std::byte*>(array.data()) + offset);
  })(value);
  return is_shown && result->op == Op::constant ? result : Expr();
}

void Givens::hoist_guesses() const {
  std::vector<Check> guesses;
  take_guesses(program_, program_.body, guesses);
  Block start;
  std::unordered_set<Expr> checked{boolean(true)};
  int failure = 0;
  const auto check = [&](Expr condition) {
    if (checked.insert(condition).second) start.emplace_back(Check{condition, failure, {}});
  };
  // No other check has run yet. So symbols are worked out afresh with no bounds, and each read is guarded.
  Rewriter at_start([&](Expr e, Rewriter& self) -> Expr {
    if (e->op == Op::read) check(is_in_range(self(e->operands()), e->stage().shape));
    if (e->op != Op::symbol || !symbols_.at(e).definition) return {};
    const Assign copy{new_symbol(e->type), self(symbols_.at(e).definition)};
    start.emplace_back(copy);
    return copy.symbol;
  });
  for (const Check& guess : guesses) {
    failure = guess.failure;
    check(at_start(guess.condition));
  }
  program_.body.insert(program_.body.begin(), start.begin(), start.end());
}

}  // namespace clew::native
