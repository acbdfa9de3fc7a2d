#include <clew/library.h>
#include <clew/stream.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "audio.h"
#include "nam_file.h"
#include "support/arguments.h"
#include "support/benchmark.h"

using namespace clew;
using amp::Amplifier;
using amp::State;

namespace {

constexpr int64_t largest_block = 512;

struct Settings {
  std::string input, model = EXAMPLE_DIR "/tiny.nam", output = "amp.wav", save, library, target;
};

/// The state has defaults, so that a saved model knows how to start.
auto trace_from(const State& first, const Amplifier& amplifier) {
  State inputs;
  for (const Tensor<float>& part : first) {
    const auto shape = part.shape();
    const std::vector<Dim> dims(shape.begin(), shape.end());
    inputs.push_back(Input<float>{fmt::format("state.{}", inputs.size()), dims, part});
  }
  const auto step = [&](const State& state, const Tensor<float>& x) {
    const auto [next, y] = amplifier.network(state, x);
    return amp::Step{named("next", next), named("y", y.shaped({"n"}))};
  };
  return trace(step, inputs, Input<float>{"x", {"n"}});
}

/// As an audio host calls a plug-in: in place, and with any number of samples up to the one that it announced.
void process_in_blocks(Stream& stream, std::span<float> samples) {
  for (uint32_t call = 0; !samples.empty(); ++call) {
    const auto block = samples.first(std::min<size_t>(example::scramble(call) % (largest_block + 1), samples.size()));
    stream.process(block, block);
    samples = samples.subspan(block.size());
  }
}

/// Silence runs through it first, or the sound would start with a thump.
Stream prewarmed_stream(const Amplifier& amplifier) {
  Stream prepared = stream(trace_from(amplifier.first_state, amplifier), amplifier.first_state, {.threads = 1});
  prepared.prepare({{"n", largest_block}});
  std::vector<float> silence(amplifier.prewarm_samples);
  process_in_blocks(prepared, silence);
  return prepared;
}

amp::Audio dry_audio(const Settings& settings, const Amplifier& amplifier) {
  if (settings.input.empty()) return amp::strummed_chord(amplifier.sample_rate.value_or(amp::usual_sample_rate));
  amp::Audio audio = amp::read_audio(settings.input);
  if (amplifier.sample_rate && audio.sample_rate != *amplifier.sample_rate) {
    throw std::runtime_error(fmt::format("{} is at {} Hz, but the model is for {} Hz: resample it first",
                                         settings.input, audio.sample_rate, *amplifier.sample_rate));
  }
  return audio;
}

void amplify(amp::Audio& audio, const Stream& prepared) {
  std::vector<Stream> streams(audio.channels.size(), prepared);
  const auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < streams.size(); ++i) process_in_blocks(streams[i], audio.channels[i]);
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  const double seconds = static_cast<double>(audio.channels[0].size()) / static_cast<double>(audio.sample_rate);
  fmt::println("{} x {:.3g} s at {} Hz took {:.3g} ms, in blocks of 0 to {} samples", streams.size(), seconds,
               audio.sample_rate, taken.count(), largest_block);
}

void export_model(const Settings& settings, const Amplifier& amplifier, const Values& settled) {
  State first;
  for (const Value& part : settled) first.emplace_back(part);
  const auto model = trace_from(first, amplifier);
  if (!settings.save.empty()) {
    model.save(settings.save);
    fmt::println("Wrote {}", settings.save);
  }
  if (!settings.library.empty()) {
    const LibraryFiles files =
        compile_library(model, first, settings.library, {.target = settings.target, .max = {{"n", largest_block}}});
    fmt::println("Wrote {} and {}", files.header, files.library);
  }
}

void play(const Settings& settings) {
  if (!settings.target.empty() && settings.library.empty()) throw std::runtime_error("--target needs --library");
  const Amplifier amplifier = amp::read_nam(settings.model);
  const Stream prepared = prewarmed_stream(amplifier);
  if (!settings.save.empty() || !settings.library.empty()) {
    export_model(settings, amplifier, prepared.state());
    if (settings.input.empty()) return;
  }
  amp::Audio audio = dry_audio(settings, amplifier);
  amplify(audio, prepared);
  amp::write_wav(audio, settings.output);
  fmt::println("Wrote {}", settings.output);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  return example::run(
      argc, argv, "Plays sound through a guitar amplifier from Neural Amp Modeler.",
      {{"WAV", "The input (default: a strummed chord, or none with --save or --library)", &settings.input},
       {"--model", "A .nam file: WaveNet or LSTM", &settings.model},
       {"--output", "The WAV file to write", &settings.output},
       {"--save", "Save the model as ONNX, where each output next.* feeds the input state.*", &settings.save},
       {"--library", "Build the model as a C library, DIR/NAME", &settings.library},
       {"--target", "The library's platform, such as wasm32 (default: this one)", &settings.target}},
      [&] { play(settings); });
}
