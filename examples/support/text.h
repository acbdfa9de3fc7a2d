// Reading a text file as people save them.
#pragma once

#include <cerrno>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string>

namespace example {

/// Without a byte-order mark, and with each line ended by a line feed alone.
inline std::string read_text(const std::string& path) {
  std::ifstream file(path);
  std::string text;
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with('\r')) line.pop_back();
    text += line + '\n';
  }
  if (!file.eof()) throw std::runtime_error(path + ": " + std::strerror(errno));
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  return text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text;
}

}  // namespace example
