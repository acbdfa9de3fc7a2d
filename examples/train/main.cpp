#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "sample.h"
#include "step.h"
#include "support/arguments.h"
#include "support/benchmark.h"
#include "support/progress.h"

using namespace clew;
using mnist::Digits;
using mnist::LeNet;

namespace {

constexpr int64_t batch_size = 50;

struct Settings {
  std::string sample = MODEL_DIR "/mnist_5k.csv", output = "lenet.safetensors", save;
  int64_t epochs = 20, seed = 0, threads = 0;
  double rate = 0.003;
};

LeNet fit(const Digits& digits, const Settings& settings) {
  std::mt19937 random(settings.seed);
  std::vector<int64_t> order(digits.labels.size());
  std::iota(order.begin(), order.end(), 0);
  const auto batch_at = [&](int64_t place) {
    const auto chosen =
        Tensor<int64_t>::copy_of({batch_size}, std::span(order).subspan(place * batch_size, batch_size));
    return Digits{digits.images[chosen], digits.labels[chosen]};
  };

  const example::Stopwatch compiling;
  const auto first = train::State::from(train::untrained(random));
  const auto model = trace(train::step, first, batch_at(0), Input<float>{"rate", {}});
  auto step = stream(model, first, {.threads = static_cast<int>(settings.threads)});
  fmt::println("Compiled the step in {:.2f} s", compiling.seconds());

  const example::Stopwatch training;
  const int64_t batches = std::ssize(order) / batch_size, steps = settings.epochs * batches;
  for (int64_t epoch = 0, done = 0; epoch < settings.epochs; ++epoch) {
    std::ranges::shuffle(order, random);
    double total = 0;
    for (int64_t place = 0; place < batches; ++place) {
      const double rate = settings.rate * static_cast<double>(steps - done) / static_cast<double>(steps);
      total += step(batch_at(place), rate).item();
      const double loss = total / static_cast<double>(place + 1);
      example::show_progress(++done, steps, fmt::format("epoch {}  loss {:.4f}", epoch + 1, loss));
    }
  }
  fmt::println("{} steps of {} digits took {:.2f} s", steps, batch_size, training.seconds());
  return step.state().as<train::State>().weights;
}

void train_lenet(const Settings& settings) {
  const auto held_out = load_weights<Digits>(EXAMPLE_DIR "/../mnist/digits.safetensors");
  const Digits digits = train::read_sample(settings.sample, held_out);
  if (digits.labels.size() < batch_size) {
    throw std::runtime_error(fmt::format("{} has {} digits that are not held out, but a batch takes {}",
                                         settings.sample, digits.labels.size(), batch_size));
  }
  fmt::println("Training on {} digits", digits.labels.size());
  const LeNet net = fit(digits, settings);

  const int64_t right = np::sum(np::argmax(execute(net, held_out.images), 1) == held_out.labels).item();
  fmt::println("{} of {} held-out digits are right.", right, held_out.labels.size());
  save_weights(settings.output, net);
  fmt::println("Wrote {}", settings.output);
  if (!settings.save.empty()) {
    trace(net, Input<uint8_t>{"images", {"count", 1, 28, 28}}).save(settings.save);
    fmt::println("Wrote {}", settings.save);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  return example::run(
      argc, argv, "Trains LeNet on handwritten digits, with Adam.",
      {{"CSV", "A digit a line: 784 grey levels, then its label. `make example-train` fetches the default",
        &settings.sample},
       {"--epochs", "Passes over the digits", &settings.epochs},
       {"--rate", "The first learning rate, which falls to zero", &settings.rate},
       {"--seed", "For the first weights and the order of the digits", &settings.seed},
       {"--threads", "0 for one a core", &settings.threads},
       {"--output", "The safetensors file to write", &settings.output},
       {"--save", "Save the trained network as ONNX", &settings.save}},
      [&] { train_lenet(settings); });
}
