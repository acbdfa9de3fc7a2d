// What the operators of ai.onnx.ml share: rows of features, tables of numbers, and turning scores into results.
#pragma once

#include "native/lower/operators.h"

namespace clew::native {

using Numbers = std::vector<double>;

/// An attribute that lists floats or is a tensor, under this name or with "_as_tensor" after it. Empty if absent.
Numbers numbers(const Call& c, const std::string& name);
/// A constant. `what` names the values if there are not as many as the shape takes.
Lazy table(Builder& b, std::string_view what, const Numbers& values, const std::vector<int64_t>& shape,
           DType type = DType::float32);
/// The first input as a matrix with a row for each sample.
Lazy features(const Call& c, DType type = DType::float32);

enum class Transform : uint8_t { none, softmax, logistic, softmax_zero, probit };
Transform post_transform(const Call& c);
Lazy transformed(Builder& b, Lazy scores, Transform transform);

/// A classifier's labels, from the attribute of this name.
Lazy class_labels(const Call& c, std::string_view name);
/// The label of the first largest score in each row.
Lazy best_labels(Builder& b, Lazy scores, Lazy labels);
/// The scores of two classes from those of the second, given that each pair adds up to `total`.
Lazy for_both_classes(Builder& b, Lazy second, int total = 0);
/// Objects to labels, keys, values or categories that are strings.
std::optional<Refusal> has_strings(const Call& c);

}  // namespace clew::native
