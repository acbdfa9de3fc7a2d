#include "oracle.h"

#include <algorithm>

#include "engine/engine.h"
#include "ir/walk.h"
#include "ops/traits.h"
#include "ort/ort.h"
#include "roles.h"
#include "types/fail.h"

namespace clew::cli {
namespace {

/// Shares of an output's largest magnitude, by which two right runs of a deep network may differ. Where activations are
/// rounded to bytes, one flipped rounding moves every later layer.
constexpr double kFloatShare = 1e-3, kHalfShare = 2e-2, kByteShare = 0.1;

double share_for(const ir::Node& node) {
  const bool rounds = node.op == "MatMulNBits" ? node.get<int64_t>("accuracy_level") == 4
                                               : mentions(node.op, "quantize qlinear qattention qgemm") &&
                                                     !mentions(node.op, "dequantize blockquantized");
  if (rounds) return kByteShare;
  const auto is_half = [](const ir::Value* value) {
    return value && is_real(value->type.dtype()) && bits_of(value->type.dtype()) <= 16;
  };
  return std::ranges::any_of(node.outputs, is_half) ? kHalfShare : kFloatShare;
}

bool is_random(const ir::Node& node) {
  const ops::Schema* schema = ops::find_schema(node);
  return schema && schema->traits.is_random && !ops::is_pure(node);
}

}  // namespace

std::shared_ptr<const ir::Runnable> open_in_ort(const std::filesystem::path& file, const ir::Model& model,
                                                const CompileOptions& options) {
  if (file.extension() != ".onnxtxt") return ort::open(file, model, options);
  CompileOptions on_ort = options;
  on_ort.backend = Backend::ort, on_ort.device = Device::cpu;
  return engine::compile(model, on_ort);
}

Expectations ask_ort(const std::filesystem::path& file, const ir::Model& model, std::vector<Datum> inputs,
                     CompileOptions options) {
  Tolerance tolerance{.absolute = 1e-6};
  // Its products may be of bfloat16.
  if (options.precision == Precision::fast) tolerance.share = kHalfShare;
  for (const ir::Graph* root : ir::roots(model)) {
    ir::for_each_node(*root, [&](const ir::Node& node) {
      if (is_random(node)) fail("{} gives random numbers", node.describe());
      tolerance.share = std::max(tolerance.share, share_for(node));
    });
  }
  options.ort.optimize = false;
  DataSet call{"the call", std::move(inputs), std::vector<Datum>(model.output_names.size())};
  open_in_ort(file, model, options)->run(call.inputs, call.expected);
  return {model, std::move(call), tolerance};
}

}  // namespace clew::cli
