// ONNX's text syntax, written so that it reads back as the same model.
#pragma once

#include <onnx/onnx_pb.h>

#include <string>

namespace clew::formats {

/// For a model that export made. Throws for a tensor that the syntax cannot hold.
std::string to_text(const onnx::ModelProto& model);

}  // namespace clew::formats
