// LeNet, which reads handwritten digits. The members' paths, such as "conv1.weight", name the weights in their file.
#pragma once

#include <clew/clew.h>

namespace mnist {

using namespace clew;

struct Digits {
  Tensor<uint8_t> images = Input<uint8_t>{"images", {"count", 1, 28, 28}};
  Tensor<int64_t> labels = Input<int64_t>{"labels", {"count"}};
};

struct Convolution {
  Tensor<float> weight, bias;

  Tensor<float> operator()(const Tensor<float>& x, int64_t pad) const {
    const Tensor<float> features = op::Relu(op::Conv(x, weight, bias, {.pads = {pad, pad, pad, pad}}));
    return op::MaxPool(features, {.kernel_shape = {2, 2}, .strides = {2, 2}}).Y;
  }
};

struct Dense {
  Tensor<float> weight, bias;

  Tensor<float> operator()(const Tensor<float>& x) const { return op::Gemm(x, weight, bias, {.transB = 1}); }
};

struct LeNet {
  Convolution conv1, conv2;
  Dense dense1, dense2, dense3;

  /// From [count, 1, 28, 28] grey levels, white on black, to [count, 10].
  Tensor<float> logits(const Tensor<uint8_t>& images) const {
    const Tensor<float> features = op::Flatten(conv2(conv1(op::Cast<float>(images) / 255, 2), 0));
    return dense3(op::Relu(dense2(op::Relu(dense1(features)))));
  }

  Tensor<float> operator()(const Tensor<uint8_t>& images) const {
    return named("probabilities", op::Softmax(logits(images)));
  }
};

}  // namespace mnist
