// Quantized inputs and outputs: a model has their words, and its metadata has their types.
#pragma once

#include <vector>

#include "clew/trace.h"
#include "ir/graph.h"

namespace clew::frontend {

/// A graph's ports as users see them: a quantized tensor in place of its words and companion. `role` is "input" or
/// "output". Throws if the metadata does not fit the graph.
std::vector<Port> with_quantized_types(const ir::Model& model, const char* role, std::vector<Port> ports);

bool has_quantized(const std::vector<Port>& ports);
/// From a value for each port to one for each of the graph's, and back.
std::vector<Value> to_words(const std::vector<Port>& ports, std::vector<Value> values);
std::vector<Value> from_words(const std::vector<Port>& ports, std::vector<Value> words);

/// Lets a function of quantized tensors be traced as one of words.
class Boundary {
 public:
  explicit Boundary(const detail::NamedLeaves& examples);

  const detail::NamedLeaves& examples() const { return examples_; }
  detail::TracedBody around(const detail::TracedBody& body);
  /// These two are for after the trace.
  ir::Model annotate(ir::Model model) const;
  std::vector<Value> results(std::vector<Value> words) const { return from_words(outputs_, std::move(words)); }

 private:
  /// A port that is not quantized has no type here.
  std::vector<Port> inputs_, outputs_;
  detail::NamedLeaves examples_;
};

}  // namespace clew::frontend
