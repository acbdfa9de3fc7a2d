// Running a model that is given as text on the native back end alone.
#pragma once

#include "engine/engine.h"
#include "support/models.h"

namespace clew::test {

class Native {
 public:
  explicit Native(std::string_view graph, int opset = 21, const CompileOptions& options = {.fallback = false})
      : model_(model_of(graph, opset)), code_(engine::compile(model_, options)) {}

  std::vector<Datum> operator()(const std::vector<Datum>& inputs) const {
    std::vector<Datum> outputs(model_.graph->outputs.size());
    code_->run(inputs, outputs);
    return outputs;
  }
  Array first(const std::vector<Datum>& inputs) const { return (*this)(inputs)[0].array(); }
  bool agrees_with_ort(const std::vector<Datum>& inputs) const {
    return are_close((*this)(inputs), run_on_ort(model_, inputs));
  }
  std::string explain() const { return code_->explain(); }
  bool was_compiled_once() const { return explain().find("Compiled again") == std::string::npos; }

 private:
  ir::Model model_;
  std::shared_ptr<const ir::Runnable> code_;
};

/// Floats that count up from `first`.
inline Array ramp(const std::vector<int64_t>& shape, double first = 0) {
  std::vector<double> values(Array::bytes_for(DType::uint8, shape));
  for (double& value : values) value = first++;
  return floats(shape, values);
}

inline Array number(int64_t value) { return integers({}, {value}); }
inline Array flag(bool value) { return integers({}, {value ? 1 : 0}, DType::boolean); }

}  // namespace clew::test
