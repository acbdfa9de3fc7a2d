// All that lies between a photograph and its likeliest classes, around a classifier that was made elsewhere.
#pragma once

#include <clew/clew.h>

namespace pipeline {

using namespace clew;

/// The classifier sees the middle 95% of the shorter side, as when it was evaluated.
constexpr int64_t crop = 224, shorter_side = 235;

/// From [height, width, 3] to [1, 3, crop, crop]. The filter is Pillow's bicubic one.
inline Tensor<float> resize_and_crop(const Tensor<uint8_t>& image) {
  const Tensor<int64_t> size = op::Shape(image, {.end = 2});
  const Tensor<int64_t> scaled = size * shorter_side / op::ReduceMin(size);
  const Tensor<float> planes = op::Transpose(op::Cast<float>(image), {.perm = {2, 0, 1}})[new_axis];
  const Tensor<float> resized =
      op::Resize(planes, none, none, scaled,
                 {.antialias = 1, .axes = {2, 3}, .cubic_coeff_a = -0.5, .exclude_outside = 1, .mode = "cubic"});
  const Tensor<int64_t> corner = op::Cast<int64_t>(op::Round((scaled - crop) / 2.0));
  return op::Clip(op::Slice(resized, corner, corner + crop, {2, 3}), 0, 255).shaped({1, 3, crop, crop});
}

/// By ImageNet's mean and deviation of each colour.
inline Tensor<float> normalise(const Tensor<float>& colours) {
  const auto mean = Tensor<float>::copy_of({3, 1, 1}, {0.485, 0.456, 0.406});
  const auto deviation = Tensor<float>::copy_of({3, 1, 1}, {0.229, 0.224, 0.225});
  return (colours / 255 - mean) / deviation;
}

struct Guesses {
  Tensor<int64_t> classes;
  Tensor<float> probabilities;
};

struct TopFive {
  /// From [1, 3, crop, crop] to a score for each class.
  TypedModel<Tensor<float>(Tensor<float>)> classifier;

  Guesses operator()(const Tensor<uint8_t>& image) const {
    const Tensor<float> scores = classifier(normalise(resize_and_crop(image)))[0];
    const auto [probabilities, classes] = op::TopK(op::Softmax(scores), {5});
    return {classes, probabilities};
  }
};

}  // namespace pipeline
