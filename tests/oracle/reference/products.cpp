// Matrix products of reals, of integers and with quantized weights.
#include "oracle/reference/operators.h"
#include "oracle/reference/sum.h"

namespace clew::oracle {
namespace {

/// Turns the sum of an element's products, and its position, into its value.
using Finish = std::function<Range(Sum, int64_t)>;

Tensor matmul(const Tensor& left, const Tensor& right, const Finish& finish) {
  const bool has_rows = left.rank() > 1, has_columns = right.rank() > 1;
  const int64_t depth = left.shape.back(), rows = has_rows ? left.shape[left.rank() - 2] : 1,
                columns = has_columns ? right.shape.back() : 1;
  require(right.shape[has_columns ? right.rank() - 2 : 0] == depth, "the inner sizes differ");
  const auto batch_of = [](const Tensor& x) { return Ints(x.shape.begin(), x.shape.end() - (x.rank() > 1 ? 2 : 1)); };
  Ints shape = broadcast(batch_of(left), batch_of(right)), order = indices(right.rank());
  const auto batched = [&](const Tensor& x, int64_t lines) {
    Ints whole = shape;
    whole.insert(whole.end(), {lines, depth});
    return expand(x, whole);
  };
  if (has_columns) std::swap(order[right.rank() - 1], order[right.rank() - 2]);
  const Tensor a = batched(left, rows), b = batched(transpose(right, order), columns);
  if (has_rows) shape.push_back(rows);
  if (has_columns) shape.push_back(columns);
  Tensor result(shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t row = i / columns, column = row / rows * columns + i % columns;
    result.elements[i] = finish(Sum(a.row(row, depth), b.row(column, depth)), i);
  }
  return result;
}

/// A scale may be taken out of its block's terms.
Range total_of(const Sum& sum, bool is_quantized) { return is_quantized ? sum.total({}) : sum.total(); }

Tensor real_product(const Call& c) {
  return matmul(c[0], c[1], [&](const Sum& sum, int64_t /*at*/) { return total_of(sum, c[1].is_quantized); });
}

Tensor gemm(const Call& c) {
  const auto factor = [&](size_t i, const char* flag) { return c.flag(flag) ? transpose(c[i], {1, 0}) : c[i]; };
  const auto scaled = [&](const Tensor& x, const char* name) {
    return map(x, [scale = exactly(c.node.get(name, 1.0F))](Range element) { return element * scale; });
  };
  const Tensor a = scaled(factor(0, "transA"), "alpha"), b = factor(1, "transB");
  const Ints shape{a.shape[0], b.shape[1]};
  const Tensor bias = c.has(2) ? expand(scaled(c[2], "beta"), shape) : Tensor(shape);
  return matmul(a, b, [&](Sum sum, int64_t at) {
    sum.add(bias.elements[at]);
    return total_of(sum, c[1].is_quantized);
  });
}

Tensor integer_product(const Call& c) {
  return matmul(zip(c[0], c[2], std::minus()), zip(c[1], c[3], std::minus()),
                [](const Sum& sum, int64_t /*at*/) { return sum.exact_total(); });
}

Tensor dequantize(const Call& c) {
  const int64_t axis = c.axis(1), block = c.integer("block_size");
  Ints blocks = indices(c[0].shape[axis]);
  for (int64_t& index : blocks) index /= block;
  const Tensor digits = c.has(2) ? zip(c[0], take(c[2], axis, blocks), std::minus()) : c[0];
  Tensor weights = zip(digits, take(c[1], axis, blocks), std::multiplies());
  weights.is_quantized = true;
  return weights;
}

/// Each run may be rounded to 255 even steps between its largest magnitude and the negative of that.
Tensor in_bytes(Tensor x, int64_t run) {
  const int64_t depth = x.shape.back();
  for (int64_t first = 0; first < x.size();) {
    const std::span elements = std::span(x.elements).subspan(first, std::min(run, depth - first % depth));
    const bool is_finite = std::ranges::all_of(elements, &Range::is_finite);
    const double peak = std::ranges::max(elements, {}, &Range::magnitude).magnitude();
    // Half a step, and the roundings of the step and of the quotient. A step may be flushed to 0.
    const double error = std::max(peak / 254 + 3 * kRoundoff * peak, std::min(peak, 127 * 0x1p-126));
    for (Range& element : elements) element = is_finite ? element + Range{-error, error} : kAnything;
    first += std::ssize(elements);
  }
  return x;
}

Tensor low_bit_product(const Call& c) {
  const int64_t depth = c.integer("K"), width = c.integer("N"), bits = c.integer("bits"),
                block = c.integer("block_size");
  const auto field = [&](const Tensor& bytes, int64_t column, int64_t index) {
    const auto row = bytes.row(column, bytes.size() / width);
    int64_t value = 0;
    for (int64_t bit = index * bits, place = 0; place < bits; ++bit, ++place)
      value |= (static_cast<int64_t>(row[bit / 8].low) >> bit % 8 & 1) << place;
    return value;
  };
  Tensor weights({depth, width});
  for (int64_t i = 0; i < weights.size(); ++i) {
    const int64_t k = i / width, column = i % width;
    const int64_t zero = c.has(3) ? field(c[3], column, k / block) : 1 << (bits - 1);
    weights.elements[i] = exactly(field(c[1], column, k) - zero) * c[2].row(column, c[2].size() / width)[k / block];
  }
  require(!c.has(5) || c[5].size() == width, "the bias does not fit");
  return matmul(c.integer("accuracy_level") == 4 ? in_bytes(c[0], block) : c[0], weights, [&](Sum sum, int64_t at) {
    if (c.has(5)) sum.add(c[5].elements[at % width]);
    return total_of(sum, true);
  });
}

}  // namespace

Operators product_operators() {
  return {
      {"MatMul", {real_product}},           {"Gemm", {gemm}},
      {"MatMulInteger", {integer_product}}, {"DequantizeLinear", {dequantize}},
      {"MatMulNBits", {low_bit_product}},
  };
}

}  // namespace clew::oracle
