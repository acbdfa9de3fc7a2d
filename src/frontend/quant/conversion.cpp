#include "frontend/quant/conversion.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "frontend/quant/words.h"
#include "ir/walk.h"
#include "os/shelter.h"
#include "passes/dead_code.h"
#include "passes/inline_functions.h"
#include "passes/share.h"

namespace clew::frontend {
namespace {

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
  if (is_quantized(value)) {
    return value.type().element().members().empty() ? QuantTensor(value).unpack().datum().array() : Array();
  }
  const DType type = value.type().dtype();
  return is_real(type) || is_integer(type) || type == DType::boolean ? value.datum().array() : Array();
}

std::vector<Values> results_of(const Model& model, const Samples& samples) {
  std::vector<Values> results;
  for (const auto& sample : samples) results.push_back(model.call_named(sample));
  return results;
}

std::vector<QuantizeResult::OutputError> errors_of(const std::vector<Values>& actual,
                                                   const std::vector<Values>& expected) {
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

Conversion::Conversion(const Model& model, const Samples& samples)
    : samples_(samples), expected_(results_of(model, samples)), bytes_before_(constant_bytes(model.ir())) {
  os::run_sheltered([&] {
    prepared_ = ir::clone(model.ir());
    passes::inline_functions(prepared_);
    passes::share_repeated_work(prepared_);
    passes::remove_dead_code(prepared_);
  });
}

ir::Model Conversion::copy() const { return ir::clone(prepared_); }

QuantizeResult Conversion::apply(const std::function<size_t(ir::Model&)>& edit) const {
  QuantizeResult result = os::sheltered([&]() -> QuantizeResult {
    ir::Model model = copy();
    const size_t matrices = edit(model), bytes = constant_bytes(model);
    return {Model(std::move(model)), matrices, bytes_before_, bytes};
  });
  result.errors = errors_of(results_of(result.model, samples_), expected_);
  return result;
}

}  // namespace clew::frontend
