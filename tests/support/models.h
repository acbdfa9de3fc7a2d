// Short ways to make, inspect and run models in tests.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "formats/onnx.h"
#include "ir/verifier.h"
#include "ir/walk.h"
#include "ort/ort.h"
#include "support/arrays.h"

namespace clew::test {

/// ONNX text from a graph's signature on.
inline std::string model_source(std::string_view graph, int opset = 21) {
  return fmt::format(
      R"(<ir_version: 10, opset_import: ["": {}, "ai.onnx.ml": 3, "com.microsoft": 1, "local": 1]> g {})", opset,
      graph);
}

inline ir::Model model_of(std::string_view graph, int opset = 21) {
  ir::Model model = formats::parse_model_text(model_source(graph, opset));
  ir::verify(model);
  return model;
}

/// The operators of the main graph and its regions, in order.
inline std::string ops_of(const ir::Model& model) {
  ir::verify(model);
  std::string ops;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) { ops += (ops.empty() ? "" : " ") + node.op; });
  return ops;
}

inline const CompileOptions plain_ort{.backend = Backend::ort, .threads = 1, .ort = {.optimize = false}};

inline std::vector<Datum> run_on_ort(const ir::Model& model, const std::vector<Datum>& inputs) {
  std::vector<Datum> outputs(model.graph->outputs.size());
  ort::compile(model, plain_ort)->run(inputs, outputs);
  return outputs;
}

/// Gives ONNX Runtime the file as it is.
inline std::vector<Datum> run_file_on_ort(const std::filesystem::path& path, const ir::Model& model,
                                          const std::vector<Datum>& inputs) {
  std::vector<Datum> outputs(model.graph->outputs.size());
  ort::open(path, model, plain_ort)->run(inputs, outputs);
  return outputs;
}

/// With the tolerances of ONNX's own tests.
inline bool are_close(std::span<const Datum> actual, std::span<const Datum> expected) {
  return std::ranges::equal(actual, expected, [](const Datum& a, const Datum& b) {
    if (!a.is_tensor() || !b.is_tensor()) return a.is_tensor() == b.is_tensor() && are_close(a.items(), b.items());
    if (a.type() != b.type() || !is_real(a.array().dtype())) return a.array() == b.array();
    for (int64_t i = 0; i < a.array().size(); ++i) {
      const double x = a.array().real_at(i);
      const double y = b.array().real_at(i);
      if (x != y && !(std::isnan(x) && std::isnan(y)) && !(std::abs(x - y) <= 1e-7 + 1e-3 * std::abs(y))) return false;
    }
    return true;
  });
}

}  // namespace clew::test
