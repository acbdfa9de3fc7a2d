// A model's training graphs, which are saved as they came: what they need of the model around them.
#pragma once

#include <set>

#include "formats/onnx/protos.h"
#include "formats/onnx/tensor_reader.h"

namespace clew::formats {

struct TrainingNames {
  /// Those that they take from the main graph, and all that they have.
  std::set<std::string> outer, mentioned;
};
TrainingNames training_names(const onnx::ModelProto& model);

/// Brings their external data into the message.
void embed_training_tensors(onnx::ModelProto& model, TensorReader& tensors);

/// Throws unless their nodes, which are written at the opsets `from`, mean the same at `to`, and call none of the
/// model's functions, which import specializes.
void check_training_operators(const onnx::ModelProto& model, const Opsets& from, const Opsets& to);

}  // namespace clew::formats
