#include "clew/quant/weights.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "clew/call.h"
#include "clew/eager.h"
#include "frontend/location.h"
#include "frontend/quant/words.h"
#include "ir/rewrite.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "os/shelter.h"
#include "passes/block_weights.h"
#include "passes/dead_code.h"
#include "passes/inline_functions.h"
#include "passes/share.h"

namespace clew {
namespace {

std::optional<quant::Blocks> convert(const quant::Matrix& matrix, const quant::BlockFormat& format,
                                     const std::function<void(int64_t)>& advance) {
  auto blocks = quant::quantize_blocks(matrix, format.bits, format.block, !format.zero_points, advance);
  if (blocks) blocks->rounds_activations = format.round_activations;
  return blocks;
}

size_t constant_bytes(const ir::Model& model) {
  std::set<const void*> seen;
  size_t bytes = 0;
  for (ir::Graph* root : ir::roots(model)) {
    ir::for_each_use(*root, [&](const ir::Value* value) {
      const Array& array = value->constant ? value->constant : value->default_value;
      if (array && seen.insert(array.identity()).second) bytes += array.bytes();
    });
  }
  return bytes;
}

/// Adds up how one output differs, sample by sample.
class Difference {
 public:
  void add(const Array& before, const Array& after) {
    if (before.type() != after.type()) largest_ = change_ = HUGE_VAL;
    for (int64_t i = 0; i < std::min(before.size(), after.size()); ++i) {
      const double a = before.real_at(i), b = after.real_at(i);
      const bool is_same = a == b || (std::isnan(a) && std::isnan(b));
      const double distance = is_same ? 0 : std::isnan(a - b) ? HUGE_VAL : std::abs(a - b);
      largest_ = std::max(largest_, distance);
      change_ += distance * distance;
      if (std::isfinite(a)) norm_ += a * a;
    }
  }
  QuantizeResult::OutputError result(std::string name) const {
    return {std::move(name), largest_, change_ == 0 ? 0 : std::sqrt(change_ / norm_)};
  }

 private:
  double largest_ = 0, change_ = 0, norm_ = 0;
};

/// Empty for what has no one number for each element.
Array numbers_of(const Value& value) {
  if (frontend::is_quantized(value)) {
    return value.type().element().members().empty() ? QuantTensor(value).unpack().datum().array() : Array();
  }
  const DType type = value.type().dtype();
  return is_real(type) || is_integer(type) || type == DType::boolean ? value.datum().array() : Array();
}

std::vector<QuantizeResult::OutputError> measure(const Model& model, const std::vector<Values>& expected,
                                                 const QuantizeOptions& options) {
  std::vector<Values> actual;
  actual.reserve(expected.size());
  for (const auto& sample : options.samples) actual.push_back(model.call_named(sample));
  std::vector<QuantizeResult::OutputError> errors;
  for (size_t output = 0; !expected.empty() && output < expected[0].size(); ++output) {
    if (!numbers_of(expected[0][output])) continue;
    Difference difference;
    for (size_t i = 0; i < expected.size(); ++i)
      difference.add(numbers_of(expected[i][output]), numbers_of(actual[i][output]));
    errors.push_back(difference.result(expected[0].names()[output]));
  }
  return errors;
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
  return call_operator("MatMulNBits", operands(x), {.attributes = blocks_->attributes(), .domain = "com.microsoft"},
                       where)[0];
}

Tensor<float> quant::BlockWeights::columns(const Tensor<int64_t>& positions, Location where) const {
  const std::vector<Value> given = operands(positions);
  ir::Model lookup{.output_names = {"columns"}};
  ir::Graph& graph = *lookup.graph;
  for (const Value& value : given) graph.add_input(value.type(), fmt::format("operand{}", graph.inputs.size()));
  graph.outputs = {look_up(ir::Builder(graph, nullptr, frontend::location(where)), *blocks_, graph.inputs)};
  os::run_sheltered([&] { ops::infer(lookup); });
  return Model(std::move(lookup)).call(given);
}

QuantizeResult quantize(const Model& model, const QuantizeOptions& options) {
  const detail::UseTracer pause(nullptr);
  quant::check_block_format(options.format.bits, options.format.block);
  // First, so that a bad sample is reported before the long work.
  std::vector<Values> expected;
  expected.reserve(options.samples.size());
  for (const auto& sample : options.samples) expected.push_back(model.call_named(sample));

  ir::Model converted = os::sheltered([&] {
    ir::Model copy = ir::clone(model.ir());
    passes::inline_functions(copy);
    passes::share_repeated_work(copy);
    passes::remove_dead_code(copy);
    return copy;
  });
  int64_t done = 0, total = 0;
  for (const quant::Matrix& matrix : passes::product_weights(converted, options.min_size)) total += matrix.array.size();
  const auto advance = [&](int64_t count) {
    done += count;
    if (options.progress) options.progress(done, total);
  };
  const size_t matrices = passes::quantize_weights(converted, options.min_size, [&](const quant::Matrix& matrix) {
    auto blocks = convert(matrix, options.format, advance);
    if (blocks && blocks->bytes() >= matrix.array.bytes()) blocks.reset();
    return blocks;
  });
  if (done < total) advance(total - done);
  if (options.standard_operators) {
    quant::Derived derived;
    ir::replace_nodes(converted, [&](const ir::Builder& op, const ir::Node& node) {
      return quant::has_standard_form(node) ? ir::Values{quant::as_dequantize_linear(op, node, derived)} : ir::Values();
    });
    os::run_sheltered([&] { ops::infer(converted); });
  }
  const size_t bytes = constant_bytes(converted);
  QuantizeResult result{Model(std::move(converted)), matrices, constant_bytes(model.ir()), bytes};
  result.errors = measure(result.model, expected, options);
  return result;
}

}  // namespace clew
