#include "quant/expand.h"

#include <array>
#include <cmath>
#include <map>

#include "ir/rewrite.h"
#include "ir/walk.h"
#include "quant/blocks.h"
#include "quant/codec.h"
#include "quant/operators.h"

namespace clew::quant {
namespace {

using Value = ir::Value*;
constexpr DType u32 = DType::uint32, i32 = DType::int32, f32 = DType::float32;

/// Finds the exponent by comparisons and exact products, since Log and Pow round differently everywhere.
Value magnitude_bits(const ir::Builder& op, Value x) {
  const auto power = [&](int exponent) { return op.real(f32, std::ldexp(1.0, exponent)); };
  const auto number = [&](int64_t value) { return op.integer(i32, value); };
  Value size = op("Abs", {x}), is_finite = op("Less", {size, op.real(f32, HUGE_VAL)});
  Value is_small = op("Less", {size, power(0)});
  Value scaled = op("Mul", {op("Where", {is_finite, size, power(0)}), op("Where", {is_small, power(127), power(0)})});
  Value exponent = op("Where", {is_small, number(0), number(127)});
  for (int step = 64; step > 0; step /= 2) {
    Value is_below = op("Less", {scaled, power(step)});
    scaled = op("Mul", {scaled, op("Where", {is_below, power(0), power(-step)})});
    exponent = op("Add", {exponent, op("Where", {is_below, number(0), number(step)})});
  }
  // A normal float's leading 1 adds one to the exponent, and a subnormal has none.
  Value unit = op("Where", {op("Equal", {exponent, number(0)}), power(22), power(23)});
  Value below = op("Mul", {op("Sub", {op("Max", {exponent, number(1)}), number(1)}), number(1 << 23)});
  Value bits = op("Add", {below, op.cast(op("Mul", {scaled, unit}), i32)});
  Value special = op("Where", {op("IsNaN", {x}), number(0x7fc00000), number(0x7f800000)});
  return op.cast(op("Where", {is_finite, bits, special}), u32);
}

/// Looks the sign and the power of two up in a table.
Value from_bits(const ir::Builder& op, Value bits, Value& table) {
  if (!table) {
    std::array<double, 512> powers{};
    for (int exponent = 1; exponent < 256; ++exponent) {
      powers[exponent] = exponent == 255 ? HUGE_VAL : std::ldexp(1.0, exponent - 127);
      powers[256 + exponent] = -powers[exponent];
    }
    table = op.constant(Array::from_reals(f32, std::array{std::ssize(powers)}, powers));
  }
  const auto masked = [&](int64_t mask) { return op("BitwiseAnd", {bits, op.integer(u32, mask)}); };
  Value power = op("Gather", {table, op.cast(op.shift_right(bits, op.integer(u32, 23)), i32)});
  Value significand = op.cast(op("BitwiseOr", {masked(0x7fffff), op.integer(u32, 0x800000)}), f32);
  Value is_nan = op("Less", {op.integer(u32, 0x7f800000), masked(0x7fffffff)});
  Value unit = op("Where", {is_nan, op.real(f32, NAN), op.real(f32, 0x1p-23)});
  return op("Mul", {op("Mul", {significand, unit}), power});
}

class GraphMachine final : public Machine {
 public:
  explicit GraphMachine(const ir::Builder& op) : op_(op) {}

  Register hold(Value value, DType type) {
    values_.push_back(value);
    return {values_.size() - 1, type};
  }
  Value operator[](Register held) const { return values_[held.number]; }

  Register integer(DType type, int64_t value) override {
    Value& constant = integers_[{type, value}];
    if (!constant) constant = op_.integer(type, value);
    return hold(constant, type);
  }
  Register real(DType type, double value) override { return hold(op_.real(type, value), type); }
  Register apply(Primitive primitive, DType result, std::span<const Register> operands) override {
    std::vector<Value> x;
    for (const Register operand : operands) x.push_back((*this)[operand]);
    return hold(emit(primitive, result, x), result);
  }

 private:
  Value emit(Primitive primitive, DType type, const std::vector<Value>& x) {
    switch (primitive) {
      case Primitive::add: return op_("Add", x);
      case Primitive::subtract: return op_("Sub", x);
      case Primitive::multiply: return op_("Mul", x);
      case Primitive::min: return op_("Min", x);
      case Primitive::max: return op_("Max", x);
      case Primitive::equal: return op_("Equal", x);
      case Primitive::less: return op_("Less", x);
      case Primitive::bit_and: return op_("BitwiseAnd", x);
      case Primitive::bit_or: return op_("BitwiseOr", x);
      case Primitive::shift_left: return op_.shift_left(x[0], x[1]);
      case Primitive::shift_right: return op_.shift_right(x[0], x[1]);
      case Primitive::convert: return op_.cast(x[0], type);
      case Primitive::magnitude_bits: return magnitude_bits(op_, x[0]);
      case Primitive::from_bits: return from_bits(op_, x[0], powers_);
      case Primitive::select: break;
    }
    // ONNX Runtime's Where takes no uint32.
    return type == u32 ? op_.cast(op_("Where", {x[0], op_.cast(x[1], i32), op_.cast(x[2], i32)}), u32)
                       : op_("Where", x);
  }

  const ir::Builder& op_;
  std::vector<Value> values_;
  std::map<std::pair<DType, int64_t>, Value> integers_;
  Value powers_ = nullptr;
};

Value convert(const ir::Builder& op, const ir::Node& node) {
  GraphMachine machine(op);
  std::vector<Machine::Register> inputs;
  for (Value input : node.inputs) inputs.push_back(machine.hold(input, input->type.dtype()));
  const Type type = node.get<Type>("type");
  if (node.op == "Decode") return machine[decode(machine, type, node.get<int64_t>("field"), inputs[0])];
  return machine[encode(machine, type, node.get<std::vector<int64_t>>("fields"), inputs)];
}

Value offsets(const ir::Builder& op, int64_t bits, int64_t per_word, DType type) {
  std::vector<int64_t> list;
  for (int64_t i = 0; i < per_word; ++i) list.push_back(i * bits);
  return op.list(list, type);
}

Value last_size(const ir::Builder& op, Value x) { return op("Shape", {x}, {{"start", int64_t{-1}}}); }

/// The shape of `x` with its last size replaced.
Value ending_in(const ir::Builder& op, Value x, Value size) {
  return op("Concat", {op("Shape", {x}, {{"end", int64_t{-1}}}), size}, {{"axis", int64_t{0}}});
}

Value pack(const ir::Builder& op, const ir::Node& node) {
  const int64_t bits = node.get<int64_t>("bits"), word_bits = node.get<int64_t>("word_bits");
  const int64_t per_word = word_bits / bits;
  Value x = node.inputs[0], size = last_size(op, x), group = op.list({per_word}), last = op.list({-1});
  Value count = op("Div", {op("Add", {size, op.list({per_word - 1})}), group});
  Value pads = op("Concat", {op.list({0}), op("Sub", {op("Mul", {count, group}), size})}, {{"axis", int64_t{0}}});
  Value rows = op("Reshape", {op("Pad", {x, pads, nullptr, last}), op.list({-1, per_word})});
  const DType wide = DType::uint64;
  Value placed = op.shift_left(op.cast(rows, wide), offsets(op, bits, per_word, wide));
  // No bits overlap, so a sum joins them. It takes 32 at a time, as a runtime may add integers as doubles.
  const auto join = [&](Value part) {
    // ONNX Runtime ignores a negative axis when the tensor is empty.
    Value sums = op("ReduceSum", {op.cast(part, DType::int64), op.list({1})}, {{"keepdims", int64_t{0}}});
    return op.cast(op.reshape(sums, ending_in(op, x, count)), wide);
  };
  if (word_bits < 64) return op.cast(join(placed), integer_type(static_cast<int>(word_bits), false));
  Value half = op.integer(wide, 32), low = op("BitwiseAnd", {placed, op.integer(wide, 0xffffffff)});
  return op("BitwiseOr", {join(low), op.shift_left(join(op.shift_right(placed, half)), half)});
}

/// A zero, if the two are equal. ONNX has no assertion, but Gather reports an index out of range.
Value zero_if_equal(const ir::Builder& op, DType type, Value a, Value b) {
  return op("Gather", {op.list({0}, type), op.cast(op("Not", {op("Equal", {a, b})}), DType::int64)});
}

Value unpack(const ir::Builder& op, const ir::Node& node) {
  Value words = node.inputs[0], last = op.list({-1});
  const int64_t bits = node.get<int64_t>("bits"), per_word = bits_of(words->type.dtype()) / bits;
  Value size = op.reshape(node.inputs[1], op.list({1}));
  if (!node.inputs[1]->constant) {
    Value needed = op("Div", {op("Add", {op("Abs", {size}), op.list({per_word - 1})}), op.list({per_word})});
    size = op("Add",
              {size, zero_if_equal(op, DType::int64, op("Mul", {needed, op("Sign", {size})}), last_size(op, words))});
  }
  const DType wide = words->type.dtype() == DType::uint64 ? DType::uint64 : u32;
  Value moved = op.shift_right(op("Unsqueeze", {op.cast(words, wide), last}), offsets(op, bits, per_word, wide));
  Value fields = op("BitwiseAnd", {op.cast(moved, u32), op.integer(u32, (int64_t{1} << bits) - 1)});
  Value all = op.reshape(fields, ending_in(op, words, op("Mul", {last_size(op, words), op.list({per_word})})));
  return op("Slice", {all, op.list({0}), size, last});
}

Value shift(const ir::Builder& op, const ir::Node& node) {
  const int64_t by = node.get<int64_t>("by"), before = std::max<int64_t>(by, 0), after = before - by;
  const DType type = node.inputs[0]->type.dtype();
  // ONNX Runtime pads nothing of 16 bits.
  const bool widens = bits_of(type) == 16;
  Value x = widens ? op.cast(node.inputs[0], f32) : node.inputs[0], axis = op.list({node.get<int64_t>("axis")});
  Value padded = op("Pad", {x, op.list({before, after}), nullptr, axis});
  Value moved = op("Slice", {padded, op.list({after}), op.list({by > 0 ? -by : INT64_MAX}), axis});
  return widens ? op.cast(moved, type) : moved;
}

Value expect(const ir::Builder& op, const ir::Node& node) {
  return op("BitwiseOr",
            {node.inputs[0], zero_if_equal(op, node.inputs[0]->type.dtype(), node.inputs[1], node.inputs[2])});
}

Value expansion(const ir::Builder& op, const ir::Node& node) {
  if (node.op == "Pack") return pack(op, node);
  if (node.op == "Unpack") return unpack(op, node);
  if (node.op == "Expect") return expect(op, node);
  return node.op == "Shift" ? shift(op, node) : convert(op, node);
}

bool needs_expanding(const ir::Node& node) { return is_operator(node) || (has_standard_form(node) && !fits_ort(node)); }

}  // namespace

bool needs_expanding(const ir::Model& model) {
  bool needs = false;
  for (const ir::Graph* root : ir::roots(model)) {
    ir::for_each_node(*root, [&](const ir::Node& node) { needs = needs || needs_expanding(node); });
  }
  return needs;
}

void expand(ir::Model& model) {
  Derived derived;
  ir::replace_nodes(model, [&](const ir::Builder& op, const ir::Node& node) -> ir::Values {
    if (!needs_expanding(node)) return {};
    return {is_operator(node) ? expansion(op, node) : as_arithmetic(op, node, derived)};
  });
}

}  // namespace clew::quant
