// An order of execution for the nodes of a graph that lists them in any order.
#pragma once

#include <onnx/onnx_pb.h>

#include <vector>

namespace clew::ops {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// Keeps the order if it is one already. Throws if there is a cycle.
std::vector<const onnx::NodeProto*> in_execution_order(const NodeProtos& nodes);

}  // namespace clew::ops
