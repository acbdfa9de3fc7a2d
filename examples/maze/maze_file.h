// Reads a maze that is drawn as text.
#pragma once

#include <clew/tensor.h>

#include <string>

namespace maze {

/// The characters, as [rows, columns]: '#' is a wall, and a space or '.' is open. Throws, naming the line, unless they
/// form a rectangle in which the bottom-left cell and the one to its east are open.
clew::Tensor<uint8_t> read_maze(const std::string& path);

}  // namespace maze
