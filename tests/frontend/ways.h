// Runs a function in every way that Clew can, and expects the same results.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "clew/clew.h"
#include "support/errors.h"
#include "support/folder.h"

namespace clew::test {

using Floats = Tensor<float>;
using Ints = Tensor<int64_t>;
using Bools = Tensor<bool>;

/// Types, shapes and items must be equal, and reals nearly so.
void expect_values(const std::vector<Value>& actual, const std::vector<Value>& expected);

template <class Tree>
void expect_equal(const Tree& actual, const std::type_identity_t<Tree>& expected) {
  expect_values(detail::leaves_of(actual), detail::leaves_of(expected));
}

/// Saves the model, which must pass ONNX's checker, and loads it again.
Model saved_and_loaded(const Model& model, const SaveOptions& options = {});

/// How many of the model's nodes, at any depth and in its functions, call `op`.
int count_nodes(const Model& model, std::string_view op);

using Untyped = std::function<std::vector<Value>(const std::vector<Value>&)>;
void expect_every_way(const Untyped& function, const std::vector<Value>& arguments, const std::vector<Value>& expected);

/// On both back ends: eagerly, by `execute`, and from a file that was traced with every size left open.
template <class Function, class... Args>
void expect_gives(const std::invoke_result_t<Function, Args...>& expected, Function function, const Args&... args) {
  const auto untyped = [&](const std::vector<Value>& values) {
    std::tuple arguments(args...);
    detail::set_leaves(arguments, values.data());
    return detail::leaves_of(std::apply(function, arguments));
  };
  expect_every_way(untyped, detail::leaves_of(std::tie(args...)), detail::leaves_of(expected));
}

}  // namespace clew::test
