// Tree ensembles. Every tree takes as many steps as the deepest, with a leaf leading to itself, so a walk is a formula
// with no branch in it. Shallow trees go side by side in a vector; deep ones follow links.
#include <algorithm>
#include <bit>
#include <cmath>

#include "native/lower/forest.h"
#include "native/lower/loop.h"
#include "native/lower/ml.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;
using Mode = Forest::Mode;

/// Deep trees take a few steps each in turn, so that their loads overlap, for so many rows at a time.
constexpr int64_t kStepsInATrip = 2, kRowsAtATime = 256;
/// A vector of trees picks its tests from a whole level, and its features from a whole row, while that beats gathering.
constexpr int64_t kMaxShallow = 6, kMaxPickedFeatures = 32, kTreesInAVector = 16;
constexpr int64_t kMaxTargets = 1 << 20, kMaxTableSize = 1 << 29;

enum class Aggregate : uint8_t { average, sum, min, max };

/// Any test, as "at most" or "equal": the largest or only value of `type` that passes. NaN if none does.
double bound_of(const Forest::Node& node, DType type) {
  const auto before = [&](double x) {
    if (x == -HUGE_VAL) return double{NAN};
    return type == float64 ? std::nextafter(x, -HUGE_VAL) : std::nextafter(static_cast<float>(x), -HUGE_VALF);
  };
  const double given = node.threshold, near = type == float64 ? given : static_cast<float>(given);
  if (node.mode >= Mode::equal) return near == given ? near : NAN;
  const bool is_strict = node.mode == Mode::below || node.mode == Mode::at_least;
  return near > given || (is_strict && near == given) ? before(near) : near;
}

/// The one of `count` values whose number has these bits, the highest first.
Expr pick_by_bits(Indices bits, int64_t count, const std::function<Expr(int64_t)>& value, int64_t first = 0) {
  if (bits.empty()) return value(first);
  const int64_t second = first + (int64_t{1} << (bits.size() - 1));
  const Expr low = pick_by_bits(bits.subspan(1), count, value, first);
  return second < count ? select(bits[0], pick_by_bits(bits.subspan(1), count, value, second), low) : low;
}

/// The nodes' tests in one form, in which a walk goes to the first of two children if the test passes.
class Tests {
 public:
  Tests(Builder& b, const Forest& forest, Lazy x) : x_(x) {
    for (const Forest::Node& node : forest.nodes) {
      if (node.mode == Mode::leaf) continue;
      features_ = std::max(features_, node.feature + 1);
      used_flags_ |= flags_of(node);
    }
    b.require(x.dim(1) >= features_, "the trees read {} features, but the input has {}", {features_, x.dim(1)});
    feature_bits_ = std::bit_width(static_cast<uint64_t>(features_));
  }

  static std::array<size_t, 2> children(const Forest::Node& node) {
    return is_negated(node) ? std::array{node.if_false, node.if_true} : std::array{node.if_true, node.if_false};
  }
  /// A node's flags and feature, in `code_bits` bits. A leaf's test never passes.
  int64_t code(const Forest::Node& node) const {
    return node.mode == Mode::leaf ? 0 : flags_of(node) << feature_bits_ | node.feature;
  }
  int64_t code_bits() const { return feature_bits_ + 2; }
  double bound(const Forest::Node& node) const { return node.mode == Mode::leaf ? NAN : bound_of(node, x_.type()); }

  Expr passes(Expr row, Expr code, Expr bound, bool is_in_vector) const {
    const auto is_set = [&](int64_t bits) { return ~equal(code & bits, 0); };
    const auto has = [&](int64_t flag) {
      return (used_flags_ & flag) == 0 ? native::boolean(false) : is_set(flag << feature_bits_);
    };
    Exprs bits;
    for (int64_t bit = feature_bits_; bit-- > 0;) bits.push_back(is_set(int64_t{1} << bit));
    const Expr value = is_in_vector && features_ <= kMaxPickedFeatures
                           ? pick_by_bits(bits, features_, [&](int64_t feature) { return x_({row, feature}); })
                           : x_({row, cast(int64, code & ((int64_t{1} << feature_bits_) - 1))});
    return select(has(kIsEquality), equal(value, bound), value <= bound) | (has(kMissingPasses) & is_nan(value));
  }
  Lazy bounds(Builder& b, const Numbers& values) const { return table(b, "", values, {std::ssize(values)}, x_.type()); }

 private:
  static constexpr int64_t kMissingPasses = 1, kIsEquality = 2;

  static bool is_negated(const Forest::Node& node) {
    return node.mode == Mode::unequal ||
           ((node.mode == Mode::above || node.mode == Mode::at_least) && !std::isnan(node.threshold));
  }
  static int64_t flags_of(const Forest::Node& node) {
    const bool missing_passes = (node.missing_is_true || node.mode == Mode::unequal) != is_negated(node);
    return (missing_passes ? kMissingPasses : 0) | (node.mode >= Mode::equal ? kIsEquality : 0);
  }

  Lazy x_;
  int64_t features_ = 0, feature_bits_ = 0, used_flags_ = 0;
};

/// Where the walks end.
struct Leaves {
  /// For each of a range of rows and each tree, a position in `nodes`.
  std::function<Lazy(Expr first, Expr rows)> slots;
  std::vector<size_t> nodes;
};

Lazy integers(Builder& b, const std::vector<int64_t>& values, DType narrowest) {
  const int64_t most = std::ranges::max(values);
  const DType type = most <= UINT8_MAX ? narrowest : most <= INT32_MAX ? int32 : int64;
  return b.constant(Array::from_integers(type, std::array{std::ssize(values)}, values));
}

/// Fills the trees out to their full depth, and lays the same node of each next to one another.
Leaves walk_levels(Builder& b, const Forest& forest, const Tests& tests, std::vector<size_t> nodes) {
  const auto trees = std::ssize(nodes);
  const int64_t inner = ((int64_t{1} << forest.depth) - 1) * trees;
  std::vector<int64_t> codes;
  Numbers bounds;
  nodes.resize(2 * inner + trees);
  for (int64_t i = 0; i < inner; ++i) {
    const Forest::Node& node = forest.nodes[nodes[i]];
    codes.push_back(tests.code(node));
    bounds.push_back(tests.bound(node));
    for (int64_t side = 0; side < 2; ++side)
      nodes[(i / trees * 2 + 1 + side) * trees + i % trees] =
          node.mode == Mode::leaf ? nodes[i] : Tests::children(node)[side];
  }
  const Lazy code_at = integers(b, codes, uint8), bound_at = tests.bounds(b, bounds);
  const auto walk = [=, depth = forest.depth](Expr row, Expr tree) {
    Exprs turns;
    Expr slot = cast(int32, tree);
    for (int64_t width = 1; std::ssize(turns) < depth; width *= 2) {
      const auto here = [&](Lazy values) {
        return pick_by_bits(turns, width, [&](int64_t node) { return values({(width - 1 + node) * trees + tree}); });
      };
      turns.push_back(~tests.passes(row, here(code_at), here(bound_at), true));
      slot = select(turns.back(), slot + (trees << (depth - std::ssize(turns))), slot);
    }
    return slot;
  };
  const auto slots = [=, &b](Expr first, Expr rows) {
    return b.map({rows, trees}, [&](Indices at) { return walk(first + at[0], at[1]); });
  };
  return {slots, {nodes.begin() + inner, nodes.end()}};
}

/// The roots have the first slots, and two children have slots side by side. Above its code, a slot's word holds the
/// second child.
Leaves walk_links(Builder& b, const Forest& forest, const Tests& tests, std::vector<size_t> nodes) {
  const Expr trees = nodes.size();
  std::vector<int64_t> second_child(forest.nodes.size()), words;
  Numbers bounds;
  for (int64_t slot = 0; slot < std::ssize(nodes); ++slot) {
    const Forest::Node& node = forest.nodes[nodes[slot]];
    int64_t& second = second_child[nodes[slot]];
    if (node.mode != Mode::leaf && second == 0) {
      std::ranges::copy(Tests::children(node), std::back_inserter(nodes));
      second = std::ssize(nodes) - 1;
    }
    words.push_back((node.mode == Mode::leaf ? slot : second) << tests.code_bits() | tests.code(node));
    bounds.push_back(tests.bound(node));
  }
  const Lazy word_at = integers(b, words, tests.code_bits() < 32 ? int32 : int64), bound_at = tests.bounds(b, bounds);
  const auto walk = [=](Expr row, Expr slot, int64_t steps) {
    for (int64_t i = 0; i < steps; ++i) {
      const Expr word = word_at({cast(int64, slot)});
      const Expr passes = tests.passes(row, word, bound_at({cast(int64, slot)}), false);
      slot = apply(Op::sub, word >> tests.code_bits(), cast(word->type, passes));
    }
    return cast(int32, slot);
  };
  const auto slots = [=, &b, depth = forest.depth](Expr first, Expr rows) {
    const Exprs shape{rows, trees};
    const Lazy start =
        b.map(shape, [&](Indices at) { return walk(first + at[0], at[1], std::min(depth, kStepsInATrip)); });
    if (depth <= kStepsInATrip) return start;
    const auto trip = [&](Expr /*counter*/, const Lazies& state) {
      const Lazy next = b.map(shape, [&](Indices at) { return walk(first + at[0], state[0](at), kStepsInATrip); });
      const Lazy moved =
          fold_axes(b, Op::max, shape, {true, true}, int32, [&](Indices at) { return next(at) ^ state[0](at); });
      return Trip{b.only_element(moved, "a flag") > 0, {next}};
    };
    return lower_loop(b, (depth - 1) / kStepsInATrip, native::boolean(true), {start}, trip)[0];
  };
  return {slots, nodes};
}

/// For each row and target. A target that no leaf gives to has 0.
Results scores_of(const Call& c, Forest forest, int64_t targets, Aggregate aggregate) {
  if (targets < 1 || targets > kMaxTargets) fail("there must be from 1 to {} targets, not {}", kMaxTargets, targets);
  const DType type = c[0].type() == float64 ? float64 : float32;
  const Lazy x = features(c, type);
  // Where each tree serves one target, as in boosting, a target walks only its own. A bare leaf fills up short lists.
  const bool are_apart =
      std::ranges::none_of(forest.roots, [&](size_t root) { return forest.only_target[root] == Forest::kManyTargets; });
  const int64_t groups = are_apart ? targets : 1, width = are_apart ? 1 : targets;
  std::vector<std::vector<size_t>> grouped(groups);
  for (const size_t root : forest.roots)
    grouped[are_apart ? std::max<int64_t>(forest.only_target[root], 0) : 0].push_back(root);
  int64_t trees = std::max<int64_t>(std::ssize(std::ranges::max(grouped, {}, &std::vector<size_t>::size)), 1);
  const bool is_shallow = forest.depth > 0 && forest.depth <= kMaxShallow && 2 * trees >= kTreesInAVector;
  if (is_shallow) trees = ceil_div(trees, kTreesInAVector)->value * kTreesInAVector;
  if (groups * trees * (is_shallow ? 2 << kMaxShallow : 1) + 2 * std::ssize(forest.nodes) > kMaxTableSize / width)
    return Refusal{"the trees have too many nodes and targets"};
  std::vector<size_t> roots;
  for (std::vector<size_t>& group : grouped) {
    group.resize(trees, forest.nodes.size());
    roots.insert(roots.end(), group.begin(), group.end());
  }
  forest.nodes.emplace_back();
  const Leaves leaves = (is_shallow ? walk_levels : walk_links)(c.b, forest, Tests(c.b, forest, x), roots);

  const Op op = aggregate == Aggregate::min ? Op::min : aggregate == Aggregate::max ? Op::max : Op::add;
  const Expr nothing = identity_of(op, type);
  Numbers weights(leaves.nodes.size() * width, nothing.real().value_or(0));
  for (size_t slot = 0; slot < leaves.nodes.size(); ++slot) {
    for (const auto& [target, weight] : forest.nodes[leaves.nodes[slot]].weights) {
      double& held = weights[slot * width + target % width];
      held = op == Op::add ? held + weight : op == Op::min ? std::min(held, weight) : std::max(held, weight);
    }
  }
  const Lazy weight_at = table(c.b, "", weights, {std::ssize(leaves.nodes), width}, type);
  const auto scores = [&](Expr first, Expr rows) {
    const Lazy slots = leaves.slots(first, rows);
    return c.b.map({rows, targets}, [&](Indices at) {
      const Expr total = fold(op, type, {trees}, [&](Indices tree) {
        return weight_at({cast(int64, slots({at[0], are_apart ? at[1] * trees + tree[0] : tree[0]})), at[1]});
      });
      if (op != Op::add) return select(equal(total, nothing), 0, total);
      return aggregate == Aggregate::sum ? total : total / std::max<size_t>(forest.roots.size(), 1);
    });
  };
  if (is_shallow || c.b.holds(x.dim(0) <= kRowsAtATime)) return scores(0, x.dim(0));
  const auto trip = [&](Expr counter, const Lazies& done) {
    const Expr first = counter * kRowsAtATime, rows = c.b.as_size(min(x.dim(0) - first, kRowsAtATime));
    return Trip{native::boolean(true), {concatenate(c.b, {done[0], scores(first, rows)}, 0)}};
  };
  const Lazy none = c.b.map({0, targets}, [&](Indices /*at*/) { return nothing; });
  const Lazy all = lower_loop(c.b, ceil_div(x.dim(0), kRowsAtATime), native::boolean(true), {none}, trip)[0];
  return c.b.map({x.dim(0), targets}, all);
}

Lazy plus_base(Builder& b, Lazy scores, const Numbers& base) {
  if (base.empty()) return scores;
  return zip(b, {scores, table(b, "base_values", base, {scores.dim(1)->value}, scores.type())},
             [](Indices x) { return x[0] + x[1]; });
}

Results regress(const Call& c) {
  constexpr std::array kAggregates{Aggregate::sum, Aggregate::average, Aggregate::min, Aggregate::max};
  const Aggregate aggregate = kAggregates[c.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  const int64_t targets = c.integer("n_targets", 1);
  const Results scores = scores_of(c, read_forest_by_ids(c, "target_", targets), targets, aggregate);
  if (scores.refusal) return *scores.refusal;
  return convert(c.b, transformed(c.b, plus_base(c.b, scores[0], numbers(c, "base_values")), post_transform(c)),
                 float32);
}

Results classify(const Call& c) {
  const Lazy labels = class_labels(c, "classlabels_int64s");
  const int64_t classes = labels.dim(0)->value;
  Forest forest = read_forest_by_ids(c, "class_", classes);
  const std::vector<int64_t> ids = c.integers("class_ids");
  Numbers base = numbers(c, "base_values");
  // Converters give two classes a single score, that of the second: a probability, or else a margin.
  const bool has_one_score = classes == 2 && std::ranges::adjacent_find(ids, std::not_equal_to()) == ids.end();
  if (has_one_score) {
    for (int64_t& target : forest.only_target) target = 0;
    if (base.size() == 2) base.erase(base.begin());
  }
  const Results sums = scores_of(c, std::move(forest), has_one_score ? 1 : classes, Aggregate::sum);
  if (sums.refusal) return *sums.refusal;
  Lazy scores = plus_base(c.b, sums[0], base);
  if (has_one_score) {
    const bool is_probability = (post_transform(c) == Transform::none || post_transform(c) == Transform::probit) &&
                                std::ranges::all_of(numbers(c, "class_weights"), [](double w) { return w >= 0; });
    scores = for_both_classes(c.b, scores, is_probability ? 1 : 0);
  }
  return Lazies{best_labels(c.b, scores, labels), convert(c.b, transformed(c.b, scores, post_transform(c)), float32)};
}

Results ensemble(const Call& c) {
  const auto numbered = [&](std::string_view name, auto last) {
    const int64_t value = c.integer(name);
    if (value < 0 || value > static_cast<int64_t>(last)) fail("{} cannot be {}", name, value);
    return static_cast<decltype(last)>(value);
  };
  const int64_t targets = c.integer("n_targets", 1);
  const Results scores =
      scores_of(c, read_forest_by_positions(c, targets), targets, numbered("aggregate_function", Aggregate::max));
  return scores.refusal ? scores : transformed(c.b, scores[0], numbered("post_transform", Transform::probit));
}

}  // namespace

Operators tree_operators() {
  return {{"ai.onnx.ml.TreeEnsembleRegressor", regress},
          {"ai.onnx.ml.TreeEnsembleClassifier", unless(has_strings, classify)},
          {"ai.onnx.ml.TreeEnsemble", ensemble}};
}

}  // namespace clew::native
