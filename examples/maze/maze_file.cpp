#include "maze_file.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <vector>

namespace maze {

clew::Tensor<uint8_t> read_maze(const std::string& path) {
  const auto error = [&](const std::string& what) { return std::runtime_error(path + ": " + what); };
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::ifstream file(path);
  std::vector<uint8_t> cells;
  int64_t rows = 0, columns = 0, number = 0;
  for (std::string line; std::getline(file, line);) {
    if (++number == 1 && line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
    line.erase(line.find_last_not_of(" \t\r") + 1);
    if (line.empty()) continue;
    if (const size_t at = line.find_first_not_of("# ."); at != std::string::npos) {
      throw error(fmt::format("line {}, column {}: {:?} is neither a wall ('#') nor open (' ' or '.')", number, at + 1,
                              line[at]));
    }
    if (rows++ == 0) columns = std::ssize(line);
    if (std::ssize(line) != columns) {
      throw error(fmt::format("line {} is {} wide, but the first is {} wide", number, line.size(), columns));
    }
    cells.insert(cells.end(), line.begin(), line.end());
  }
  if (!file.eof()) throw error(std::strerror(errno));
  if (rows < 3 || columns < 4) throw error("a maze needs at least 3 rows and 4 columns");
  const int64_t home = (rows - 2) * columns + 1;
  if (cells[home] == '#' || cells[home + 1] == '#') {
    throw error("the walker cannot leave home: the bottom-left cell and the one to its east must be open");
  }
  return clew::Tensor<uint8_t>::copy_of({rows, columns}, cells);
}

}  // namespace maze
