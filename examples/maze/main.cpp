#include <fmt/format.h>

#include <stdexcept>

#include "maze_file.h"
#include "support/arguments.h"
#include "support/three_ways.h"
#include "walker.h"

using namespace clew;

namespace {

void walk_maze(const example::Arguments& arguments) {
  const Tensor<uint8_t> grid = maze::read_maze(arguments.file);
  const Model model = arguments.built_in ? Model(trace(maze::Walker{grid}))
                                         : Model(trace(maze::walk, Input<uint8_t>{"maze", {"rows", "columns"}}));
  const std::vector<Value> inputs(arguments.built_in ? 0 : 1, grid);

  // A lost walker uses up all its steps, which only native code does quickly.
  if (Tensor<uint8_t>(model.call(inputs)[0]).size() == 0) {
    throw std::runtime_error("the walker did not get home; is there a gap in the outer wall?");
  }
  fmt::println("Walking a maze of {} rows and {} columns", grid.shape()[0], grid.shape()[1]);
  const Tensor<uint8_t> path(example::run_three_ways(model, inputs, [&] { return maze::walk(grid); }));
  if (!arguments.save.empty()) model.save(arguments.save);
  fmt::println("Home after {} steps:\n{}", path.size() - 1, std::string(path.values().begin(), path.values().end()));
}

}  // namespace

int main(int argc, char** argv) {
  return example::run(argc, argv, "Walks a text maze from its bottom-left cell, facing east, and prints the headings.",
                      EXAMPLE_DIR "/maze.txt", walk_maze);
}
