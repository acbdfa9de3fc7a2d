#include "native/lower/forest_tables.h"

#include <algorithm>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace clew::native {
namespace {

using enum DType;
using Mode = Forest::Mode;
using Missing = Keys::Missing;

constexpr int64_t kMaxEntries = 1 << 29;
/// With the few roundings that follow, this many keep a sum of floats within 3e-5. Fewer would split the votes of usual
/// forests, and a tie would then depend on how each part rounds.
constexpr int64_t kMaxTreesInAPart = 500;
/// A vector makes this many keys in the time that it takes to gather one feature.
constexpr int64_t kMostUnusedPerFeature = 8;
constexpr int64_t kMaxLanes = 16;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

uint64_t bits_as(DType type, double x) {
  return type == float64 ? std::bit_cast<uint64_t>(x) : std::bit_cast<uint32_t>(static_cast<float>(x));
}

bool is_equality(const Forest::Node& node) { return node.mode == Mode::equal || node.mode == Mode::unequal; }

/// Whether the true branch is for the larger values.
bool is_rising(const Forest::Node& node) {
  return (node.mode == Mode::above || node.mode == Mode::at_least) && !std::isnan(node.threshold);
}

Missing missing_of(const Forest::Node& node) {
  return node.missing_is_true == is_rising(node) ? Missing::highest : Missing::lowest;
}

/// The largest key that takes the branch for the smaller values.
uint64_t bound_of(const Forest::Node& node, DType type) {
  if (std::isnan(node.threshold)) return 0;
  const double given = node.threshold, near = type == float64 ? given : static_cast<float>(given);
  const uint64_t sign = uint64_t{1} << (bits_of(type) - 1), magnitude = bits_as(type, std::abs(near));
  const bool is_strict = node.mode == Mode::below || node.mode == Mode::at_least;
  return (near < 0 ? sign - magnitude : sign + magnitude) - (near > given || (is_strict && near == given) ? 1 : 0);
}

/// A node in terms of keys.
struct Split {
  int64_t key = 0;
  uint64_t bound = 0, mask = ~uint64_t{0};
  std::array<size_t, 2> children{};
  /// The most steps from here to a leaf.
  int64_t depth = 0;
};

/// Chooses the keys that a forest needs, and says which of them a node reads.
class KeyChoice {
 public:
  KeyChoice(const Forest& forest, DType type) : type_(type) {
    std::set<int64_t> ordered;
    std::set<Missing> missing;
    for (const Forest::Node& node : forest.nodes) {
      if (node.mode == Mode::leaf) continue;
      keys_.features_read = std::max(keys_.features_read, node.feature + 1);
      if (!is_equality(node)) {
        ordered.insert(node.feature), missing.insert(missing_of(node));
      } else if (auto& values = values_[node.feature]; can_be_met(node)) {
        values.emplace(node.threshold, 0);
      }
    }
    keys_.missing.assign(missing.begin(), missing.end());
    keys_.ordered.assign(ordered.begin(), ordered.end());
    if (!ordered.empty() && keys_.ordered.back() < kMostUnusedPerFeature * std::ssize(ordered)) {
      keys_.ordered.resize(keys_.ordered.back() + 1);
      std::iota(keys_.ordered.begin(), keys_.ordered.end(), 0);
    }
    for (auto& [feature, values] : values_) add_sets(feature, values);
  }

  const Keys& keys() const { return keys_; }

  Split split_of(const Forest::Node& node) const {
    const bool is_true_second = is_equality(node) ? node.mode == Mode::equal : is_rising(node);
    Split split{.children = {node.if_true, node.if_false}};
    if (is_true_second) std::swap(split.children[0], split.children[1]);
    if (is_equality(node)) {
      const int64_t place = can_be_met(node) ? values_.at(node.feature).at(node.threshold) : 0;
      split.key = first_set_of_.at(node.feature) + place / Keys::Set::kValues;
      split.mask = (can_be_met(node) ? uint64_t{1} << place % Keys::Set::kValues : 0) |
                   (is_true_second && node.missing_is_true ? uint64_t{1} << Keys::Set::kValues : 0);
    } else {
      split.key = keys_.first_ordered(std::ranges::find(keys_.missing, missing_of(node)) - keys_.missing.begin()) +
                  (std::ranges::lower_bound(keys_.ordered, node.feature) - keys_.ordered.begin());
      split.bound = bound_of(node, type_);
    }
    return split;
  }

 private:
  bool can_be_met(const Forest::Node& node) const {
    return node.threshold == (type_ == float64 ? node.threshold : static_cast<float>(node.threshold));
  }

  void add_sets(int64_t feature, std::map<double, int64_t>& places) {
    first_set_of_[feature] = keys_.count();
    keys_.sets.push_back({feature});
    for (int64_t count = 0; auto& [value, place] : places) {
      if (keys_.sets.back().values.size() == Keys::Set::kValues) keys_.sets.push_back({feature});
      keys_.sets.back().values.push_back(value);
      place = count++;
    }
  }

  DType type_;
  Keys keys_;
  /// By feature: the values that it is tested for, with their places in its sets.
  std::map<int64_t, std::map<double, int64_t>> values_;
  std::map<int64_t, int64_t> first_set_of_;
};

/// One for each node. Converters write a test for a set of categories as a chain of tests for each, often with a copy
/// of one subtree under each. So subtrees that are alike become one, and then such a chain becomes one split.
std::vector<Split> splits_of(const Forest& forest, const KeyChoice& choice) {
  std::vector<Split> splits(forest.nodes.size());
  std::vector<size_t> first_alike(splits.size());
  std::iota(first_alike.begin(), first_alike.end(), 0);
  boost::unordered_flat_map<decltype(Forest::Node::weights), size_t> leaves;
  boost::unordered_flat_map<std::tuple<int64_t, uint64_t, uint64_t, std::array<size_t, 2>>, size_t> branches;
  const bool has_sets = !choice.keys().sets.empty();
  for (const size_t i : forest.upwards) {
    const Forest::Node& node = forest.nodes[i];
    if (node.mode == Mode::leaf) {
      if (has_sets) first_alike[i] = leaves.emplace(node.weights, i).first->second;
      continue;
    }
    Split& split = splits[i] = choice.split_of(node);
    for (size_t& child : split.children) child = first_alike[child];
    const Split& next = splits[split.children[0]];
    if (is_equality(node) && next.key == split.key && next.children[1] == split.children[1])
      split.mask |= next.mask, split.children[0] = next.children[0];
    split.depth = 1 + std::max(splits[split.children[0]].depth, splits[split.children[1]].depth);
    if (has_sets)
      first_alike[i] =
          branches.emplace(std::tuple(split.key, split.bound, split.mask, split.children), i).first->second;
  }
  return splits;
}

class Tabulation {
 public:
  Tabulation(const Forest& forest, int64_t targets, Op combiner, DType type)
      : forest_(forest), type_(type), tables_{.combiner = combiner}, first_child_(forest.nodes.size() + 1) {
    const KeyChoice choice(forest, type);
    tables_.keys = choice.keys();
    splits_ = splits_of(forest, choice);
    splits_.emplace_back();
    const bool are_apart = std::ranges::none_of(
        forest.roots, [&](size_t root) { return forest.only_target[root] == Forest::kManyTargets; });
    groups_.resize(are_apart ? targets : 1);
    for (const size_t root : forest.roots)
      groups_[are_apart ? std::max<int64_t>(forest.only_target[root], 0) : 0].push_back(root);
    tables_.lanes = are_apart ? 1 : static_cast<int>(std::bit_ceil<uint64_t>(std::min(targets, kMaxLanes)));
    width_ = are_apart ? 1 : divide_up(targets, tables_.lanes) * tables_.lanes;
  }

  std::optional<ForestTables> run() {
    if (!list_trees() || std::ssize(placed_) > kMaxEntries / width_) return std::nullopt;
    list_nodes();
    return std::move(tables_);
  }

 private:
  size_t bare_leaf() const { return forest_.nodes.size(); }

  /// Depth first, so that a step often stays within a cache line. Gives the root's place.
  int64_t place_tree(size_t root) {
    const auto first = std::ssize(placed_);
    placed_.push_back(root);
    for (std::vector<size_t> open{root}; !open.empty();) {
      const size_t node = open.back();
      open.pop_back();
      if (splits_[node].depth == 0 || first_child_[node] != 0) continue;
      first_child_[node] = std::ssize(placed_);
      for (std::vector<size_t>* list : {&placed_, &open})
        list->insert(list->end(), splits_[node].children.begin(), splits_[node].children.end());
    }
    return first;
  }

  bool list_trees() {
    const auto most = std::max<int64_t>(std::ssize(std::ranges::max(groups_, {}, &std::vector<size_t>::size)), 1);
    const int64_t parts = divide_up(most, kMaxTreesInAPart), length = tables_.length = divide_up(most, parts);
    const int64_t bundles = divide_up(length, ForestTables::kWalks);
    tables_.bundle = divide_up(length, bundles);
    const std::array<int64_t, 4> shape{parts, std::ssize(groups_), bundles * tables_.bundle, 2};
    if (shape[0] * shape[1] * shape[2] > kMaxEntries) return false;

    for (std::vector<size_t>& group : groups_)
      std::ranges::stable_sort(group, std::greater(), [&](size_t root) { return splits_[root].depth; });
    const int64_t filler = place_tree(bare_leaf());
    std::vector<int64_t> entries;
    for (int64_t part = 0; part < parts; ++part) {
      for (const std::vector<size_t>& group : groups_) {
        // Dealt out in turn, so that the parts have as much work as each other.
        for (int64_t i = part; i < parts * shape[2]; i += parts) {
          const bool is_tree = i < std::ssize(group);
          entries.insert(entries.end(),
                         {is_tree ? place_tree(group[i]) : filler, is_tree ? splits_[group[i]].depth : 0});
          tables_.steps += entries.back();
        }
      }
    }
    tables_.tree_count = std::ssize(forest_.roots);
    tables_.trees = Array::from_integers(int32, shape, entries);
    return true;
  }

  /// What a leaf has in place of a bound.
  uint64_t contents_of(size_t leaf) {
    const Op op = tables_.combiner;
    weights_.assign(width_, identity_of(op, float64).real().value_or(0));
    for (const auto& [target, weight] : leaf == bare_leaf() ? Weights() : std::span(forest_.nodes[leaf].weights)) {
      double& held = weights_[target % width_];
      held = op == Op::add ? held + weight : op == Op::min ? std::min(held, weight) : std::max(held, weight);
    }
    if (width_ == 1) return bits_as(type_, weights_[0]);
    const auto [entry, is_new] = rows_.emplace(weights_, leaves_.size() / width_);
    if (is_new) leaves_.insert(leaves_.end(), weights_.begin(), weights_.end());
    return entry->second;
  }

  void list_nodes() {
    const auto room = 32 - static_cast<int>(std::bit_width(placed_.size()));
    const auto needed = static_cast<int>(std::bit_width(static_cast<uint64_t>(tables_.keys.count() - 1)));
    const bool is_wide = type_ == float64 || needed > room;
    // One instruction takes out a field of 8, 16 or 32 bits.
    const auto rounded = static_cast<int>(std::bit_ceil<unsigned>(std::max(needed, 8)));
    tables_.key_bits = is_wide || rounded <= room ? rounded : needed;

    const int64_t fields = tables_.keys.sets.empty() ? 2 : 3;
    tables_.nodes = Array::allocate(is_wide ? uint64 : uint32, std::array{std::ssize(placed_), fields});
    void* words = tables_.nodes.mutable_data();
    for (int64_t place = 0; place < std::ssize(placed_); ++place) {
      const Split& split = splits_[placed_[place]];
      const int64_t next = split.depth == 0 ? place : first_child_[placed_[place]];
      const std::array<uint64_t, 3> node{split.depth == 0 ? contents_of(placed_[place]) : split.bound,
                                         static_cast<uint64_t>(next << tables_.key_bits | split.key), split.mask};
      if (is_wide) std::copy_n(node.begin(), fields, static_cast<uint64_t*>(words) + place * fields);
      if (!is_wide) std::copy_n(node.begin(), fields, static_cast<uint32_t*>(words) + place * fields);
    }
    if (width_ > 1)
      tables_.leaves = Array::from_reals(type_, std::array{std::ssize(leaves_) / width_, width_}, leaves_);
  }

  using Weights = std::span<const std::pair<int64_t, double>>;

  const Forest& forest_;
  DType type_;
  ForestTables tables_;
  /// By the forest's nodes, and one more for a leaf that gives nothing.
  std::vector<Split> splits_;
  std::vector<int64_t> first_child_;
  std::vector<std::vector<size_t>> groups_;
  /// The forest's node at each place. One with several parents has several places.
  std::vector<size_t> placed_;
  /// Of a leaf's weights.
  int64_t width_ = 1;
  Numbers weights_, leaves_;
  /// The leaves of a full-grown classifier are pure, and so are of few kinds.
  boost::unordered_flat_map<Numbers, size_t> rows_;
};

}  // namespace

std::optional<ForestTables> tabulate(const Forest& forest, int64_t targets, Op combiner, DType type) {
  return Tabulation(forest, targets, combiner, type).run();
}

}  // namespace clew::native
