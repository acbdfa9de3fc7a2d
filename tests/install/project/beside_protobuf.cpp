// Three protobufs work in one process: the program's, Clew's and ONNX Runtime's.
#include <clew/clew.h>
#include <google/protobuf/descriptor.pb.h>

#include <iostream>
using namespace clew;

std::string round_trip(const std::string& name) {
  google::protobuf::FileDescriptorProto written, read;
  written.set_name(name);
  return read.ParseFromString(written.SerializeAsString()) ? read.DebugString() : "";
}

int main() {
  std::cout << round_trip("before");
  const Tensor<float> x = {1, 2};
  trace([](Tensor<float> y) { return y + y; }, x).save("twice.onnx");
  const auto twice = load("twice.onnx").as<Tensor<float>(Tensor<float>)>();
  std::cout << compile(twice)(x) << ' ' << compile(twice, {.backend = Backend::ort})(x) << '\n';
  std::cout << round_trip("after");
}
