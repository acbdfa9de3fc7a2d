#include "native/passes/dots.h"

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/codes.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"
#include "native/passes/words.h"

namespace clew::native {
namespace {

using enum DType;

/// A dot, and the types that the two factors are recoded to for it.
struct Form {
  Dot kind;
  DType data, weights;

  int count() const { return bits_of(int32) / bits_of(data); }
  Expr ones() const { return constant(int32, count() == 4 ? 0x01010101 : 0x00010001); }
};

/// The zero point that goes with `recoded`.
Expr zero_as(DType type, const Centred& factor) {
  return bits_of(type) == 8 && factor.code->type != type ? factor.zero + (type == uint8 ? 128 : -128) : factor.zero;
}

/// The weights that a read shows, through views and casts; else nothing.
Array literal_behind(const Program& program, Expr e) {
  for (e = program.formula_behind(e); e->op == Op::cast && is_real(e->args[0]->type);)
    e = program.formula_behind(e->args[0]);
  return e->op == Op::read ? e->stage().literal : Array();
}

bool are_small(const Array& bytes) {
  const int lowest = (bytes.dtype() == uint8 ? 128 : 0) - 64;
  return std::ranges::all_of(std::span(static_cast<const uint8_t*>(bytes.data()), bytes.bytes()),
                             [&](uint8_t byte) { return static_cast<uint8_t>(byte - lowest) <= 128; });
}

/// The longest axis of a sum whose steps can be read several at a time. Empty if there is none.
Expr axis_for_words(const Reduction& sum, Expr data, int count) {
  Expr best;
  for (const Expr axis : sum.axes()) {
    if (Words::runs_along(data, axis, count) && (!best || estimate(axis->extent) > estimate(best->extent))) best = axis;
  }
  return best;
}

Exprs with_axis_replaced(const Reduction& sum, Expr axis, Expr word) {
  Exprs axes(sum.axes().size());
  std::ranges::replace_copy(sum.axes(), axes.begin(), axis, word);
  return axes;
}

class Dots {
 public:
  Dots(Program& program, const Machine& machine, Block& block)
      : program_(program), machine_(machine), block_(block), words_(program, block) {}

  void select() {
    for (Statement& statement : std::exchange(block_, {})) {
      const auto* compute = std::get_if<Compute>(&statement);
      if (compute && !compute->stage->is_constant) rewrite(*compute->stage);
      for_each_block(statement, [&](Block& inner) { Dots(program_, machine_, inner).select(); });
      block_.push_back(std::move(statement));
    }
  }

 private:
  void rewrite(Stage& stage) {
    words_.set_reader(stage);
    Rewriter by_dots([&](Expr e, Rewriter& /*self*/) -> Expr {
      if (e->op != Op::reduce) return e->has_reduce ? Expr() : e;
      const Expr faster = step_of(e) != Step::multiply_add ? Expr()
                          : e->type == float32             ? of_reals(Reduction(e))
                                                           : of_integers(Reduction(e));
      return faster ? faster : e;
    });
    for (Piece& piece : stage.pieces) piece.value = by_dots(piece.value);
  }

  Expr of_reals(const Reduction& sum) {
    if (program_.precision != Precision::fast || !machine_.has_bfloat_dot) return {};
    Expr data = sum.term()->args[0], weights = sum.term()->args[1];
    if (data->op != Op::read || weights->op != Op::read) return {};
    if (data->stage().is_constant) std::swap(data, weights);
    const Expr axis = axis_for_words(sum, data, 2);
    if (!axis || axis->extent->bounds.low < cost::kLeastBfloatDepth || !literal_behind(program_, weights)) return {};
    const Expr word = new_axis(ceil_div(axis->extent, 2)), a = words_.in_place(data, axis, word, bfloat16);
    return reduce(Op::add, dot(Dot::bfloats, constant(float32, 0), a, words_.copied(weights, axis, word, bfloat16, 2)),
                  with_axis_replaced(sum, axis, word));
  }

  std::optional<Form> form_for(const Reduction& sum, Expr data, Expr weights) const {
    using enum Machine::Dots;
    if (machine_.dots == none) return std::nullopt;
    if (data->type == int16 || weights->type == int16)
      return machine_.dots == signed_quads ? std::nullopt : std::optional(Form{Dot::shorts, int16, int16});
    if (machine_.dots == signed_quads) return Form{Dot::signed_bytes, int8, int8};
    if (machine_.dots == mixed_quads) return Form{Dot::mixed_bytes, uint8, int8};
    const Array literal = machine_.dots == pairs && sum.reuses_all() ? literal_behind(program_, weights) : Array();
    if (literal && literal.dtype() == weights->type && are_small(literal)) return Form{Dot::small_bytes, uint8, int8};
    // Widening the weights takes a tenth of a tile's time, but a few rows would rather wait for that than for memory.
    double rows = 1;
    for (const Expr axis : sum.expr->axes)
      rows *= weights.uses(axis) ? 1 : static_cast<double>(axis->extent.integer().value_or(1));
    return Form{Dot::shorts, int16, rows >= cost::kLeastRowsToWiden ? int16 : int8};
  }

  Expr of_integers(const Reduction& sum) {
    auto data = as_centred(program_, sum.term()->args[0]), weights = as_centred(program_, sum.term()->args[1]);
    if (!data || !weights || sum.varies(data->zero) || sum.varies(weights->zero)) return {};
    if (data->code->stage().is_constant) std::swap(data, weights);
    const std::optional<Form> form = form_for(sum, data->code, weights->code);
    if (!form) return {};
    const Expr axis = axis_for_words(sum, data->code, form->count());
    if (!axis) return one_at_a_time(sum, *data, *weights);

    const Expr word = new_axis(ceil_div(axis->extent, form->count()));
    const Expr a = words_.in_place(data->code, axis, word, form->data),
               w = words_.copied(weights->code, axis, word, form->weights, form->count());
    const auto total = [&, axes = with_axis_replaced(sum, axis, word)](Expr x, Expr y) {
      return reduce(Op::add, dot(form->kind, constant(int32, 0), x, y), axes);
    };
    // Σ (a - y)(w - z) is Σ a·w - y·(Σ w - n·z) - z·Σ a.
    const Expr y = zero_as(form->data, *data), z = zero_as(form->weights, *weights);
    const Expr terms = cast(int32, product_of(extents_of(sum.axes())));
    Expr result = total(a, w);
    if (!y.is(0)) result = result - scaled(y, words_.tabulated(total(form->ones(), w) - terms * z));
    if (!z.is(0)) result = result - z * words_.tabulated(total(a, form->ones()));
    return result;
  }

  /// For a sum with no run of neighbours, such as a depthwise one. The upper half of each weight's word is 0.
  Expr one_at_a_time(const Reduction& sum, const Centred& data, const Centred& weights) {
    if (weights.code->type == int16 || machine_.dots == Machine::Dots::signed_quads) return {};
    const Expr centred = cast(int32, weights.code) - weights.zero;
    const Expr term = dot(Dot::shorts, constant(int32, 0), cast(int32, data.code), words_.tabulated(centred & 0xffff));
    const Expr products = reduce(Op::add, term, sum.axes());
    return data.zero.is(0) ? products
                           : products - scaled(data.zero, words_.tabulated(reduce(Op::add, centred, sum.axes())));
  }

  /// The product is stored too if it is the same for all rows.
  Expr scaled(Expr zero, Expr sums) { return zero->axes.empty() ? words_.tabulated(zero * sums) : zero * sums; }

  Program& program_;
  const Machine& machine_;
  Block& block_;
  Words words_;
};

}  // namespace

void select_dots(Program& program, const Machine& machine) { Dots(program, machine, program.body).select(); }

}  // namespace clew::native
