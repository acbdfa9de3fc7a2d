#include "native/kernel/codes.h"

namespace clew::native {

std::optional<Centred> as_centred(const Program& program, Expr e) {
  using enum DType;
  if (e->type != int32) return std::nullopt;
  e = program.formula_behind(e);
  const Expr widened = e->op == Op::sub ? e->args[0] : e;
  if (widened->op != Op::cast || widened->args[0]->op != Op::read) return std::nullopt;
  const Expr code = widened->args[0];
  if (code->type != uint8 && code->type != int8 && code->type != int16) return std::nullopt;
  const Expr zero = e->op == Op::sub ? program.formula_behind(e->args[1]) : constant(int32, 0);
  const bool fits = zero.integer() ? constant(code->type, zero->value).is(zero->value)
                                   : zero->op == Op::cast && zero->args[0]->type == code->type;
  return fits ? std::optional(Centred{code, zero}) : std::nullopt;
}

}  // namespace clew::native
