// What the quantizers of whole models share: the copy that they edit, and the account of what that changed.
#pragma once

#include "clew/quant/weights.h"
#include "ir/graph.h"

namespace clew::frontend {

using Samples = std::vector<std::map<std::string, Value>>;

class Conversion {
 public:
  /// Runs the samples at once, so that a bad one is reported before the long work.
  Conversion(const Model& model, const Samples& samples);

  /// With no functions, repeated work or dead code. Each copy has its nodes in the same order.
  ir::Model copy() const;
  /// `edit` changes a copy, and tells how many weights it converted.
  QuantizeResult apply(const std::function<size_t(ir::Model&)>& edit) const;

 private:
  const Samples& samples_;
  std::vector<Values> expected_;
  size_t bytes_before_;
  ir::Model prepared_;
};

}  // namespace clew::frontend
