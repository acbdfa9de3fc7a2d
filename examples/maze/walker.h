// A model with nested control flow: it walks a maze, keeping its right hand on the wall, until it is home again.
#pragma once

#include <clew/clew.h>

namespace maze {

using namespace clew;

/// [row, column]
using Cell = Tensor<int64_t>;
/// One of the four below.
using Heading = Tensor<int64_t>;
/// The row, column and heading after each step, one after another.
using Log = Tensor<int64_t>;

inline const Heading east = '>', north = '^', west = '<', south = 'v';

inline Tensor<int64_t> choose(const Heading& heading, const Tensor<int64_t>& if_east, const Tensor<int64_t>& if_north,
                              const Tensor<int64_t>& if_west, const Tensor<int64_t>& if_south) {
  const auto west_or_south = [&] { return If(heading == west, [&] { return if_west; }, [&] { return if_south; }); };
  const auto not_east = [&] { return If(heading == north, [&] { return if_north; }, west_or_south); };
  return If(heading == east, [&] { return if_east; }, not_east);
}

inline Heading turn_left(const Heading& heading) { return choose(heading, north, west, south, east); }

inline Heading turn_right(const Heading& heading) { return For(3, heading, turn_left); }

inline Cell ahead(const Cell& at, const Heading& heading) {
  return at + choose(heading, {0, 1}, {-1, 0}, {0, -1}, {1, 0});
}

inline Tensor<bool> differ(const Cell& a, const Cell& b) { return op::ReduceSum(op::Abs(a - b)) > 0; }

/// Its tensors may be a model's inputs, or be concrete and become the model's constants.
struct Walker {
  /// [rows, columns], with '#' for a wall.
  Tensor<uint8_t> grid;
  Cell last_cell = op::Shape(grid) - 1;
  Cell home = op::Concat({last_cell[slice(0, 1)] - 1, Cell{1}}, {.axis = 0});

  /// Beyond its edge, the maze goes on as it is at the edge.
  Tensor<bool> is_wall(const Cell& cell) const {
    const Cell nearest = op::Min({op::Max({cell, Cell(0)}), last_cell});
    return op::Cast<int64_t>(op::GatherND(grid, nearest)) == '#';
  }

  Heading turn_away_from_walls(const Cell& at, const Heading& heading) const {
    return Loop(4, is_wall(ahead(at, heading)), heading, [&](const Heading& blocked) {
      const Heading turned = turn_left(blocked);
      return LoopReturn{is_wall(ahead(at, turned)), turned};
    });
  }

  LoopReturn<Log> step(const Log& log) const {
    const Heading heading = log[-1];
    const Cell at = ahead(log[slice(-3, -1)], heading);
    const Heading turned = turn_away_from_walls(at, turn_right(heading));
    return {differ(at, home), op::Concat({log, at, turned[new_axis]}, {.axis = 0})};
  }

  /// The headings, as text. There are none if the walker is not home after four steps for each cell.
  Tensor<uint8_t> operator()() const {
    const Log start = op::Concat({home, east[new_axis]}, {.axis = 0});
    const Log log = Loop(4 * op::Size(grid), true, start, [&](const Log& so_far) { return step(so_far); });
    const auto headings = [&] { return op::Cast<uint8_t>(log[slice(2, none, 3)]); };
    return named("path", If(differ(log[slice(-3, -1)], home), [] { return Tensor<uint8_t>::zeros({0}); }, headings));
  }
};

inline Tensor<uint8_t> walk(const Tensor<uint8_t>& grid) { return Walker{grid}(); }

}  // namespace maze
