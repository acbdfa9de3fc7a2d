#include "nam_file.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "activations.h"
#include "lstm.h"
#include "support/text.h"
#include "weights.h"

namespace amp {
namespace {

void expect_if_given(Setting& config, const std::string& key, int64_t only_count) {
  if (const auto given = config.find(key)) given->expect(only_count);
}

/// Newer files list every option of a layer, also those that they do not use.
void refuse_unusual_options(Setting& config) {
  expect_if_given(config, "groups_input", 1);
  expect_if_given(config, "groups_input_mixin", 1);
  if (auto residual = config.find("layer1x1")) {
    if (!(*residual)["active"].flag()) residual->fail("must be active");
    expect_if_given(*residual, "groups", 1);
    residual->refuse_unread();
  }
  for (const char* key : {"head1x1", "conv_pre_film", "conv_post_film", "input_mixin_pre_film", "input_mixin_post_film",
                          "activation_pre_film", "activation_post_film", "layer1x1_post_film", "head1x1_post_film"}) {
    auto option = config.find(key);
    if (option && (option->is_object() ? (*option)["active"] : *option).flag()) option->fail("is not supported");
  }
  // This only tells how a player may drop channels to save time.
  config.find("slimmable");
}

struct FilterShape {
  int64_t inputs, outputs, taps = 1, dilation = 1;
  bool has_bias = false;
};

Filter take_filter(Weights& weights, const FilterShape& shape) {
  Filter filter{.taps = weights.take_matrices(shape.inputs, shape.outputs, shape.taps), .dilation = shape.dilation};
  if (shape.has_bias) filter.bias = weights.take_vector(shape.outputs);
  return filter;
}

/// "none", "gated" or "blended". Older files have a flag in its place.
std::string read_gating(Setting& config, size_t layer, size_t layers) {
  const auto modes = config.find("gating_mode"), is_gated = config.find("gated");
  if (!modes) return is_gated && is_gated->flag() ? "gated" : "none";
  const Setting setting = modes->for_each_of(layers)[layer];
  std::string mode = setting.text();
  if (mode != "none" && mode != "gated" && mode != "blended")
    setting.fail(fmt::format("is {:?}, which is not supported", mode));
  return mode;
}

std::vector<Layer> read_layers(Setting& config, Weights& weights, int64_t channels, int64_t bottleneck) {
  const std::vector<Setting> dilations = config["dilations"].items();
  const size_t count = dilations.size();
  const auto taps = config[config.find("kernel_size") ? "kernel_size" : "kernel_sizes"].for_each_of(count);
  const auto activations = config["activation"].for_each_of(count);
  const auto gates = config.find("secondary_activation");
  std::vector<Layer> layers;
  for (size_t i = 0; i < count; ++i) {
    const std::string gating = read_gating(config, i, count);
    Activation activation = read_activation(activations[i], bottleneck);
    if (gating != "none") {
      Activation gate = [](const Signal& x) { return op::Sigmoid(x); };
      // The older flag always means a sigmoid.
      if (gates && config.find("gating_mode")) gate = read_activation(gates->for_each_of(count)[i], bottleneck);
      activation = gating == "gated" ? gated(activation, gate) : blended(activation, gate);
    }
    const int64_t width = gating == "none" ? bottleneck : 2 * bottleneck;
    layers.push_back({.dilated = take_filter(weights, {channels, width, taps[i].count(), dilations[i].count(), true}),
                      .mixin = take_filter(weights, {1, width}),
                      .residual = take_filter(weights, {.inputs = bottleneck, .outputs = channels, .has_bias = true}),
                      .activation = activation});
  }
  return layers;
}

FilterShape read_head_shape(Setting& config, int64_t inputs) {
  auto head = config.find("head");
  if (!head) return {.inputs = inputs, .outputs = config["head_size"].count(), .has_bias = config["head_bias"].flag()};
  const auto dilation = head->find("head_dilation");
  const FilterShape shape{inputs, (*head)["out_channels"].count(), (*head)["kernel_size"].count(),
                          dilation ? dilation->count() : 1, (*head)["bias"].flag()};
  head->refuse_unread();
  return shape;
}

Amplifier read_wavenet(Setting& config, Weights& weights) {
  expect_if_given(config, "in_channels", 1);
  // The scale that counts is the last weight.
  config.find("head_scale");
  const std::vector<Setting> arrays = config["layers"].items();
  config.refuse_unread();

  WaveNet network;
  int64_t inputs = 1, head_size = 0;
  for (Setting array : arrays) {
    refuse_unusual_options(array);
    array["input_size"].expect(inputs);
    array["condition_size"].expect(1);
    const int64_t channels = array["channels"].count();
    const Setting bottleneck = array.find("bottleneck").value_or(array["channels"]);
    if (!network.arrays.empty()) bottleneck.expect(head_size);
    const FilterShape head = read_head_shape(array, bottleneck.count());
    network.arrays.push_back({.rechannel = take_filter(weights, {inputs, channels}),
                              .layers = read_layers(array, weights, channels, bottleneck.count()),
                              .head = take_filter(weights, head)});
    array.refuse_unread();
    inputs = channels, head_size = head.outputs;
  }
  if (head_size != 1) arrays.back().fail(fmt::format("must have a head of 1 channel, not {}", head_size));
  network.head_scale = weights.take_number();
  if (network.reach() > Setting::largest_count)
    config.fail(fmt::format("looks back {} samples, and the most is {}", network.reach(), Setting::largest_count));
  return {.network = network, .first_state = network.first_state(), .prewarm_samples = network.reach() + 1};
}

Amplifier read_lstm(Setting& config, Weights& weights, int64_t sample_rate) {
  config["input_size"].expect(1);
  expect_if_given(config, "in_channels", 1);
  expect_if_given(config, "out_channels", 1);
  const int64_t hidden = config["hidden_size"].count(), layers = config["num_layers"].count();
  config.refuse_unread();

  Lstm network;
  State first_state;
  for (int64_t i = 0; i < layers; ++i) {
    const int64_t inputs = i == 0 ? 1 : hidden;
    const Tensor<float> both = weights.take_matrices(inputs + hidden, 4 * hidden, 1)[0];
    network.layers.push_back({both[slice(0, inputs)], both[slice(inputs)], weights.take_vector(4 * hidden)});
    first_state.push_back(weights.take_vector(hidden));
    first_state.push_back(weights.take_vector(hidden));
  }
  network.head = weights.take_vector(hidden);
  network.head_bias = weights.take_number();
  return {.network = network, .first_state = first_state, .prewarm_samples = sample_rate / 2};
}

std::optional<int64_t> read_sample_rate(Setting& file) {
  constexpr float unknown = -1;
  const auto rate = file.find("sample_rate");
  return rate && rate->real() != unknown ? std::optional(rate->count()) : std::nullopt;
}

void check_version(const Setting& version) {
  for (const char* known : {"0.5.", "0.6.", "0.7."}) {
    if (version.text().starts_with(known)) return;
  }
  version.fail(fmt::format("is {:?}, but only 0.5 to 0.7 are supported", version.text()));
}

Amplifier read_model(Setting model) {
  check_version(model["version"]);
  std::optional<int64_t> sample_rate = read_sample_rate(model);
  if (model["architecture"].text() == "SlimmableContainer") {
    // It holds one amplifier in several sizes, with the best last.
    model = model["config"]["submodels"].items().back()["model"];
    check_version(model["version"]);
    if (!sample_rate) sample_rate = read_sample_rate(model);
  }
  const std::string architecture = model["architecture"].text();
  if (architecture != "WaveNet" && architecture != "LSTM")
    model["architecture"].fail(fmt::format("is {:?}, but only WaveNet and LSTM are supported", architecture));
  Setting config = model["config"];
  Weights weights(model["weights"].reals());
  Amplifier amplifier = architecture == "LSTM" ? read_lstm(config, weights, sample_rate.value_or(usual_sample_rate))
                                               : read_wavenet(config, weights);
  weights.refuse_rest();
  amplifier.sample_rate = sample_rate;
  return amplifier;
}

}  // namespace

Amplifier read_nam(const std::string& path) {
  const std::string text = example::read_text(path);
  try {
    return read_model(Setting(nlohmann::json::parse(text)));
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(fmt::format("{}: this is not JSON: {}", path, error.what()));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", path, error.what()));
  }
}

}  // namespace amp
