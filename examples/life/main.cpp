#include <fmt/format.h>

#include <bit>
#include <fstream>
#include <stdexcept>

#include "life.h"
#include "support/arguments.h"
#include "support/benchmark.h"

using namespace clew;
using life::Grid;

namespace {

struct Settings {
  int64_t size = 1024, steps = 200, threads = 0;
  std::string picture = "life.pbm", save;
  bool skips_check = false;
  Device device = Device::cpu;
};

Grid random_grid(int64_t size) {
  auto words = Tensor<uint32_t>::zeros({size, (size + 31) / 32});
  uint32_t position = 0;
  for (uint32_t& word : words.mutable_values()) word = example::scramble(position++);
  return Grid::from_words(words, size);
}

/// A byte for each cell, inside a dead border.
std::vector<uint8_t> as_bytes(const Grid& grid) {
  const int64_t size = grid.shape()[0], row_words = (size + 31) / 32;
  const Tensor<uint32_t> stored = grid.words();
  const std::span<const uint32_t> words = stored.values();
  std::vector<uint8_t> cells((size + 2) * (size + 2));
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j < size; ++j)
      cells[(i + 1) * (size + 2) + j + 1] = words[i * row_words + j / 32] >> j % 32 & 1;
  }
  return cells;
}

std::vector<uint8_t> evolve_bytes(std::vector<uint8_t> cells, int64_t size, int64_t steps) {
  const int64_t row = size + 2;
  std::vector<uint8_t> next(cells.size());
  for (; steps > 0; --steps, cells.swap(next)) {
    for (int64_t i = 1; i <= size; ++i) {
      const uint8_t *above = &cells[(i - 1) * row], *own = above + row, *below = own + row;
      uint8_t* result = &next[i * row];
      for (int64_t j = 1; j <= size; ++j) {
        const int neighbours =
            above[j - 1] + above[j] + above[j + 1] + own[j - 1] + own[j + 1] + below[j - 1] + below[j] + below[j + 1];
        result[j] = (neighbours | own[j]) == 3;
      }
    }
  }
  return cells;
}

/// A portable bitmap, in which live cells are black. Its bytes hold the leftmost cell in their highest bit.
void write_picture(const Grid& grid, const std::string& path) {
  const int64_t size = grid.shape()[0], row_words = (size + 31) / 32;
  const Tensor<uint32_t> words = grid.words();
  std::ofstream file(path, std::ios::binary);
  file << fmt::format("P4\n{0} {0}\n", size);
  for (int64_t i = 0; i < size; ++i) {
    const std::span<const uint32_t> cells = words.values().subspan(i * row_words);
    std::string row((size + 7) / 8, '\0');
    for (int64_t j = 0; j < size; ++j)
      row[j / 8] = static_cast<char>(row[j / 8] | (cells[j / 32] >> j % 32 & 1) << (7 - j % 8));
    file << row;
  }
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

void play(const Settings& settings) {
  const auto& [size, steps, threads, picture, save, skips_check, device] = settings;
  const Grid first = random_grid(size);
  const auto model = trace(life::evolve, Input<quant::Bit>{"cells", {size, size}}, Input<int64_t>{"steps", {}});
  const auto evolve = compile(model, {.threads = static_cast<int>(threads), .fallback = false, .device = device});
  Grid last;
  const double seconds = example::best_seconds([&] { last = evolve(first, steps); });

  int64_t alive = 0;
  for (const uint32_t word : last.words().values()) alive += std::popcount(word);
  fmt::println("{0} x {0} cells in {1} bytes: {2:.3g} bits a cell", size, last.bytes(),
               8.0 * static_cast<double>(last.bytes()) / static_cast<double>(std::max<int64_t>(last.size(), 1)));
  fmt::println("{} alive after {} steps, at {:.4g} ms a step", alive, steps, example::ms_each(seconds, steps));
  fmt::print("{}", example::where_it_ran(device, evolve.explain()));
  if (!skips_check) {
    if (evolve_bytes(as_bytes(first), size, steps) != as_bytes(last)) {
      throw std::runtime_error("the result differs from that of a byte for each cell");
    }
    fmt::println("It matches plain C++ with a byte for each cell.");
  }
  if (!save.empty()) model.save(save);
  if (picture.empty()) return;
  write_picture(last, picture);
  fmt::println("Wrote {}", picture);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  return example::run(argc, argv, "Plays the Game of Life from a random grid, at one bit a cell.",
                      {{"--size", "The cells along each side", &settings.size},
                       {"--steps", "The generations", &settings.steps},
                       {"--threads", "0 for one a core", &settings.threads},
                       {"--device", "Where the kernels run", &settings.device},
                       {"--picture", "Where to draw the last grid; '' for nowhere", &settings.picture},
                       {"--save", "Save the model as ONNX", &settings.save},
                       {"--no-check", "Do not compare with a byte for each cell", &settings.skips_check}},
                      [&] { play(settings); });
}
