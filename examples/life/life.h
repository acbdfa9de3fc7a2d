// Conway's Game of Life at one bit a cell.
#pragma once

#include <clew/clew.h>

namespace life {

using namespace clew;
using Grid = Tensor<quant::Bit>;

/// Cells beyond the edges are dead. Each line works on the 32 cells of a word at once, and all become one kernel.
inline Grid step(const Grid& cells) {
  const auto beside = [](const Grid& row) { return shifted(row, 1, 1) + shifted(row, 1, -1); };
  const Grid above = shifted(cells, 0, 1), below = shifted(cells, 0, -1);
  const quant::Count neighbours = (beside(above) + above) + (beside(below) + below) + beside(cells);
  return (neighbours == 3) | (cells & (neighbours == 2));
}

inline Grid evolve(const Grid& cells, const Tensor<int64_t>& steps) { return For(steps, cells, step); }

}  // namespace life
