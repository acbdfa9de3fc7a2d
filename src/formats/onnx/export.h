// From the IR to protobuf messages.
#pragma once

#include <onnx/onnx_pb.h>

#include <memory>
#include <vector>

#include "ir/graph.h"

namespace clew::formats {

/// A model whose large tensors have no elements yet, so that a writer can take those from where they lie.
struct Exported {
  struct Weight {
    onnx::TensorProto* tensor;
    Array array;
    /// An initializer of the main graph that is not yet in its list. If not, it is a constant of a function.
    bool is_initializer;
  };

  std::unique_ptr<google::protobuf::Arena> arena = std::make_unique<google::protobuf::Arena>();
  onnx::ModelProto* model = google::protobuf::Arena::Create<onnx::ModelProto>(arena.get());
  std::vector<Weight> weights;
};

enum class Reader : uint8_t {
  /// Gets every type, and the inputs and outputs under their own names.
  anyone,
  /// Infers types for itself, and is told the names.
  runtime,
};

Exported export_model(const ir::Model& model, int opset, Reader reader);

}  // namespace clew::formats
