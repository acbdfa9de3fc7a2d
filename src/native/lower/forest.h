// Decision trees, read from any of the three operators that hold them and checked.
#pragma once

#include "native/lower/operators.h"

namespace clew::native {

struct Forest {
  /// ONNX's numbers, and one more for a leaf.
  enum class Mode : uint8_t { at_most, below, at_least, above, equal, unequal, member, leaf };
  struct Node {
    /// Never `member`: a set is read as a chain of tests for equality.
    Mode mode = Mode::leaf;
    bool missing_is_true = false;
    int64_t feature = 0;
    double threshold = 0;
    size_t if_true = 0, if_false = 0;
    /// Of a leaf: what it gives to which targets.
    std::vector<std::pair<int64_t, double>> weights;
  };
  /// Branches may share nodes, but form no cycle.
  std::vector<Node> nodes;
  std::vector<size_t> roots;
  /// All the nodes, each after its children.
  std::vector<size_t> upwards;
  /// For each node, the one target that the leaves under it give to.
  static constexpr int64_t kNoTarget = -1, kManyTargets = -2;
  std::vector<int64_t> only_target;
};

/// From a TreeEnsembleRegressor or TreeEnsembleClassifier, whose leaves' attributes start with `prefix`.
Forest read_forest_by_ids(const Call& c, const std::string& prefix, int64_t targets);
/// From a TreeEnsemble.
Forest read_forest_by_positions(const Call& c, int64_t targets);

}  // namespace clew::native
