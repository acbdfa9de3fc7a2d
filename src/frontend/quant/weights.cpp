#include "clew/quant/weights.h"

#include "clew/call.h"
#include "clew/eager.h"
#include "frontend/location.h"
#include "frontend/quant/conversion.h"
#include "ops/infer.h"
#include "os/shelter.h"
#include "passes/block_weights.h"

namespace clew {
namespace {

std::optional<quant::Blocks> convert(const quant::Matrix& matrix, const quant::BlockFormat& format,
                                     const std::function<void(int64_t)>& advance) {
  auto blocks = quant::quantize_blocks(matrix, format.bits, format.block, !format.zero_points, advance);
  if (blocks) blocks->rounds_activations = format.round_activations;
  return blocks;
}

/// The model of what `build` makes of inputs of these types.
Model model_of(const std::vector<Value>& inputs, Location where,
               const std::function<ir::Value*(const ir::Builder&, const ir::Values&)>& build) {
  ir::Model model{.output_names = {"result"}};
  ir::Graph& graph = *model.graph;
  for (const Value& value : inputs) graph.add_input(value.type(), fmt::format("operand{}", graph.inputs.size()));
  graph.outputs = {build(ir::Builder(graph, nullptr, frontend::location(where)), graph.inputs)};
  os::run_sheltered([&] {
    ops::infer(model, ops::ShapeErrors::report);
    passes::standardize_block_products(model, false);
  });
  return Model(std::move(model));
}

}  // namespace

quant::BlockWeights::BlockWeights(const AnyTensor& matrix, bool is_transposed, const BlockFormat& format,
                                  Location where)
    : name_(matrix.name()) {
  const Array& array = matrix.array(where);
  if (array.rank() != 2 || !is_scale_type(array.dtype())) {
    frontend::fail_at(where, "block-scaled weights are a matrix of float, float16 or bfloat16, not {}",
                      array.type().str());
  }
  auto blocks = frontend::located(where, [&] { return convert({array, is_transposed}, format, {}); });
  if (!blocks) frontend::fail_at(where, "block-scaled weights must be finite");
  blocks_ = std::make_shared<const Blocks>(std::move(*blocks));
}

Tensor<float> quant::BlockWeights::dequantize() const { return Tensor<float>(quant::dequantize(*blocks_)); }

size_t quant::BlockWeights::bytes() const { return blocks_->bytes(); }

std::vector<Value> quant::BlockWeights::operands(const Value& first) const {
  std::vector values{first};
  for (const auto& [array, suffix] : {std::pair(blocks_->digits, ".digits"), std::pair(blocks_->scales, ".scales"),
                                      std::pair(blocks_->zero_points, ".zero_points")}) {
    if (array) values.push_back(name_.empty() ? Value(array) : named(name_ + suffix, Value(array)));
  }
  return values;
}

Value quant::BlockWeights::multiply(const Value& x, Location where) const {
  // What is traced may be saved, so it takes the form that suits a file.
  if (x.is_traced()) {
    const auto product = [&](const ir::Builder& op, const ir::Values& inputs) {
      return quant::multiply(op, inputs[0], *blocks_, name_);
    };
    return frontend::located(where, [&] { return model_of({x}, where, product); }).call({x})[0];
  }
  const Value scaled = blocks_->factors ? call_operator("Mul", {x, Value(blocks_->factors)}, {}, where)[0] : x;
  return call_operator("MatMulNBits", operands(scaled),
                       {.attributes = blocks_->attributes(), .domain = "com.microsoft"}, where)[0];
}

Tensor<float> quant::BlockWeights::columns(const Tensor<int64_t>& positions, Location where) const {
  const std::vector<Value> given = operands(positions);
  const auto columns = [&](const ir::Builder& op, const ir::Values& inputs) { return look_up(op, *blocks_, inputs); };
  return model_of(given, where, columns).call(given);
}

QuantizeResult quantize(const Model& model, const QuantizeOptions& options) {
  const detail::UseTracer pause(nullptr);
  quant::check_block_format(options.format.bits, options.format.block);
  return frontend::Conversion(model, options.samples).apply([&](ir::Model& copy) {
    const std::vector<passes::WeightMatrix> matrices = passes::weight_matrices(copy, options.min_size);
    int64_t done = 0, total = 0;
    for (const quant::Matrix& matrix : matrices) total += matrix.array.size();
    const auto advance = [&](int64_t count) {
      done += count;
      if (options.progress) options.progress(done, total);
    };
    const size_t count = passes::quantize_weights(copy, matrices, [&](const passes::WeightMatrix& matrix) {
      // No sum evens out the errors of a table. A minor one, as of positions, would lose much and save little.
      quant::BlockFormat format = options.format;
      if (!matrix.is_multiplied && matrix.array.size() < total / 10) format.bits = 8;
      auto blocks = convert(matrix, format, advance);
      if (blocks && blocks->bytes() >= matrix.array.bytes()) blocks.reset();
      return blocks;
    });
    if (done < total) advance(total - done);
    passes::standardize_block_products(copy, options.standard_operators);
    return count;
  });
}

}  // namespace clew
