// Model files that Clew itself would never write: old ones, odd ones and broken ones.
#pragma once

#include <onnx/defs/parser.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

#include "support/models.h"

namespace clew::test {

inline onnx::ModelProto proto_of(std::string_view graph, int opset = 21) {
  onnx::ModelProto proto;
  const auto status = onnx::OnnxParser::Parse(proto, model_source(graph, opset).c_str());
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
  return proto;
}

inline std::filesystem::path put(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace clew::test
