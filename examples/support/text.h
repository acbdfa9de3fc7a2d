// Reading and writing files, and text as people save it.
#pragma once

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace example {

inline std::string read_bytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  for (std::array<char, 4096> part{}; file; bytes.append(part.data(), file.gcount()))
    file.read(part.data(), part.size());
  if (!file.eof()) throw std::runtime_error(path + ": " + std::strerror(errno));
  return bytes;
}

inline void write_bytes(const std::string& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) throw std::runtime_error("cannot write " + path + ": " + std::strerror(errno));
}

/// Without a byte-order mark, and with each line ended by a line feed alone.
inline std::string read_text(const std::string& path) {
  std::istringstream file(read_bytes(path));
  std::string text;
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with('\r')) line.pop_back();
    text += line + '\n';
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  return text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text;
}

inline std::vector<std::string> lines_of(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace example
