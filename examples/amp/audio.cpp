#include "audio.h"

#include <sndfile.hh>
#include <stdexcept>

#include "support/benchmark.h"

namespace amp {

Audio read_audio(const std::string& path) {
  SndfileHandle file(path);
  if (file.error() != 0) throw std::runtime_error("cannot read " + path + ": " + file.strError());
  const int64_t channels = file.channels();
  Audio audio{file.samplerate(), std::vector<std::vector<float>>(channels)};
  constexpr int64_t frames_at_once = 4096;
  std::vector<float> interleaved(frames_at_once * channels);
  while (const int64_t frames = file.readf(interleaved.data(), frames_at_once)) {
    for (int64_t i = 0; i < frames * channels; ++i) audio.channels[i % channels].push_back(interleaved[i]);
  }
  if (file.error() != 0) throw std::runtime_error("cannot read " + path + ": " + file.strError());
  return audio;
}

void write_wav(const Audio& audio, const std::string& path) {
  const int64_t channels = std::ssize(audio.channels), frames = std::ssize(audio.channels[0]);
  std::vector<float> interleaved(frames * channels);
  for (int64_t i = 0; i < frames * channels; ++i) interleaved[i] = audio.channels[i % channels][i / channels];
  SndfileHandle file(path, SFM_WRITE, SF_FORMAT_WAV | SF_FORMAT_FLOAT, static_cast<int>(channels),
                     static_cast<int>(audio.sample_rate));
  if (file.error() != 0 || file.writef(interleaved.data(), frames) != frames)
    throw std::runtime_error("cannot write " + path + ": " + file.strError());
}

Audio strummed_chord(int64_t sample_rate) {
  std::vector<float> mix(2 * sample_rate);
  int64_t start = 0;
  uint32_t seed = 0;
  for (const double hertz : {82.41, 123.47, 164.81, 207.65, 246.94, 329.63}) {
    // Karplus and Strong's string: noise that circles in a delay line, and is smoothed on each round.
    std::vector<float> string(1 + static_cast<size_t>(static_cast<double>(sample_rate) / hertz));
    for (float& sample : string) sample = static_cast<float>(example::scramble(++seed)) * 0x1p-32F - 0.5F;
    for (size_t i = 0; start + i < mix.size(); ++i) {
      float& sample = string[i % string.size()];
      mix[start + i] += 0.3F * sample;
      sample = 0.498F * (sample + string[(i + 1) % string.size()]);
    }
    start += sample_rate / 25;
  }
  return {sample_rate, {mix}};
}

}  // namespace amp
