#include "native/lower/forest.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cmath>
#include <set>

#include "native/lower/ml.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using Mode = Forest::Mode;

template <class List>
List sized(List list, std::string_view name, size_t count) {
  if (list.size() != count) fail("{} must have {} entries, but has {}", name, count, list.size());
  return list;
}

std::vector<int64_t> column(const Call& c, const std::string& name, size_t count) {
  return sized(c.integers(name), name, count);
}

size_t checked(int64_t index, size_t count, std::string_view name) {
  if (index < 0 || std::cmp_greater_equal(index, count)) fail("{} holds {}, but must be below {}", name, index, count);
  return index;
}

/// What both layouts say in the same way.
std::vector<Forest::Node> read_tests(const Call& c, const std::string& thresholds_name) {
  const std::vector<int64_t> features = c.integers("nodes_featureids");
  const Numbers thresholds = sized(numbers(c, thresholds_name), thresholds_name, features.size());
  std::vector<int64_t> missing = c.integers("nodes_missing_value_tracks_true");
  missing.resize(features.size());
  std::vector<Forest::Node> nodes;
  nodes.reserve(features.size());
  for (size_t i = 0; i < features.size(); ++i)
    nodes.push_back({Mode::leaf, missing[i] != 0, features[i], thresholds[i]});
  return nodes;
}

std::vector<size_t> count_parents(const Forest& forest) {
  std::vector<size_t> parents(forest.nodes.size());
  for (const Forest::Node& node : forest.nodes) {
    if (node.mode != Mode::leaf) ++parents[node.if_true], ++parents[node.if_false];
  }
  return parents;
}

Forest measured(Forest forest) {
  std::vector<size_t> parents = count_parents(forest), order;
  for (size_t i = 0; i < parents.size(); ++i) {
    if (parents[i] == 0) order.push_back(i);
  }
  for (size_t i = 0; i < order.size(); ++i) {
    const Forest::Node& node = forest.nodes[order[i]];
    if (node.mode == Mode::leaf) continue;
    checked(node.feature, INT32_MAX, "nodes_featureids");
    for (const size_t child : {node.if_true, node.if_false}) {
      if (--parents[child] == 0) order.push_back(child);
    }
  }
  if (order.size() != parents.size()) fail("the branches of a tree form a cycle");

  forest.upwards.assign(order.rbegin(), order.rend());
  forest.only_target.assign(order.size(), Forest::kNoTarget);
  for (const size_t i : forest.upwards) {
    const auto admit = [&own = forest.only_target[i]](int64_t target) {
      if (target != Forest::kNoTarget && target != own) own = own == Forest::kNoTarget ? target : Forest::kManyTargets;
    };
    const Forest::Node& node = forest.nodes[i];
    for (const auto& [target, weight] : node.weights) admit(target);
    if (node.mode != Mode::leaf) admit(forest.only_target[node.if_true]), admit(forest.only_target[node.if_false]);
  }
  return forest;
}

Mode mode_named(std::string_view name) {
  constexpr std::array kNames{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end() && name != "LEAF") fail("nodes_modes cannot hold \"{}\"", name);
  return found == kNames.end() ? Mode::leaf : static_cast<Mode>(found - kNames.begin());
}

}  // namespace

Forest read_forest_by_ids(const Call& c, const std::string& prefix, int64_t targets) {
  Forest forest{read_tests(c, "nodes_values")};
  const size_t count = forest.nodes.size();
  const auto trees = column(c, "nodes_treeids", count), ids = column(c, "nodes_nodeids", count);
  const auto if_true = column(c, "nodes_truenodeids", count), if_false = column(c, "nodes_falsenodeids", count);
  const auto modes = sized(c.node.get<std::vector<std::string>>("nodes_modes"), "nodes_modes", count);
  boost::unordered_flat_map<std::pair<int64_t, int64_t>, size_t> positions;
  for (size_t i = 0; i < count; ++i) {
    if (!positions.emplace(std::pair(trees[i], ids[i]), i).second) fail("tree {} has two nodes {}", trees[i], ids[i]);
  }
  const auto find = [&](int64_t tree, int64_t id) {
    const auto found = positions.find({tree, id});
    if (found == positions.end()) fail("tree {} has no node {}", tree, id);
    return found->second;
  };
  for (size_t i = 0; i < count; ++i) {
    Forest::Node& node = forest.nodes[i];
    node.mode = mode_named(modes[i]);
    if (node.mode != Mode::leaf) node.if_true = find(trees[i], if_true[i]), node.if_false = find(trees[i], if_false[i]);
  }
  const Numbers weights = numbers(c, prefix + "weights");
  const auto leaf_trees = column(c, prefix + "treeids", weights.size());
  const auto leaves = column(c, prefix + "nodeids", weights.size()), goals = column(c, prefix + "ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    Forest::Node& node = forest.nodes[find(leaf_trees[i], leaves[i])];
    if (node.mode != Mode::leaf) continue;
    const auto goal = checked(goals[i], targets, prefix + "ids");
    // skl2onnx repeats a leaf's only weight for each class, and ONNX Runtime takes the first.
    if (targets > 1 || node.weights.empty()) node.weights.emplace_back(goal, weights[i]);
  }
  const std::vector<size_t> parents = count_parents(forest);
  std::set<int64_t> rooted;
  for (size_t i = 0; i < count; ++i) {
    if (parents[i] == 0 && rooted.insert(trees[i]).second) forest.roots.push_back(i);
  }
  return measured(std::move(forest));
}

Forest read_forest_by_positions(const Call& c, int64_t targets) {
  Forest forest{read_tests(c, "nodes_splits")};
  const size_t count = forest.nodes.size();
  const Numbers modes = sized(numbers(c, "nodes_modes"), "nodes_modes", count), weights = numbers(c, "leaf_weights");
  const auto goals = column(c, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.nodes.push_back({.weights = {{checked(goals[i], targets, "leaf_targetids"), weights[i]}}});
  for (const auto& [side, child] : {std::pair("true", &Forest::Node::if_true), {"false", &Forest::Node::if_false}}) {
    const std::string name = fmt::format("nodes_{}nodeids", side);
    const auto ids = column(c, name, count), is_leaf = column(c, fmt::format("nodes_{}leafs", side), count);
    for (size_t i = 0; i < count; ++i)
      forest.nodes[i].*child =
          is_leaf[i] != 0 ? count + checked(ids[i], weights.size(), name) : checked(ids[i], count, name);
  }
  const Numbers members = numbers(c, "membership_values");
  size_t next = 0;
  for (size_t i = 0; i < count; ++i) {
    if (!(modes[i] >= 0 && modes[i] < static_cast<int>(Mode::leaf))) fail("nodes_modes cannot hold {}", modes[i]);
    Forest::Node test = forest.nodes[i];
    test.mode = static_cast<Mode>(static_cast<int>(modes[i]));
    if (test.mode == Mode::member) {
      if (next >= members.size()) fail("membership_values has too few sets");
      test.mode = Mode::equal;
      for (test.threshold = members[next++]; !std::isnan(test.threshold) && next < members.size();) {
        const double member = members[next++];
        if (std::isnan(member)) break;
        forest.nodes.push_back(test);
        test.if_false = forest.nodes.size() - 1, test.threshold = member;
      }
    }
    forest.nodes[i] = test;
  }
  for (const int64_t root : c.integers("tree_roots")) forest.roots.push_back(checked(root, count, "tree_roots"));
  return measured(std::move(forest));
}

}  // namespace clew::native
