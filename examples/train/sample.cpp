#include "sample.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "support/text.h"

namespace train {
namespace {

using clew::Tensor;

constexpr size_t pixels = 784;

/// Empty unless the line is a list of numbers from 0 to 255.
std::vector<uint8_t> bytes_of(const std::string& line) {
  std::vector<uint8_t> bytes;
  for (const char *next = line.data(), *end = next + line.size();;) {
    const auto [stop, error] = std::from_chars(next, end, bytes.emplace_back());
    if (error != std::errc() || (stop != end && *stop != ',')) return {};
    if (stop == end) return bytes;
    next = stop + 1;
  }
}

bool is_among(std::span<const uint8_t> image, std::span<const uint8_t> images) {
  for (; !images.empty(); images = images.subspan(pixels)) {
    if (std::ranges::equal(image, images.first(pixels))) return true;
  }
  return false;
}

}  // namespace

mnist::Digits read_sample(const std::string& path, const mnist::Digits& held_out) {
  std::vector<uint8_t> images;
  std::vector<int64_t> labels;
  int64_t number = 0;
  for (const std::string& line : example::lines_of(example::read_text(path))) {
    ++number;
    if (line.empty()) continue;
    const std::vector<uint8_t> bytes = bytes_of(line);
    if (bytes.size() != pixels + 1 || bytes.back() > 9) {
      throw std::runtime_error(
          fmt::format("{}:{}: expected 784 grey levels from 0 to 255, then a label from 0 to 9", path, number));
    }
    const auto image = std::span(bytes).first(pixels);
    if (is_among(image, held_out.images.values())) continue;
    images.insert(images.end(), image.begin(), image.end());
    labels.push_back(bytes.back());
  }
  return {Tensor<uint8_t>::copy_of({std::ssize(labels), 1, 28, 28}, images), labels};
}

}  // namespace train
