#include "exactly.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "ir/walk.h"
#include "support/device.h"

namespace clew::test {
namespace {

Array stored(const Value& tensor) {
  return (tensor.type().element().is_quantized() ? QuantTensor(tensor).words() : tensor).datum().array();
}

/// NaNs count as one value.
std::vector<uint64_t> bits_in(const Value& tensor) {
  if (!is_real(tensor.type().dtype())) return words_in(tensor);
  std::vector<uint64_t> bits;
  for (const double value : reals_in(tensor)) bits.push_back(std::isnan(value) ? 1 : std::bit_cast<uint64_t>(value));
  return bits;
}

void expect_same_bits(const char* way, const Values& actual, const std::vector<Value>& expected) {
  ASSERT_EQ(actual.size(), expected.size()) << way;
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(actual[i].type(), expected[i].type()) << way << ", result " << i;
    EXPECT_EQ(bits_in(actual[i]), bits_in(expected[i])) << way << ", result " << i;
  }
}

}  // namespace

std::vector<Value> run_exactly(const Untyped& function, const std::vector<Value>& arguments, bool is_symbolic) {
  SCOPED_TRACE(is_symbolic ? "with symbolic sizes" : "with fixed sizes");
  std::vector<Value> examples = arguments;
  for (size_t i = 0; is_symbolic && i < examples.size(); ++i) {
    std::vector<Dim> dims;
    while (dims.size() < arguments[i].type().dims().size()) dims.emplace_back(fmt::format("size{}_{}", i, dims.size()));
    examples[i] = detail::placeholder("", arguments[i].type(), &dims);
  }
  const Model model = trace(function, examples), loaded = saved_and_loaded(model);
  ir::for_each_node(*loaded.ir().graph, [&](const ir::Node& node) {
    EXPECT_TRUE(node.domain.empty() || loaded.ir().function_called_by(node)) << node.describe();
  });
  std::vector<Value> expected = function(arguments);
  expect_same_bits("native", compile(model, {.fallback = false}).call(arguments), expected);
  if (test_device() != Device::cpu)
    expect_same_bits("a GPU", compile(model, {.fallback = false, .device = test_device()}).call(arguments), expected);
  expect_same_bits("ONNX Runtime", compile(loaded, {.backend = Backend::ort}).call(arguments), expected);
  return expected;
}

std::vector<uint64_t> words_in(const Value& tensor) {
  const Array array = stored(tensor);
  std::vector<uint64_t> words(array.size());
  for (int64_t i = 0; i < array.size(); ++i) words[i] = static_cast<uint64_t>(array.integer_at(i));
  return words;
}

std::vector<double> reals_in(const Value& tensor) {
  const Array array = stored(tensor);
  std::vector<double> reals(array.size());
  for (int64_t i = 0; i < array.size(); ++i) reals[i] = array.real_at(i);
  return reals;
}

}  // namespace clew::test
