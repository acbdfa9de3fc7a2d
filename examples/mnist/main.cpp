#include <fmt/format.h>

#include "lenet.h"
#include "support/arguments.h"
#include "support/three_ways.h"

using namespace clew;

namespace {

/// Draws the first few digits side by side, each above what was read.
void draw(const Tensor<uint8_t>& images, const Tensor<int64_t>& read) {
  const int64_t shown = std::min<int64_t>(4, read.size());
  for (int64_t row = 2; row < 28; row += 2) {
    for (int64_t i = 0; i < shown; ++i) {
      for (int64_t column = 2; column < 26; ++column) fmt::print("{}", " .+#"[images.at({i, 0, row, column}) / 64]);
    }
    fmt::println("");
  }
  for (int64_t i = 0; i < shown; ++i) fmt::print("{:^24}", fmt::format("read as {}", read.at({i})));
  fmt::println("");
}

void classify(const example::Arguments& arguments) {
  const auto net = load_weights<mnist::LeNet>(EXAMPLE_DIR "/lenet.safetensors");
  const auto digits = load_weights<mnist::Digits>(arguments.file);
  const Model model = arguments.built_in ? Model(trace([&] { return net(digits.images); }))
                                         : Model(trace(net, Input<uint8_t>{"images", {"count", 1, 28, 28}}));
  const std::vector<Value> inputs(arguments.built_in ? 0 : 1, digits.images);

  fmt::println("Reading {} handwritten digits", digits.labels.size());
  const Tensor<float> probabilities(example::run_three_ways(model, inputs, [&] { return net(digits.images); }));
  const Tensor<int64_t> read = op::ArgMax(probabilities, {.axis = 1, .keepdims = 0});
  const int64_t right = op::ReduceSum(op::Cast<int64_t>(read == digits.labels)).item();
  if (!arguments.save.empty()) model.save(arguments.save);
  draw(digits.images, read);
  fmt::println("{} of {} are right.", right, read.size());
}

}  // namespace

int main(int argc, char** argv) {
  return example::run(argc, argv, "Classifies the digits in a safetensors file of images and labels.",
                      EXAMPLE_DIR "/digits.safetensors", classify);
}
