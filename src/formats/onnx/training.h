// A model's training graphs, which are saved as they came: what they need of the model around them.
#pragma once

#include <set>

#include "formats/onnx/tensor_reader.h"
#include "ops/libonnx/protos.h"

namespace clew::formats {

struct TrainingNames {
  /// Those that they take from the main graph, and all that they have.
  std::set<std::string> outer, mentioned;
};
TrainingNames training_names(const onnx::ModelProto& model);

/// A model's device configurations and training information, with the opsets and IR version that they are written in
/// and the names of its functions. External data is brought into the message.
onnx::ModelProto model_extras_of(const onnx::ModelProto& proto, TensorReader& tensors);

/// Throws unless their nodes, which are written at the opsets `from`, mean the same at `to`, and call none of the
/// model's functions, which import specializes.
void check_training_operators(const onnx::ModelProto& model, const ops::Opsets& from, const ops::Opsets& to);

}  // namespace clew::formats
