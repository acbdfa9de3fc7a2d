// Walks the trees of a forest for each row of a matrix.
#pragma once

#include "native/lower/forest_tables.h"

namespace clew::native {

/// Gives [part, row, target]: what each part's leaves come to. It may have more rows and targets than there are.
/// `x` has the type of the weights, and the features that the trees read.
Lazy walk_forest(Builder& b, const ForestTables& forest, Lazy x);

}  // namespace clew::native
