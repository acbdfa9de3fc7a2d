// Leaves it to the caller to pair a classifier's scores with its classes.
#pragma once

#include "ir/graph.h"

namespace clew::passes {

/// A ZipMap that gave one of the model's outputs.
struct ZipMap {
  size_t output;
  std::string node;
  /// One for each column of the scores.
  Array classes;
};

/// Makes each such output the scores, but for the last `states`. The nodes are left for `remove_dead_code`.
std::vector<ZipMap> bypass_zip_maps(ir::Graph& graph, size_t states);

/// Throws unless the map takes scores of this shape. A negative size may be any.
void check_scores(const ZipMap& map, Sizes shape);

}  // namespace clew::passes
