// The preprocessing and the linear models of ai.onnx.ml.
#include "native/lower/ml.h"

#include <bit>
#include <cmath>
#include <map>
#include <numbers>

#include "native/lower/products.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;

/// Keys that lie closer together than this index a table. Others are found by bisection.
constexpr size_t kMostEntriesPerKey = 16;

/// Empty if none of these attributes is there.
Array first_list(const Call& c, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const AttributeValue* value = c.node.attribute(name);
    if (!value) continue;
    if (const auto* list = std::get_if<std::vector<float>>(value))
      return Array::copy_of(float32, std::array{std::ssize(*list)}, list->data());
    if (const auto* list = std::get_if<std::vector<int64_t>>(value))
      return Array::copy_of(int64, std::array{std::ssize(*list)}, list->data());
    const auto* array = std::get_if<Array>(value);
    if (!array || !is_native(array->dtype())) fail("{} is not a list of numbers", name);
    return array->reshaped(std::array{array->size()});
  }
  return {};
}

/// One value for all features, or one for each.
Lazy per_feature(const Call& c, std::string_view name, DType type, int otherwise) {
  const Array values = first_list(c, {name});
  if (!values || values.size() == 0) return c.b.scalar(constant(type, otherwise));
  const Lazy list = convert(c.b, c.b.constant(values), type);
  if (values.size() == 1) return reshape(c.b, list, {});
  const Expr count = c[0].rank() == 0 ? Expr(1) : c[0].shape().back();
  c.b.require(equal(count, values.size()), std::string(name) + " has {} entries for {} features",
              {values.size(), count});
  return list;
}

Results scale(const Call& c) {
  const DType type = c[0].type() == float64 ? float64 : float32;
  return zip(c.b, {c[0], per_feature(c, "offset", type, 0), per_feature(c, "scale", type, 1)},
             [&](Indices x) { return cast(float32, (cast(type, x[0]) - x[1]) * x[2]); });
}

Results impute(const Call& c) {
  const DType type = c[0].type();
  const Expr missing = is_real(type) ? real_constant(type, c.real("replaced_value_float"))
                                     : constant(type, c.integer("replaced_value_int64"));
  const std::string_view name = is_real(type) ? "imputed_value_floats" : "imputed_value_int64s";
  if (!c.node.attribute(name)) fail("an input of {} needs {}", name_of(type), name);
  return zip(c.b, {c[0], per_feature(c, name, type, 0)},
             [&](Indices x) { return select(equal(x[0], missing) | (is_nan(x[0]) & is_nan(missing)), x[1], x[0]); });
}

Results normalise(const Call& c) {
  const Lazy x = features(c);
  const auto p = static_cast<int64_t>(c.choice("norm", {"MAX", "L1", "L2"}));
  const Lazy total = fold_axes(c.b, p == 0 ? Op::max : Op::add, x.shape(), {false, true}, float32,
                               [&](Indices at) { return p == 0 ? x(at) : norm_term(x(at), p); });
  const Lazy norm = each(c.b, total, [&](Expr t) { return select(equal(t, 0), 1, p == 0 ? t : norm_root(t, p)); });
  return reshape(c.b, zip(c.b, {x, norm}, [](Indices e) { return e[0] / e[1]; }), c[0].shape());
}

Results binarise(const Call& c) {
  const DType wide = c[0].type() == float32 ? float32 : float64;
  return each(c.b, c[0],
              [&](Expr x) { return cast(x->type, cast(wide, x) > real_constant(wide, c.real("threshold"))); });
}

Results extract_features(const Call& c) {
  if (c[0].rank() == 0) fail("the input must have an axis");
  const Lazy x = c[0].rank() == 1 ? features(c, c[0].type()) : c[0];
  const Lazy chosen = checked_indices(c.b, reshape(c.b, c[1], {c[1].size()}), x.shape().back());
  const size_t last = x.rank() - 1;
  return c.b.map(with(x.shape(), last, chosen.dim(0)),
                 [&](Indices at) { return x(with(at, last, chosen({at[last]}))); });
}

Results join_features(const Call& c) {
  const std::vector<int64_t> widths = c.integers("inputdimensions");
  if (widths.size() != c.inputs.size())
    fail("there are {} inputdimensions for {} inputs", widths.size(), c.inputs.size());
  Lazies parts;
  for (const Lazy given : c.inputs) {
    const Exprs sizes = given.rank() < 2 ? concat(Exprs{1}, given.shape()) : given.shape();
    const Lazy x = reshape(c.b, convert(c.b, given, float32), {sizes[0], product_of(Indices(sizes).subspan(1))});
    const Expr width = c.b.as_shape({widths[parts.size()]})[0];
    parts.push_back(pad_with(c.b, x, Exprs{0, 0}, Exprs{0, width - x.dim(1)}, constant(float32, 0)));
  }
  return concatenate(c.b, parts, 1);
}

/// For each element, the position of the last key that equals it, or the number of keys. NaN equals NaN.
Lazy look_up(Builder& b, Lazy x, const Array& keys) {
  // Reals are searched by their bits, after those that are equal have been made the same.
  const auto code_of = [](Expr key) {
    if (!is_real(key->type)) return cast(int64, key);
    const Expr wide = cast(float64, key);
    return select(is_nan(wide), -1, select(equal(wide, 0), 0, bit_cast(int64, wide)));
  };
  std::map<int64_t, int64_t> sorted;
  for (int64_t i = 0; i < keys.size(); ++i) {
    const double real = keys.real_at(i);
    const int64_t bits = std::isnan(real) ? -1 : real == 0 ? 0 : std::bit_cast<int64_t>(real);
    sorted[is_real(keys.dtype()) ? bits : keys.integer_at(i)] = i;
  }
  if (sorted.empty()) sorted[0] = 0;
  std::vector<int64_t> codes, positions;
  for (const auto& [code, position] : sorted) codes.push_back(code), positions.push_back(position);
  const auto column = [&](const auto& values) {
    return b.constant(Array::from_integers(int64, std::array{std::ssize(values)}, values));
  };
  const int64_t low = codes.front(), high = codes.back();
  if (static_cast<uint64_t>(high) - static_cast<uint64_t>(low) < kMostEntriesPerKey * codes.size()) {
    std::vector<int64_t> entries(high - low + 1, keys.size());
    for (const auto& [code, position] : sorted) entries[code - low] = position;
    const Lazy entry_at = column(entries);
    return each(b, x, [&](Expr element) {
      const Expr code = code_of(cast(keys.dtype(), element)), near = clamp(code, low, high);
      return select(equal(near, code), entry_at({apply(Op::sub, near, low)}), keys.size());
    });
  }
  const Lazy code_at = column(codes), position_at = column(positions);
  return each(b, x, [&](Expr element) {
    const Expr code = code_of(cast(keys.dtype(), element));
    Expr at = 0;
    for (auto left = std::ssize(codes); left > 1; left -= left / 2)
      at = select(code_at({at + left / 2}) <= code, at + left / 2, at);
    return select(equal(code_at({at}), code), position_at({at}), keys.size());
  });
}

Results encode_labels(const Call& c) {
  const Array keys = first_list(c, {"keys_tensor", "keys_int64s", "keys_floats"});
  const Array values = first_list(c, {"values_tensor", "values_int64s", "values_floats"});
  if (!keys || !values || keys.size() != values.size()) fail("there must be as many keys as values");
  const DType type = values.dtype();
  const Array given = first_list(c, {"default_tensor"});
  const Lazy otherwise =
      given ? require_shape(c.b, c.b.constant(given), "default_tensor", {1})
            : c.b.from_elements(type, {1},
                                {cast(type, is_real(type) ? real_constant(float32, c.real("default_float"))
                                                          : Expr(c.integer("default_int64")))});
  const Lazy value_at = c.b.constant(values), found = look_up(c.b, c[0], keys);
  return each(c.b, found, [&](Expr at) {
    return select(at < keys.size(), value_at({min(at, keys.size() - 1)}), cast(type, otherwise({0})));
  });
}

Results encode_one_hot(const Call& c) {
  const Array categories = first_list(c, {"cats_int64s"});
  if (!categories) fail("there are no categories");
  const Lazy found = look_up(c.b, c[0], categories);
  if (!c.flag("zeros")) {
    const Lazy last = fold_axes(c.b, Op::max, found, std::vector(found.rank(), true));
    c.b.require(c.b.only_element(last, "a position") < categories.size(), "a value is in none of the categories");
  }
  return c.b.map(concat(found.shape(), Exprs{categories.size()}),
                 [&](Indices at) { return cast(float32, equal(found(at.first(found.rank())), at.back())); });
}

Lazy linear_scores(const Call& c, int64_t count) {
  const Numbers weights = numbers(c, "coefficients"), intercepts = numbers(c, "intercepts");
  if (count < 1) fail("there must be a target or a class");
  const Lazy matrix = table(c.b, "coefficients", weights, {count, std::ssize(weights) / count});
  const Lazy product = matmul(c.b, features(c), transpose(c.b, matrix, std::array<int64_t, 2>{1, 0}));
  if (intercepts.empty()) return product;
  return zip(c.b, {product, table(c.b, "intercepts", intercepts, {count})}, [](Indices x) { return x[0] + x[1]; });
}

Results classify_linearly(const Call& c) {
  const Lazy labels = class_labels(c, "classlabels_ints");
  const auto intercepts = std::ssize(numbers(c, "intercepts"));
  Lazy scores = linear_scores(c, intercepts > 0 ? intercepts : labels.dim(0)->value);
  if (intercepts == 1 && labels.dim(0).is(2)) scores = for_both_classes(c.b, scores);
  return Lazies{best_labels(c.b, scores, labels), transformed(c.b, scores, post_transform(c))};
}

/// Winitzki's approximation, good to 0.2%, by which ONNX's reference defines this transform.
Expr probit(Expr p) {
  constexpr double kShape = 0.147;
  const Expr x = p * 2 - 1, log = call("log", (1 - x) * (1 + x));
  const Expr v = like(x, 2 / (std::numbers::pi * kShape)) + log / 2;
  const Expr magnitude = sqrt(max(sqrt(v * v - log / like(x, kShape)) - v, 0) * 2);
  return select(x < 0, -magnitude, magnitude);
}

}  // namespace

std::optional<Refusal> has_strings(const Call& c) {
  for (const std::string_view name :
       {"classlabels_strings", "cats_strings", "keys_strings", "values_strings", "keys_tensor", "values_tensor"}) {
    const auto* list = std::get_if<std::vector<std::string>>(c.node.attribute(name));
    const auto* array = std::get_if<Array>(c.node.attribute(name));
    if ((list && !list->empty()) || (array && !is_native(array->dtype())))
      return Refusal{fmt::format("{} is not a list of numbers", name)};
  }
  return {};
}

Numbers numbers(const Call& c, const std::string& name) {
  const Array list = first_list(c, {name + "_as_tensor", name});
  Numbers values(list ? list.size() : 0);
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = list.real_at(i);
  return values;
}

Lazy table(Builder& b, std::string_view what, const Numbers& values, const std::vector<int64_t>& shape, DType type) {
  const size_t wanted = Array::bytes_for(uint8, shape);
  if (values.size() != wanted) fail("{} must have {} entries, but has {}", what, wanted, values.size());
  return b.constant(Array::from_reals(type, shape, values));
}

Lazy features(const Call& c, DType type) {
  const Lazy x = convert(c.b, c[0], type);
  if (x.rank() != 1 && x.rank() != 2) fail("the input must have rank 1 or 2, but has rank {}", x.rank());
  return x.rank() == 2 ? x : reshape(c.b, x, {1, x.dim(0)});
}

Transform post_transform(const Call& c) {
  return static_cast<Transform>(c.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Lazy transformed(Builder& b, Lazy scores, Transform transform) {
  if (transform == Transform::none) return scores;
  if (transform == Transform::probit) return each(b, scores, probit);
  if (transform == Transform::logistic) return each(b, scores, [](Expr x) { return 1 / (call("exp", -x) + 1); });
  const Lazy weights = zip(b, {scores, fold_axes(b, Op::max, scores, {false, true})}, [&](Indices x) {
    const Expr is_left_out = native::boolean(transform == Transform::softmax_zero) & (abs(x[0]) <= like(x[0], 1e-7));
    return select(is_left_out, 0, call("exp", x[0] - x[1]));
  });
  return zip(b, {weights, fold_axes(b, Op::add, weights, {false, true})}, [](Indices x) { return x[0] / x[1]; });
}

Lazy class_labels(const Call& c, std::string_view name) {
  const Array labels = first_list(c, {name});
  if (!labels || labels.size() == 0) fail("there are no class labels");
  return c.b.constant(labels);
}

Lazy best_labels(Builder& b, Lazy scores, Lazy labels) {
  b.require(equal(scores.dim(1), labels.dim(0)), "there are {} scores for {} classes", {scores.dim(1), labels.dim(0)});
  const Lazy best = position_of_extreme(b, Op::max, scores, 1, false);
  return b.map({scores.dim(0)}, [&](Indices at) { return labels({min(best({at[0], 0}), labels.dim(0) - 1)}); });
}

Lazy for_both_classes(Builder& b, Lazy second, int total) {
  return concatenate(b, {each(b, second, [&](Expr x) { return total - x; }), second}, 1);
}

Operators ml_operators() {
  return {
      {"ai.onnx.ml.Scaler", scale},
      {"ai.onnx.ml.Imputer", impute},
      {"ai.onnx.ml.Normalizer", normalise},
      {"ai.onnx.ml.Binarizer", binarise},
      {"ai.onnx.ml.ArrayFeatureExtractor", extract_features},
      {"ai.onnx.ml.FeatureVectorizer", join_features},
      {"ai.onnx.ml.LabelEncoder", unless(has_strings, encode_labels)},
      {"ai.onnx.ml.OneHotEncoder", unless(has_strings, encode_one_hot)},
      {"ai.onnx.ml.LinearClassifier", unless(has_strings, classify_linearly)},
      {"ai.onnx.ml.LinearRegressor",
       [](const Call& c) { return transformed(c.b, linear_scores(c, c.integer("targets")), post_transform(c)); }},
  };
}

}  // namespace clew::native
