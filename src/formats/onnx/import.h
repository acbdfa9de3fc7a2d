// From protobuf messages to the IR. Nodes keep their opsets, and values have only their declared types.
#pragma once

#include <onnx/onnx_pb.h>

#include <memory>

#include "formats/onnx/tensor_reader.h"
#include "ir/graph.h"

namespace clew::formats {

/// Takes the main graph's weights out of `proto`, so that they are not in memory twice.
ir::Model import_model(onnx::ModelProto& proto, TensorReader tensors);

/// The function as `call` uses it: with its attributes filled in, and only the inputs and outputs that are present.
std::unique_ptr<ir::Graph> import_function_body(const onnx::FunctionProto& function, const onnx::NodeProto& call);

}  // namespace clew::formats
