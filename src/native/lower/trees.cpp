// Tree ensembles: the three operators, in terms of one walk.
#include <algorithm>

#include "native/lower/forest_walk.h"
#include "native/lower/ml.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;

constexpr int64_t kMaxTargets = 1 << 20;

enum class Aggregate : uint8_t { average, sum, min, max };

/// For each row and target. A target that no leaf gives to has 0.
Results scores_of(const Call& c, const Forest& forest, int64_t targets, Aggregate aggregate) {
  if (targets < 1 || targets > kMaxTargets) fail("there must be from 1 to {} targets, not {}", kMaxTargets, targets);
  const DType type = c[0].type() == float64 ? float64 : float32;
  const Op op = aggregate == Aggregate::min ? Op::min : aggregate == Aggregate::max ? Op::max : Op::add;
  const Lazy x = features(c, type);
  const std::optional<ForestTables> tables = tabulate(forest, targets, op, type);
  if (!tables) return Refusal{"the trees have too many nodes and targets"};
  const int64_t wanted = tables->keys.features_read;
  c.b.require(x.dim(1) >= wanted, "the trees read {} features, but the input has {}", {wanted, x.dim(1)});
  const Lazy parts = walk_forest(c.b, *tables, x);
  return c.b.map({x.dim(0), targets}, [&](Indices at) {
    // In double, so that the parts add nothing to the error of a sum.
    const Expr total = cast(type, fold(op, float64, {parts.dim(0)},
                                       [&](Indices part) { return cast(float64, parts({part[0], at[0], at[1]})); }));
    if (op != Op::add) return select(equal(total, identity_of(op, type)), 0, total);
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
  const Results sums = scores_of(c, forest, has_one_score ? 1 : classes, Aggregate::sum);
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
