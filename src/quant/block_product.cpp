// The product of a tensor and block-scaled weights, as MatMulNBits and as standard operators; and picking columns.
#include <algorithm>
#include <array>

#include "quant/blocks.h"
#include "types/fail.h"

namespace clew::quant {
namespace {

using Value = ir::Value*;
constexpr DType u8 = DType::uint8;

/// The first `count` numbers of the bit stream along the last axis, a byte each.
Value numbers_in(const ir::Builder& op, Value bytes, int64_t bits, int64_t count) {
  if (bits == 8) return bytes;
  std::vector<int64_t> first, last, down, up;
  for (int64_t bit = 0; bit < count * bits; bit += bits) {
    first.push_back(bit / 8);
    last.push_back((bit + bits - 1) / 8);
    down.push_back(bit % 8);
    // If a number lies in one byte, the second part lands above the mask.
    up.push_back(std::min<int64_t>(8 - bit % 8, 7));
  }
  const auto pick = [&](const auto& indices) {
    return op("Gather", {bytes, op.list(indices)}, {{"axis", int64_t{-1}}});
  };
  Value joined = op.shift_right(pick(first), op.list(down, u8));
  if (first != last) joined = op("BitwiseOr", {joined, op.shift_left(pick(last), op.list(up, u8))});
  return op("BitwiseAnd", {joined, op.integer(u8, (1 << bits) - 1)});
}

Value derived_from(const ir::Builder& op, Derived& derived, Value x, DType type, const std::vector<int64_t>& shape,
                   const std::function<Array()>& make) {
  auto& [source, result] = derived[{x->constant.identity(), type, shape}];
  if (!result) source = x->constant, result = make();
  return op.constant(result, x->name);
}

/// Rows of constant nibbles as the columns of ONNX's own 4-bit type. Flipping the top bit makes them signed.
Value transposed_nibbles(const ir::Builder& op, Derived& derived, Value bytes, int64_t rows, int64_t columns,
                         DType type) {
  return derived_from(op, derived, bytes, type, {rows, columns}, [&] {
    const auto source = bytes->constant.as<uint8_t>();
    const int64_t stride = 2 * std::ssize(source) / columns, flip = type == DType::int4 ? 8 : 0;
    std::vector<uint8_t> pairs((rows * columns + 1) / 2);
    for (int64_t to = 0; to < rows * columns; ++to) {
      const int64_t from = to % columns * stride + to / columns;
      pairs[to / 2] |= ((source[from / 2] >> (from % 2 * 4) & 15) ^ flip) << (to % 2 * 4);
    }
    return Array::copy_of(type, std::array{rows, columns}, pairs.data());
  });
}

Value transposed_reals(const ir::Builder& op, Derived& derived, Value x, int64_t rows, int64_t columns) {
  return derived_from(op, derived, x, x->constant.dtype(), {rows, columns, /*transposed*/ -1}, [&] {
    std::vector<double> values(rows * columns);
    for (int64_t to = 0; to < rows * columns; ++to)
      values[to] = x->constant.real_at(to % columns * rows + to / columns);
    return Array::from_reals(x->constant.dtype(), std::array{rows, columns}, values);
  });
}

/// The sizes of a MatMulNBits, which its constant weights must have.
Blocks sizes_of(const ir::Node& node) {
  const Blocks sizes{node.get<int64_t>("K"), node.get<int64_t>("N"), node.get<int64_t>("bits", 4),
                     node.get<int64_t>("block_size")};
  const Array& given = node.inputs[1]->constant;
  if (given && given.size() != sizes.columns * sizes.count() * sizes.block * sizes.bits / 8) {
    fail("{}: {} does not hold {} by {} weights of {} bits", node.describe(), given.type().str(), sizes.inner,
         sizes.columns, sizes.bits);
  }
  return sizes;
}

/// The floats of blocks, as [..., count, block]. Zero points are null, packed as digits are, or real.
Value unpacked(const ir::Builder& op, const Blocks& sizes, Value digits, Value scales, Value zero_points) {
  const auto real = [&](Value x) { return op.cast(x, DType::float32); };
  const auto per_block = [&](Value x) { return op("Unsqueeze", {real(x), op.list({-1})}); };
  Value zero = !zero_points                         ? op.real(DType::float32, 1 << (sizes.bits - 1))
               : is_real(zero_points->type.dtype()) ? per_block(zero_points)
                                                    : per_block(numbers_in(op, zero_points, sizes.bits, sizes.count()));
  return op("Mul", {op("Sub", {real(numbers_in(op, digits, sizes.bits, sizes.block)), zero}), per_block(scales)});
}

Value with_bias(const ir::Builder& op, const ir::Node& node, Value product) {
  return node.input(5) ? op("Add", {product, node.inputs[5]}) : product;
}

std::string part_name(const std::string& name, const char* part) { return name.empty() ? "" : name + part; }

}  // namespace

ir::Values operands_of(const ir::Builder& op, Value first, const Blocks& blocks, const std::string& name) {
  ir::Values operands{first, op.constant(blocks.digits, part_name(name, ".digits")),
                      op.constant(blocks.scales, part_name(name, ".scales"))};
  if (blocks.zero_points) operands.push_back(op.constant(blocks.zero_points, part_name(name, ".zero_points")));
  return operands;
}

Value multiply(const ir::Builder& op, Value x, const Blocks& blocks, const std::string& name) {
  if (blocks.factors) x = op("Mul", {x, op.constant(blocks.factors, part_name(name, ".factors"))});
  return op("com.microsoft.MatMulNBits", operands_of(op, x, blocks, name), blocks.attributes());
}

Value look_up(const ir::Builder& op, const Blocks& blocks, std::span<const Value> operands) {
  const auto picked = [&](size_t part) {
    return part < operands.size() ? op("Gather", {operands[part], operands[0]}) : nullptr;
  };
  Value digits = picked(1), scales = picked(2), weights = unpacked(op, blocks, digits, scales, picked(3));
  Value shape =
      op("Concat", {op("Shape", {operands[0]}), op.list({blocks.count() * blocks.block})}, {{"axis", int64_t{0}}});
  Value columns = op("Slice", {op.reshape(weights, shape), op.list({0}), op.list({blocks.inner}), op.list({-1})});
  return blocks.factors ? op("Mul", {columns, op.cast(op.constant(blocks.factors), DType::float32)}) : columns;
}

bool has_standard_form(const ir::Node& node) {
  if (node.domain != "com.microsoft" || node.op != "MatMulNBits" || node.version != 0) return false;
  if (node.inputs.size() < 3) return false;
  // A node that is wrong, or whose columns pick their own blocks, is left for the runtime to judge.
  const auto bits = node.get<int64_t>("bits", 4);
  return bits >= 2 && bits <= 8 && is_block_size(node.get<int64_t>("block_size")) && !node.input(4);
}

bool fits_ort(const ir::Node& node) {
  const auto bits = node.get<int64_t>("bits", 4), block = node.get<int64_t>("block_size");
  const bool is_float = node.inputs[2]->type.dtype() == DType::float32;
  return ((bits == 2 && is_float) || bits == 4 || bits == 8) && block <= 256;
}

bool is_slow_on_ort(const ir::Node& node) {
  const auto bits = node.get<int64_t>("bits", 4);
  return fits_ort(node) && (bits == 2 || (bits == 8 && node.get<int64_t>("accuracy_level") != 4));
}

Value as_arithmetic(const ir::Builder& op, const ir::Node& node, Derived& derived) {
  const Blocks sizes = sizes_of(node);
  const int64_t columns = sizes.columns, count = sizes.count(), padding = count * sizes.block - sizes.inner;
  const auto shaped = [&](Value x, const std::vector<int64_t>& shape) {
    if (!x->constant) {
      Value reshaped = op.reshape(x, op.list(shape));
      reshaped->type = Type::tensor(x->type.dtype());
      return reshaped;
    }
    if (std::ranges::equal(x->constant.shape(), shape)) return x;
    return derived_from(op, derived, x, x->constant.dtype(), shape, [&] { return x->constant.reshaped(shape); });
  };
  Value digits = shaped(node.inputs[1], {columns, count, sizes.block * sizes.bits / 8});
  Value scales = shaped(node.inputs[2], {columns, count}), zeros = node.input(3);
  if (zeros) zeros = shaped(zeros, {columns, is_real(zeros->type.dtype()) ? count : (count * sizes.bits + 7) / 8});
  Value weights = op.reshape(unpacked(op, sizes, digits, scales, zeros), op.list({columns, count * sizes.block}));
  if (const DType type = scales->type.dtype(); type != DType::float32) weights = op.cast(weights, type);
  Value x = padding == 0 ? node.inputs[0] : op("Pad", {node.inputs[0], op.list({0, padding}), nullptr, op.list({-1})});
  return with_bias(op, node, op("MatMul", {x, op("Transpose", {weights})}));
}

Value as_dequantize_linear(const ir::Builder& op, const ir::Node& node, Derived& derived) {
  const Blocks sizes = sizes_of(node);
  const int64_t columns = sizes.columns, count = sizes.count();
  Value digits = node.inputs[1], scales = node.inputs[2], zeros = node.input(3);
  const auto has_size = [](Value x, int64_t size) { return x->constant && x->constant.size() == size && size > 0; };
  if (sizes.bits != 4 || !fits_ort(node) || !digits->constant || !has_size(scales, columns * count) ||
      (zeros && (zeros->type.dtype() != u8 || !has_size(zeros, columns * ((count + 1) / 2))))) {
    return nullptr;
  }
  const DType type = zeros ? DType::uint4 : DType::int4;
  ir::Values inputs{transposed_nibbles(op, derived, digits, sizes.inner, columns, type),
                    transposed_reals(op, derived, scales, count, columns)};
  if (zeros) inputs.push_back(transposed_nibbles(op, derived, zeros, count, columns, type));
  Value weights = op("DequantizeLinear", inputs, {{"axis", int64_t{0}}, {"block_size", sizes.block}});
  return with_bias(op, node, op("MatMul", {node.inputs[0], weights}));
}

}  // namespace clew::quant
