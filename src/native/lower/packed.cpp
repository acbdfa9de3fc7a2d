// The operators of quantized tensors. A whole codec is one formula, so it fuses as any elementwise operator does.
#include <algorithm>

#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "quant/codec.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using quant::Primitive;

class ExprMachine final : public quant::Machine {
 public:
  Register hold(Expr value) {
    values_.push_back(value);
    return {values_.size() - 1, value->type};
  }
  Expr operator[](Register held) const { return values_[held.number]; }

  Register integer(DType type, int64_t value) override { return hold(constant(type, value)); }
  Register real(DType type, double value) override { return hold(real_constant(type, value)); }
  Register apply(Primitive primitive, DType result, std::span<const Register> operands) override {
    Exprs x;
    for (const Register operand : operands) x.push_back((*this)[operand]);
    return hold(formula(primitive, result, x));
  }

 private:
  static Expr formula(Primitive primitive, DType type, const Exprs& x) {
    switch (primitive) {
      case Primitive::add: return x[0] + x[1];
      case Primitive::subtract: return x[0] - x[1];
      case Primitive::multiply: return x[0] * x[1];
      // No NaN gets here, so a comparison is enough.
      case Primitive::min: return is_real(type) ? select(x[0] < x[1], x[0], x[1]) : min(x[0], x[1]);
      case Primitive::max: return is_real(type) ? select(x[0] > x[1], x[0], x[1]) : max(x[0], x[1]);
      case Primitive::equal: return equal(x[0], x[1]);
      case Primitive::less: return x[0] < x[1];
      case Primitive::bit_and: return x[0] & x[1];
      case Primitive::bit_or: return x[0] | x[1];
      case Primitive::shift_left: return x[0] << x[1];
      case Primitive::shift_right: return x[0] >> x[1];
      case Primitive::select: return select(x[0], x[1], x[2]);
      case Primitive::convert: return cast(type, x[0]);
      case Primitive::magnitude_bits: return bit_cast(type, x[0]) & 0x7fffffff;
      case Primitive::from_bits: break;
    }
    return bit_cast(type, x[0]);
  }

  Exprs values_;
};

Results decode(const Call& c) {
  return zip(c.b, c.inputs, [&](Indices x) {
    ExprMachine machine;
    return machine[quant::decode(machine, c.node.get<Type>("type"), c.integer("field"), machine.hold(x[0]))];
  });
}

Results encode(const Call& c) {
  return zip(c.b, c.inputs, [&](Indices x) {
    ExprMachine machine;
    std::vector<quant::Machine::Register> operands;
    for (const Expr operand : x) operands.push_back(machine.hold(operand));
    return machine[quant::encode(machine, c.node.get<Type>("type"), c.integers("fields"), operands)];
  });
}

/// Each word is one element of the result, so threads never share one.
Results pack(const Call& c) {
  const Lazy x = c[0];
  if (x.rank() == 0) fail("a tensor of rank 0 has no axis to pack");
  const int64_t bits = c.integer("bits"), word_bits = c.integer("word_bits");
  const DType word = integer_type(static_cast<int>(word_bits), false);
  const size_t last = x.rank() - 1;
  const int64_t per_word = word_bits / bits;
  const Expr size = x.dim(last);
  return c.b.map(with(x.shape(), last, c.b.as_size(ceil_div(size, per_word))), [&](Indices at) {
    // A reduction reads `x` in one place, which lets it be inlined; `fold` would unroll a short one.
    const Expr place = new_axis(std::clamp<int64_t>(size->bounds.high, 1, per_word)),
               index = at[last] * per_word + place;
    const Expr placed = cast(word, x(with(at, last, min(index, size - 1)))) << cast(word, place * bits);
    return reduce(Op::add, select(index < size, placed, constant(word, 0)), {&place, 1});
  });
}

Results unpack(const Call& c) {
  const Lazy words = c[0];
  if (words.rank() == 0) fail("a tensor of rank 0 has no axis to unpack");
  const int64_t bits = c.integer("bits"), per_word = bits_of(words.type()) / bits;
  const size_t last = words.rank() - 1;
  const Expr size = c.b.as_shape({c.b.only_element(c[1], "the last size")})[0];
  c.b.require(equal(ceil_div(size, per_word), words.dim(last)), "a row of {} elements does not take {} words",
              {size, words.dim(last)});
  return c.b.map(with(words.shape(), last, size), [&](Indices at) {
    const Expr word = words(with(at, last, floor_div(at[last], per_word)));
    return cast(DType::uint32, word >> cast(words.type(), floor_mod(at[last], per_word) * bits)) &
           ((int64_t{1} << bits) - 1);
  });
}

Results shift(const Call& c) {
  const Lazy x = c[0];
  const size_t axis = c.axis(x.rank());
  const int64_t by = std::clamp(c.integer("by"), -kMaxSize, kMaxSize);
  return c.b.map(x.shape(), [&](Indices at) {
    const Expr source = at[axis] - by, inside = by > 0 ? max(source, 0) : min(source, x.dim(axis) - 1);
    return select(by > 0 ? source >= 0 : source < x.dim(axis), x(with(at, axis, inside)), constant(x.type(), 0));
  });
}

Results expect(const Call& c) {
  const Expr size = c.b.only_element(c[1], "a size"), wanted = c.b.only_element(c[2], "a size");
  c.b.require(equal(size, wanted), "the last size must be {}, but is {}", {wanted, size});
  return c[0];
}

}  // namespace

Operators packed_operators() {
  return {
      {"clew.quant.Decode", decode}, {"clew.quant.Encode", encode}, {"clew.quant.Pack", pack},
      {"clew.quant.Unpack", unpack}, {"clew.quant.Shift", shift},   {"clew.quant.Expect", expect},
  };
}

}  // namespace clew::native
