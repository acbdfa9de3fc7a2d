// From a model as a protobuf message to the IR.
#pragma once

#include <onnx/onnx_pb.h>

#include "formats/onnx/tensor_reader.h"
#include "ir/graph.h"

namespace clew::formats {

/// Upgrades the nodes and infers types. Takes the main graph's weights out of `proto`, so they are not in memory twice.
ir::Model import_model(onnx::ModelProto proto, TensorReader tensors);

}  // namespace clew::formats
