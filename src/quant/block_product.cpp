// The product of a tensor and block-scaled weights, as MatMulNBits and as standard operators; and picking columns.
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

/// Constant nibbles as ONNX's own 4-bit type. Without zero points, flipping the top bit makes them signed.
Value nibbles(const ir::Builder& op, Derived& derived, Value bytes, const std::vector<int64_t>& shape, bool is_signed) {
  const DType type = is_signed ? DType::int4 : DType::uint4;
  return derived_from(op, derived, bytes, type, shape, [&] {
    Array array = Array::copy_of(type, shape, bytes->constant.data());
    for (uint8_t& byte : std::span(static_cast<uint8_t*>(array.mutable_data()), is_signed ? array.bytes() : 0))
      byte ^= 0x88;
    return array;
  });
}

}  // namespace

Value multiply(const ir::Builder& op, Value x, const Blocks& blocks, const std::string& name) {
  const auto constant = [&](const Array& array, const char* part) {
    return op.constant(array, name.empty() ? "" : name + part);
  };
  std::vector<Value> inputs{x, constant(blocks.digits, ".digits"), constant(blocks.scales, ".scales")};
  if (blocks.zero_points) inputs.push_back(constant(blocks.zero_points, ".zero_points"));
  return op("com.microsoft.MatMulNBits", std::move(inputs), blocks.attributes());
}

Value look_up(const ir::Builder& op, const Blocks& blocks, std::span<const Value> operands) {
  const int64_t count = blocks.scales.shape()[1];
  const auto picked = [&](size_t part) { return op("Gather", {operands[part], operands[0]}); };
  const auto real = [&](Value x) { return op.cast(x, DType::float32); };
  const auto per_block = [&](Value x) { return op("Unsqueeze", {real(x), op.list({-1})}); };
  Value zero = blocks.zero_points ? per_block(numbers_in(op, picked(3), blocks.bits, count))
                                  : op.real(DType::float32, 1 << (blocks.bits - 1));
  Value levels = op("Sub", {real(numbers_in(op, picked(1), blocks.bits, blocks.block)), zero});
  Value shape = op("Concat", {op("Shape", {operands[0]}), op.list({count * blocks.block})}, {{"axis", int64_t{0}}});
  Value padded = op.reshape(op("Mul", {levels, per_block(picked(2))}), shape);
  return op("Slice", {padded, op.list({0}), op.list({blocks.inner}), op.list({-1})});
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

Value as_dequantize_linear(const ir::Builder& op, const ir::Node& node, Derived& derived) {
  const auto bits = node.get<int64_t>("bits", 4), block = node.get<int64_t>("block_size");
  const auto inner = node.get<int64_t>("K"), columns = node.get<int64_t>("N"), count = (inner + block - 1) / block;
  const int64_t padding = count * block - inner;
  const std::vector<int64_t> shape{columns, count * block}, block_shape{columns, count};
  if (const Array& given = node.inputs[1]->constant; given && given.size() != columns * count * block * bits / 8) {
    fail("{}: {} does not hold {} by {} weights of {} bits", node.describe(), given.type().str(), inner, columns, bits);
  }
  const auto shaped = [&](Value x, const std::vector<int64_t>& sizes) {
    if (!x->constant) return op.reshape(x, op.list(sizes));
    return derived_from(op, derived, x, x->constant.dtype(), sizes, [&] { return x->constant.reshaped(sizes); });
  };
  Value bytes = shaped(node.inputs[1], {columns, count, block * bits / 8});
  const auto digits = [&] { return shaped(numbers_in(op, bytes, bits, block), shape); };
  Value scales = shaped(node.inputs[2], block_shape), given = node.input(3);
  const auto dequantized = [&](std::vector<Value> inputs) {
    return op("DequantizeLinear", std::move(inputs), {{"axis", int64_t{1}}, {"block_size", block}});
  };

  Value weights = nullptr;
  const bool has_nibbles = bits == 4 && bytes->constant;
  if (has_nibbles && !given) {
    weights = dequantized({nibbles(op, derived, bytes, shape, true), scales});
  } else if (has_nibbles && given->constant && given->type.dtype() == u8 &&
             2 * given->constant.size() == columns * count) {
    weights = dequantized(
        {nibbles(op, derived, bytes, shape, false), scales, nibbles(op, derived, given, block_shape, false)});
  } else if (!given) {
    weights = dequantized({digits(), scales, op("Expand", {op.integer(u8, 1 << (bits - 1)), op.list(block_shape)})});
  } else if (given->type.dtype() == u8) {
    weights =
        dequantized({digits(), scales, numbers_in(op, shaped(given, {columns, (count * bits + 7) / 8}), bits, count)});
  } else {
    Value offsets = op("Mul", {shaped(given, block_shape), scales});
    Value ones = op("Expand", {op.integer(u8, 1), op.list(shape)});
    weights = op("Sub", {dequantized({digits(), scales}), dequantized({ones, offsets})});
  }
  Value x = padding == 0 ? node.inputs[0] : op("Pad", {node.inputs[0], op.list({0, padding}), nullptr, op.list({-1})});
  Value product = op("MatMul", {x, op("Transpose", {weights})});
  return node.input(5) ? op("Add", {product, node.inputs[5]}) : product;
}

}  // namespace clew::quant
