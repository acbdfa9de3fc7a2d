// Tree ensembles. Every tree takes as many steps as the deepest, with a leaf leading to itself, so a walk is a formula
// with no branch in it, and the walks of many trees run side by side in a vector.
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

/// Deeper forests take their steps in a loop, so many at a time, until every walk has ended.
constexpr int64_t kMaxWrittenOut = 16, kStepsInATrip = 8;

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

/// The forest as tables by slot. The roots come first, and the two children of a node lie side by side: a walk goes to
/// the first if the test passes.
class Walker {
 public:
  Walker(Builder& b, const Forest& forest, std::vector<size_t> roots, Lazy x) : nodes(std::move(roots)), x_(x) {
    int64_t features = 0;
    for (const Forest::Node& node : forest.nodes)
      features = std::max(features, node.mode == Mode::leaf ? 0 : node.feature + 1);
    b.require(x.dim(1) >= features, "the trees read {} features, but the input has {}", {features, x.dim(1)});
    feature_bits_ = std::bit_width(static_cast<uint64_t>(features));

    std::vector<int64_t> second_child(forest.nodes.size()), words;
    Numbers bounds;
    for (int64_t slot = 0; slot < std::ssize(nodes); ++slot) {
      const Forest::Node& node = forest.nodes[nodes[slot]];
      bounds.push_back(node.mode == Mode::leaf ? NAN : bound_of(node, x.type()));
      if (node.mode == Mode::leaf) {
        words.push_back(slot << (feature_bits_ + kFlagBits));
        continue;
      }
      const bool is_negated =
          node.mode == Mode::unequal ||
          ((node.mode == Mode::above || node.mode == Mode::at_least) && !std::isnan(node.threshold));
      if (second_child[nodes[slot]] == 0) {
        second_child[nodes[slot]] = std::ssize(nodes) + 1;
        nodes.insert(nodes.end(),
                     {is_negated ? node.if_false : node.if_true, is_negated ? node.if_true : node.if_false});
      }
      const bool missing_passes = (node.missing_is_true || node.mode == Mode::unequal) != is_negated;
      const int64_t flags = (missing_passes ? kMissingPasses : 0) | (node.mode >= Mode::equal ? kIsEquality : 0);
      used_flags_ |= flags;
      words.push_back((((second_child[nodes[slot]] << kFlagBits) | flags) << feature_bits_) | node.feature);
    }
    if (std::bit_width(nodes.size()) > 30) fail("the trees have too many nodes");
    const DType word = std::ranges::max(words) <= INT32_MAX ? int32 : int64;
    words_ = b.constant(Array::from_integers(word, std::array{std::ssize(words)}, words));
    bounds_ = table(b, "", bounds, {std::ssize(bounds)}, x.type());
  }

  /// Slots are int64.
  Expr walk(Expr row, Expr slot, int64_t steps) const {
    for (int64_t i = 0; i < steps; ++i) {
      const Expr word = words_({slot}), bound = bounds_({slot});
      const auto has = [&](int64_t flag) {
        return (used_flags_ & flag) == 0 ? native::boolean(false) : ~equal(word & (flag << feature_bits_), 0);
      };
      const Expr value = x_({row, cast(int64, word & ((int64_t{1} << feature_bits_) - 1))});
      const Expr passes =
          select(has(kIsEquality), equal(value, bound), value <= bound) | (has(kMissingPasses) & is_nan(value));
      slot = cast(int64, apply(Op::sub, word >> (feature_bits_ + kFlagBits), cast(word->type, passes)));
    }
    return slot;
  }

  /// The node in each slot.
  std::vector<size_t> nodes;

 private:
  /// A slot's word holds its second child, these flags and its feature, from the highest bits down.
  static constexpr int64_t kMissingPasses = 1, kIsEquality = 2, kFlagBits = 2;

  Lazy x_, words_, bounds_;
  int64_t feature_bits_ = 0, used_flags_ = 0;
};

/// The slot of the leaf that each row reaches in each tree.
Lazy find_leaves(Builder& b, const Walker& walker, const Exprs& shape, int64_t depth) {
  const int64_t ahead = std::min(depth, kMaxWrittenOut);
  const Lazy slots = b.map(shape, [&](Indices at) { return cast(int32, walker.walk(at[0], at[1], ahead)); });
  if (ahead == depth) return slots;
  return lower_loop(b, ceil_div(depth - ahead, kStepsInATrip), native::boolean(true), {slots},
                    [&](Expr /*trip*/, const Lazies& state) {
                      const Lazy next = b.map(shape, [&](Indices at) {
                        return cast(int32, walker.walk(at[0], cast(int64, state[0](at)), kStepsInATrip));
                      });
                      const Lazy moved = fold_axes(b, Op::max, shape, {true, true}, int32, [&](Indices at) {
                        return cast(int32, ~equal(next(at), state[0](at)));
                      });
                      return Trip{b.only_element(moved, "a flag") > 0, {next}};
                    })[0];
}

/// For each row and target. A target that no leaf gives to has 0.
Lazy scores_of(const Call& c, Forest forest, int64_t targets, Aggregate aggregate) {
  if (targets < 1 || targets > INT32_MAX) fail("there cannot be {} targets", targets);
  const DType type = c[0].type() == float64 ? float64 : float32;
  const Lazy x = features(c, type);
  // Where each tree serves one target, as in boosting, a target walks only its own. A bare leaf fills up short lists.
  const bool are_apart =
      std::ranges::none_of(forest.roots, [&](size_t root) { return forest.only_target[root] == Forest::kManyTargets; });
  const int64_t groups = are_apart ? targets : 1, width = are_apart ? 1 : targets;
  std::vector<std::vector<size_t>> grouped(groups);
  for (const size_t root : forest.roots)
    grouped[are_apart ? std::max<int64_t>(forest.only_target[root], 0) : 0].push_back(root);
  const size_t trees = std::max<size_t>(std::ranges::max(grouped, {}, &std::vector<size_t>::size).size(), 1);
  std::vector<size_t> roots;
  for (std::vector<size_t>& group : grouped) {
    group.resize(trees, forest.nodes.size());
    roots.insert(roots.end(), group.begin(), group.end());
  }
  forest.nodes.emplace_back();
  const Walker walker(c.b, forest, roots, x);

  const Op op = aggregate == Aggregate::min ? Op::min : aggregate == Aggregate::max ? Op::max : Op::add;
  const Expr nothing = identity_of(op, type);
  Numbers weights(walker.nodes.size() * width, nothing.real().value_or(0));
  for (size_t slot = 0; slot < walker.nodes.size(); ++slot) {
    for (const auto& [target, weight] : forest.nodes[walker.nodes[slot]].weights) {
      double& held = weights[slot * width + target % width];
      held = op == Op::add ? held + weight : op == Op::min ? std::min(held, weight) : std::max(held, weight);
    }
  }
  const Lazy weight_at = table(c.b, "", weights, {std::ssize(walker.nodes), width}, type);
  const Lazy leaves = find_leaves(c.b, walker, {x.dim(0), roots.size()}, forest.depth);
  return c.b.map({x.dim(0), targets}, [&](Indices at) {
    const Expr total = fold(op, type, {trees}, [&](Indices tree) {
      const Expr slot = cast(int64, leaves({at[0], are_apart ? at[1] * trees + tree[0] : tree[0]}));
      return weight_at({slot, at[1]});
    });
    if (op != Op::add) return select(equal(total, nothing), 0, total);
    return aggregate == Aggregate::sum ? total : total / std::max<size_t>(forest.roots.size(), 1);
  });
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
  const Lazy scores = scores_of(c, read_forest_by_ids(c, "target_", targets), targets, aggregate);
  return convert(c.b, transformed(c.b, plus_base(c.b, scores, numbers(c, "base_values")), post_transform(c)), float32);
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
  Lazy scores = plus_base(c.b, scores_of(c, std::move(forest), has_one_score ? 1 : classes, Aggregate::sum), base);
  if (has_one_score) {
    const bool is_probability = (post_transform(c) == Transform::none || post_transform(c) == Transform::probit) &&
                                std::ranges::all_of(numbers(c, "class_weights"), [](double w) { return w >= 0; });
    scores = for_both_classes(c.b, scores, is_probability ? 1 : 0);
  }
  return Lazies{best_labels(c.b, scores, labels), convert(c.b, transformed(c.b, scores, post_transform(c)), float32)};
}

Results ensemble(const Call& c) {
  const auto numbered = [&](std::string_view name, int64_t otherwise, auto last) {
    const int64_t value = c.integer(name, otherwise);
    if (value < 0 || value > static_cast<int64_t>(last)) fail("{} cannot be {}", name, value);
    return static_cast<decltype(last)>(value);
  };
  const int64_t targets = c.integer("n_targets", 1);
  const Lazy scores =
      scores_of(c, read_forest_by_positions(c, targets), targets, numbered("aggregate_function", 1, Aggregate::max));
  return transformed(c.b, scores, numbered("post_transform", 0, Transform::probit));
}

}  // namespace

Operators tree_operators() {
  return {{"ai.onnx.ml.TreeEnsembleRegressor", regress},
          {"ai.onnx.ml.TreeEnsembleClassifier", classify},
          {"ai.onnx.ml.TreeEnsemble", ensemble}};
}

}  // namespace clew::native
