// A user's check, as one of the program's own.
#include "native/lower/operators.h"
#include "native/lower/procedure.h"
#include "native/lower/tensors.h"
#include "native/runtime/runtime.h"
#include "ops/effects.h"

namespace clew::native {
namespace {

static_assert(ops::most_elements_shown == CLEW_ELEMENTS_SHOWN);

/// The letter of a slot in a `clew_failure`.
char letter_for(Lazy x) {
  using enum DType;
  const DType type = x.type();
  const char letter = type == float32   ? 'f'
                      : type == float64 ? 'd'
                      : type == boolean ? 'b'
                      : type == uint64  ? 'u'
                                        : 'i';
  return x.rank() == 0 ? letter : static_cast<char>(letter - 'a' + 'A');
}

Expr detail_of(Expr element) {
  if (element->type == DType::float64) return bit_cast(DType::int64, element);
  return cast(DType::int64, element->type == DType::float32 ? bit_cast(DType::uint32, element) : element);
}

/// Details are only worked out once the check has failed, but an empty tensor may not be read even then.
Exprs details_of(Builder& b, Lazy x, Expr fails) {
  if (x.rank() == 0) return {detail_of(x({}))};
  const Expr size = x.size();
  const auto element = [&](int64_t i) { return detail_of(x(unravel(min(i, size - 1), x.shape()))); };
  Exprs details{size};
  if (size.is(0) || size->bounds.low > 0) {
    for (int64_t i = 0; i < CLEW_ELEMENTS_SHOWN; ++i) details.push_back(size.is(0) ? Expr(0) : element(i));
    return details;
  }
  std::vector<Variable> shown;
  shown.reserve(CLEW_ELEMENTS_SHOWN);
  for (int64_t i = 0; i < CLEW_ELEMENTS_SHOWN; ++i) shown.emplace_back(b, 0);
  when(b, fails & (size > 0), [&] {
    for (int64_t i = 0; i < CLEW_ELEMENTS_SHOWN; ++i) shown[i].set(element(i));
  });
  for (const Variable& variable : shown) details.push_back(variable.get());
  return details;
}

Failure failure_for(const ops::Effect& check, std::span<const Lazy> values) {
  if (check.location.empty() && values.empty()) return {.message = check.pieces[0]};
  Failure failure{check.location.empty() ? "Check" : check.location};
  for (size_t i = 0; i < check.pieces.size(); ++i) {
    for (const char c : check.pieces[i]) failure.message += c == '{' ? "{{}" : std::string(1, c);
    if (i < values.size()) failure.message += {'{', letter_for(values[i]), '}'};
  }
  failure.shows_values = failure.message.find('{') != std::string::npos;
  return failure;
}

/// Unlike `Builder::require`, this never fails while compiling: the call may not get here.
Results check(const Call& c) {
  const Lazy condition = c[0];
  const Lazy all = fold_axes(c.b, Op::min, condition.shape(), std::vector(condition.rank(), true), DType::int32,
                             [&](Indices at) { return cast(DType::int32, condition(at)); });
  const Expr holds = c.b.bind(all(Exprs(all.rank(), 0)) > 0);
  if (holds.is(1)) return Lazies();
  const std::span values = std::span(c.inputs).subspan(1);
  Exprs details;
  for (const Lazy x : values) details = concat(details, details_of(c.b, x, ~holds));
  std::vector<Failure>& failures = c.b.program().failures;
  failures.push_back(failure_for(ops::effect_of(c.node), values));
  c.b.emit(Check{holds, static_cast<int>(failures.size()) - 1, std::move(details)});
  return Lazies();
}

}  // namespace

Operators check_operators() { return {{"clew.quant.Check", check}}; }

}  // namespace clew::native
