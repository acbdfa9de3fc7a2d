#include "activations.h"

#include <fmt/format.h>

namespace amp {
namespace {

constexpr float usual_slope = 0.01F;

float parameter(Setting& setting, const std::string& key, float usual) {
  const auto given = setting.is_object() ? setting.find(key) : std::nullopt;
  return given ? given->real() : usual;
}

Activation leaky_relu(Setting& setting) {
  const float slope = parameter(setting, "negative_slope", usual_slope);
  return [=](const Signal& x) { return op::LeakyRelu(x, {.alpha = slope}); };
}

Activation parametric_relu(Setting& setting, int64_t channels) {
  const auto given = setting.is_object() ? setting.find("negative_slopes") : std::nullopt;
  if (!given) return leaky_relu(setting);
  const std::vector<float> numbers = given->reals();
  if (std::ssize(numbers) != channels && numbers.size() != 1)
    given->fail(fmt::format("has {} entries for {} channels", numbers.size(), channels));
  const auto slopes = Tensor<float>::copy_of({std::ssize(numbers)}, numbers);
  return [=](const Signal& x) { return op::PRelu(x, slopes); };
}

Activation leaky_hardtanh(Setting& setting) {
  const float low = parameter(setting, "min_val", -1), low_slope = parameter(setting, "min_slope", usual_slope);
  const float high = parameter(setting, "max_val", 1), high_slope = parameter(setting, "max_slope", usual_slope);
  return [=](const Signal& x) {
    return op::Where(x < low, (x - low) * low_slope + low, op::Where(x > high, (x - high) * high_slope + high, x));
  };
}

Activation activation_named(const std::string& name, Setting& setting, int64_t channels) {
  if (name == "Tanh") return [](const Signal& x) { return op::Tanh(x); };
  if (name == "Sigmoid") return [](const Signal& x) { return op::Sigmoid(x); };
  if (name == "Softsign") return [](const Signal& x) { return op::Softsign(x); };
  if (name == "ReLU") return [](const Signal& x) { return op::Relu(x); };
  if (name == "SiLU") return [](const Signal& x) { return x * op::Sigmoid(x); };
  if (name == "Hardswish") return [](const Signal& x) { return op::HardSwish(x); };
  if (name == "Hardtanh") return [](const Signal& x) { return op::Clip(x, -1, 1); };
  if (name == "LeakyReLU") return leaky_relu(setting);
  if (name == "PReLU") return parametric_relu(setting, channels);
  if (name == "LeakyHardtanh" || name == "LeakyHardTanh") return leaky_hardtanh(setting);
  setting.fail(fmt::format("is {:?}, which is not supported", name));
}

std::vector<Signal> halves(const Signal& x) { return op::Split(x, {.axis = 1, .num_outputs = 2}); }

}  // namespace

Activation read_activation(Setting setting, int64_t channels) {
  if (!setting.is_object()) return activation_named(setting.text(), setting, channels);
  Activation activation = activation_named(setting["type"].text(), setting, channels);
  setting.refuse_unread();
  return activation;
}

Activation gated(const Activation& activation, const Activation& gate) {
  return [=](const Signal& x) {
    const std::vector<Signal> half = halves(x);
    return activation(half[0]) * gate(half[1]);
  };
}

Activation blended(const Activation& activation, const Activation& share) {
  return [=](const Signal& x) {
    const std::vector<Signal> half = halves(x);
    const Signal wet = share(half[1]);
    return wet * activation(half[0]) + (1 - wet) * half[0];
  };
}

}  // namespace amp
