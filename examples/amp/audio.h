// Sound in memory and in files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace amp {

struct Audio {
  int64_t sample_rate;
  /// At least one, and all of one length.
  std::vector<std::vector<float>> channels;
};

/// A WAV file, or any other that libsndfile reads.
Audio read_audio(const std::string& path);
/// As floats, which do not clip.
void write_wav(const Audio& audio, const std::string& path);

/// Two seconds of an E major chord, strummed on plucked strings.
Audio strummed_chord(int64_t sample_rate);

}  // namespace amp
