// Matrix products, convolutions and pools.
#include <numeric>

#include "oracle/generator/nodes.h"

namespace clew::oracle {
namespace {

/// The reference takes a few nanoseconds for each term.
constexpr int64_t kMostTerms = 2'000'000;

Item gemm(Draft& d, const Item& x, int64_t width) {
  const int64_t turns_a = d.between(0, 1), turns_b = d.between(0, 1), depth = x.shape[1 - turns_a];
  std::vector<ir::Value*> inputs{x, d.modest_operand(turns_b == 1 ? Ints{width, depth} : Ints{depth, width})};
  if (d.chance(2)) inputs.push_back(d.operand(d.chance(2) ? Ints{width} : Ints{x.shape[turns_a], 1}));
  return d.node("Gemm", inputs,
                {{"transA", turns_a},
                 {"transB", turns_b},
                 {"alpha", d.one_of({1.0F, 1.0F, -2.0F})},
                 {"beta", d.one_of({1.0F, 1.0F, 0.3F})}});
}

/// The attributes of a window that fits `x`. The first is its shape.
std::vector<Attribute> window_over(Draft& d, const Item& x) {
  only_if(x.rank() > 2 && x.size() > 0);
  const int64_t axes = x.rank() - 2;
  Ints taps, strides, pads(2 * axes);
  for (int64_t i = 0; i < axes; ++i) {
    taps.push_back(d.between(1, std::min<int64_t>(x.shape[i + 2], 3)));
    strides.push_back(d.chance(3) ? 2 : 1);
    for (const int64_t side : {i, i + axes}) pads[side] = d.between(0, taps[i] - 1);
  }
  return {{"kernel_shape", taps}, {"strides", strides}, {"pads", pads}};
}

/// Adds the number of groups to `window`, and gives the shape of the weights.
Ints filters_for(Draft& d, const Item& x, std::vector<Attribute>& window) {
  const int64_t groups = std::gcd(x.shape[1], d.one_of<int64_t>({1, 1, 2, x.shape[1]}));
  const int64_t per_group = groups > 2 ? d.between(1, 2) : d.positive_size();
  Ints shape = std::get<Ints>(window[0].value);
  only_if(x.size() * per_group * size_of(shape) <= kMostTerms);
  window.push_back({"group", groups});
  shape.insert(shape.begin(), {groups * per_group, x.shape[1] / groups});
  return shape;
}

/// Half the time most weights are 0, which is where a zero point that is taken off late shows.
Array digits_with_zeros(Draft& d, DType type, const Ints& shape, uint8_t byte_of_zeros) {
  Array digits = random_digits(d, type, shape);
  if (d.chance(2)) {
    for (uint8_t& byte : std::span(static_cast<uint8_t*>(digits.mutable_data()), digits.bytes()))
      byte = d.chance(8) ? byte : byte_of_zeros;
  }
  return digits;
}

Item dequantized_product(Draft& d, const Item& x, int64_t width, int64_t block) {
  const DType type = d.one_of({DType::int4, DType::int4, DType::uint4, DType::int8, DType::uint8});
  const int64_t depth = x.shape.back(), axis = d.between(0, 1);
  const auto matrix = [&](int64_t inner) { return axis == 0 ? Ints{inner, width} : Ints{width, inner}; };
  const Ints blocks = matrix((depth + block - 1) / block);
  std::vector<ir::Value*> inputs{d.constant(digits_with_zeros(d, type, matrix(depth), 0)),
                                 d.weight(blocks, Data::positive)};
  if (d.chance(2)) inputs.push_back(d.constant(random_digits(d, type, blocks)));
  ir::Value* weights = d.node("DequantizeLinear", inputs, {{"axis", axis}, {"block_size", block}});
  if (x.rank() == 2 && d.chance(3)) return d.node("Gemm", {x, weights}, {{"transB", axis}});
  return d.node("MatMul", {x, axis == 0 ? weights : d.node("Transpose", {weights}, {{"perm", Ints{1, 0}}})});
}

Item packed_product(Draft& d, const Item& x, int64_t width, int64_t block) {
  const int64_t depth = x.shape.back(), blocks = (depth + block - 1) / block;
  const int64_t bits = d.is_tame || d.chance(2) ? 4 : d.between(2, 8);
  ir::Value* digits = d.constant(digits_with_zeros(d, DType::uint8, {width, blocks, block * bits / 8}, 0x88));
  ir::Value* zero_points = d.constant(random_digits(d, DType::uint8, Ints{width, (blocks * bits + 7) / 8}));
  return d.node("MatMulNBits",
                {x, digits, d.weight({width, blocks}, d.chance(2) ? Data::positive : Data::normal),
                 d.chance(2) ? zero_points : nullptr, nullptr, d.chance(3) ? d.modest_operand({width}).value : nullptr},
                {{"K", depth},
                 {"N", width},
                 {"bits", bits},
                 {"block_size", block},
                 {"accuracy_level", int64_t{d.chance(6) ? 4 : 0}}},
                "com.microsoft");
}

}  // namespace

Item product(Draft& d, const Item& x) {
  const int64_t width = d.is_tame ? d.positive_size() : d.size(), rows = x.shape[std::max<int64_t>(x.rank() - 2, 0)];
  // ONNX Runtime gets empty products wrong.
  only_if((x.size() > 0 || !d.is_tame) && x.size() * width <= kMostTerms);
  if (x.rank() == 2 && d.chance(2)) return gemm(d, x, width);
  if (x.rank() > 1 && d.chance(4)) {
    Ints order = indices(x.rank());
    std::swap(order[x.rank() - 1], order[x.rank() - 2]);
    return d.node("MatMul", {x, d.node("Transpose", {x}, {{"perm", order}})});
  }
  if (d.chance(3)) return d.node("MatMul", {d.operand({width, rows}), x});
  return d.node("MatMul", {x, d.modest_operand(d.chance(6) ? Ints{x.shape.back()} : Ints{x.shape.back(), width})});
}

Item integer_product(Draft& d, const Item& x) {
  // Without VNNI, ONNX Runtime's products of unsigned and signed bytes saturate.
  const auto byte_type = [&] { return d.is_tame || d.chance(2) ? DType::uint8 : DType::int8; };
  const DType left = byte_type(), right = byte_type();
  const bool slides = x.rank() > 2 && d.chance(2);
  std::vector<Attribute> window = slides ? window_over(d, x) : std::vector<Attribute>();
  const Ints shape = slides ? filters_for(d, x, window) : Ints{x.shape.back(), d.positive_size()};
  only_if(x.size() > 0 && size_of(shape) <= 20000 && x.shape.back() <= 20000);
  ir::Value* scaled = d.node("Mul", {x, d.real(100)});
  if (d.is_tame) scaled = d.node("Clip", {scaled, d.real(0), d.real(255)});
  const auto digits = [&](DType type, const Ints& sizes) { return d.constant(random_digits(d, type, sizes)); };
  ir::Value* sums = d.node(slides ? "ConvInteger" : "MatMulInteger",
                           {d.cast(scaled, left), digits(right, shape), digits(left, {}), digits(right, {})}, window);
  return d.cast(d.node("Mul", {d.cast(sums, DType::float32), d.cast(d.real(0x1p-12), DType::float32)}), d.type);
}

Item low_bit_product(Draft& d, const Item& x, int64_t width) {
  only_if(x.size() > 0 && x.size() * width <= 2 * kMostTerms);
  const int64_t block = d.one_of<int64_t>({16, 32, 32, 64, 128});
  return d.chance(2) ? dequantized_product(d, x, width, block) : packed_product(d, x, width, block);
}

Item window(Draft& d, const Item& x) {
  std::vector<Attribute> attributes = window_over(d, x);
  if (d.chance(6)) return d.node("MaxPool", {x}, attributes);
  if (d.chance(5)) {
    attributes.push_back({"count_include_pad", d.between(0, 1)});
    return d.node("AveragePool", {x}, attributes);
  }
  Ints shape = filters_for(d, x, attributes);
  const int64_t filters = shape[0], groups = x.shape[1] / shape[1];
  const bool is_transposed = d.chance(4);
  if (is_transposed) {
    shape[0] = x.shape[1];
    shape[1] = filters / groups;
  }
  if (d.chance(8)) attributes.push_back({"dilations", Ints(x.rank() - 2, 2)});
  std::vector<ir::Value*> inputs{x, d.modest_operand(shape)};
  if (!d.chance(3)) inputs.push_back(d.modest_operand({filters}));
  const Item y = d.node(is_transposed ? "ConvTranspose" : "Conv", inputs, attributes);
  // A dilated window may be wider than the input.
  only_if(y.size() > 0 && (attributes.back().name != "dilations" || std::ranges::min(Sizes(x.shape).subspan(2)) > 4));
  return y;
}

}  // namespace clew::oracle
