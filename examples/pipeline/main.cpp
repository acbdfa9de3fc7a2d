#include <fmt/format.h>

#include "jpeg.h"
#include "pipeline.h"
#include "support/arguments.h"
#include "support/text.h"
#include "support/three_ways.h"

namespace pipeline {
namespace {

struct Settings {
  std::string photograph = EXAMPLE_DIR "/china.jpg", classifier = MODEL_DIR "/resnet18.onnx", save;
};

void classify(const Settings& settings) {
  const Tensor<uint8_t> image = read_jpeg(settings.photograph);
  const TopFive top_five{load(settings.classifier).as<Tensor<float>(Tensor<float>)>()};
  auto model = trace(top_five, Input<uint8_t>{"image", {"height", "width", 3}});
  const auto labels = top_five.classifier.metadata().find("labels");
  if (labels == top_five.classifier.metadata().end()) {
    throw std::runtime_error(settings.classifier + ": its metadata has no 'labels', with the name of a class a line");
  }
  model.set_metadata("labels", labels->second);
  if (!settings.save.empty()) model.save(settings.save);

  fmt::println("Classifying {} by {} pixels", image.shape()[1], image.shape()[0]);
  example::run_three_ways(model.cut({}, {"probabilities"}), {image}, [&] { return top_five(image).probabilities; });
  const auto [classes, probabilities] = compile(model, {.fallback = false})(image);
  const std::vector<std::string> names = example::lines_of(labels->second);
  for (int64_t i = 0; i < classes.size(); ++i) {
    fmt::println("{:6.2f}%  {}", 100 * probabilities.at({i}), names.at(classes.at({i})));
  }
}

}  // namespace
}  // namespace pipeline

int main(int argc, char** argv) {
  pipeline::Settings s;
  return example::run(argc, argv, "Names the five likeliest subjects of a photograph.",
                      {{"PHOTOGRAPH", "A JPEG file", &s.photograph},
                       {"--model", "The classifier, as export_classifier.py writes it", &s.classifier},
                       {"--save", "Save the whole pipeline as ONNX", &s.save}},
                      [&] { pipeline::classify(s); });
}
