// A forest as tables of integers, in which every step down every tree is the same few instructions, with no branch.
#pragma once

#include "native/lower/forest.h"
#include "native/lower/ml.h"

namespace clew::native {

/// What trees compare, in place of a row's features: unsigned integers, which have no NaN to allow for.
/// A row's first key is 0. Then come those of `ordered` for each of `missing`, and then one for each of `sets`.
struct Keys {
  /// A number's key is the sign bit, plus or minus its magnitude's bits. A NaN's is below or above all those.
  enum class Missing : uint8_t { lowest, highest };
  /// The key has the bit of the value that the feature equals, or the one above all those if it is NaN.
  struct Set {
    static constexpr int kValues = 31;
    int64_t feature;
    Numbers values;
  };
  /// Features, from the lowest up.
  std::vector<int64_t> ordered;
  /// Those that are needed, in order.
  std::vector<Missing> missing;
  std::vector<Set> sets;
  /// How many features a row needs.
  int64_t features_read = 0;

  /// Otherwise `ordered` has all the features up to its last.
  bool are_gathered() const { return !ordered.empty() && ordered.back() >= std::ssize(ordered); }
  int64_t first_ordered(size_t which_missing) const { return static_cast<int64_t>(1 + which_missing * ordered.size()); }
  int64_t first_set() const { return first_ordered(missing.size()); }
  int64_t count() const { return first_set() + std::ssize(sets); }
};

struct ForestTables {
  /// A link holds the place of a node's first child, above the `key_bits` that say which key it reads. A walk goes
  /// on to the second child, which is the next node, if that key is above the bound. Only sets need a mask for the key.
  /// A leaf reads key 0, and is its own first child. Its bound holds its weight, or else its row of `leaves`.
  enum NodeField : uint8_t { bound, link, mask };
  enum TreeField : uint8_t { root, depth };
  /// The walks that are under way at once. Each has a register, and x86-64 has four more for what they share.
  static constexpr int64_t kWalks = 11;

  Op combiner{};
  Keys keys;
  int key_bits = 0;
  /// [node, field], of the keys' type.
  Array nodes;
  /// [leaf, target], filled out to whole vectors of `lanes`. None if each tree serves one target, as in boosting.
  Array leaves;
  int lanes = 1;
  /// [part, group, tree, field]. A part is short enough to be summed in float, and a group has the trees of one target,
  /// or all if there are `leaves`. The deepest come first, and bare leaves fill it out to whole bundles.
  Array trees;
  /// The most trees in a group, without those leaves, and how many make a bundle.
  int64_t length = 0, bundle = 0;
  /// The trees' depths, added up.
  int64_t steps = 0, tree_count = 0;
};

/// `type` is that of the features and the weights. None if the tables would be too large.
std::optional<ForestTables> tabulate(const Forest& forest, int64_t targets, Op combiner, DType type);

}  // namespace clew::native
