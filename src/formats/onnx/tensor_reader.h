// The elements of a model's tensors, wherever they are kept.
#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <string>

#include "formats/files.h"

namespace clew::formats {

class TensorReader {
 public:
  /// External data may lie under `folder`, under that of a file that `model` links to, or in the same download cache.
  explicit TensorReader(std::filesystem::path folder = {}, std::filesystem::path model = {})
      : folder_(std::move(folder)), model_(std::move(model)) {}
  /// For a model that was never a file: the external data of each tensor is the array at its location.
  explicit TensorReader(std::map<std::string, Array> arrays) : arrays_(std::move(arrays)) {}

  Array read(const onnx::TensorProto& proto);
  /// Takes the elements out of the message, rather than copying them, if they are many.
  Array take(onnx::TensorProto& proto);
  /// Makes it dense.
  Array read(const onnx::SparseTensorProto& proto);

 private:
  Array read_external(const onnx::TensorProto& proto);
  const FileBytes& open(const std::string& location, const std::string& tensor);

  std::filesystem::path folder_, model_;
  std::map<std::string, FileBytes> files_;
  std::map<std::string, Array> arrays_;
};

}  // namespace clew::formats
