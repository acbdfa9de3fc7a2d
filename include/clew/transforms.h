// Derivatives and batches of functions. Each takes any function of trees, or a Model, eagerly and in a trace.
#pragma once

#include <utility>
#include <vector>

#include "clew/control.h"
#include "clew/trace.h"

namespace clew {

/// How `jacobian` works: with a sweep for each element of the argument, or for each of the result.
enum class Mode : uint8_t { automatic, forward, reverse };

namespace detail {

enum class Transformation : uint8_t { jvp, vjp, jacobian, vmap };

struct Transform {
  Transformation kind;
  /// The function's arguments, and the seeds of a jvp or vjp. A gradient has none.
  std::vector<Value> arguments, seeds = {};
  /// Further arguments, which `body` gets after those. An eager call is not compiled again when they change.
  std::vector<Value> others = {};
  Mode mode = Mode::automatic;
};
using LeafFunction = std::function<std::vector<Value>(const Value* inputs)>;

/// Gives the function's results and then their derivatives, or only the blocks of a Jacobian, or the batched results.
CLEW_API std::vector<Value> run_transform(const Transform& transform, const LeafFunction& body, Location where);
/// `rule` gets the arguments, the results and the seeds.
CLEW_API std::vector<Value> run_with_rule(Mode mode, const std::vector<Value>& arguments, const LeafFunction& body,
                                          const LeafFunction& rule, Location where);
CLEW_API Value stop_gradient(const Value& x, Location where);
CLEW_API Value converted_like(const Value& x, const Value& model, Location where);
CLEW_API Values call_with_weights(const Model& model, const Values& weights, const std::vector<Value>& inputs,
                                  Location where);

template <class T>
using Traced = typename ArgumentFor<std::decay_t<const T>>::Type;

/// A tuple is spread over the parameters of a function that does not take it whole.
template <class Function, class X>
auto call_on(Function& function, X& x) {
  if constexpr (std::is_invocable_v<Function&, X&>) {
    return function(x);
  } else {
    static_assert(TupleLike<X>, "the function cannot be called with this argument");
    return std::apply(function, x);
  }
}

/// A copy of `tree` with the next of the values as its leaves.
template <class Tree>
Tree take_leaves(Tree tree, const Value*& next) {
  next = set_leaves(tree, next);
  return tree;
}

/// A function as one of leaves. It keeps the structure of its result.
template <class Function, class X, class... Rest>
struct Flattened {
  Function& function;
  X x;
  std::tuple<Rest...> rest;

  auto call() {
    if constexpr (sizeof...(Rest) == 0) {
      return call_on(function, x);
    } else {
      return std::apply([&](Rest&... others) { return function(x, others...); }, rest);
    }
  }

  /// The structure of the result, and what `run_transform` gives.
  auto run(Transformation kind, std::vector<Value> seeds, Location where, Mode mode = Mode::automatic) {
    decltype(call()) result{};
    static_assert(OnlyValues<X>, "only tensors have derivatives and batches: make an int or a float a Tensor");
    static_assert(OnlyValues<decltype(result)>,
                  "the function must return tensors, or structs, tuples or vectors of them");
    const auto body = [&](const Value* inputs) {
      set_leaves(rest, set_leaves(x, inputs));
      return leaves_of(result = call());
    };
    auto outputs = run_transform({kind, leaves_of(x), std::move(seeds), leaves_of(rest), mode}, body, where);
    return std::pair(std::move(result), std::move(outputs));
  }
};

template <class Function, class X, class... Rest>
auto flattened(Function& function, const X& x, const Rest&... rest) {
  return Flattened<Function, Traced<X>, Traced<Rest>...>{function, x, {rest...}};
}

template <class Function, class X, class... Rest>
auto run_vjp(Function& function, std::vector<Value> seeds, Location where, const X& x, const Rest&... rest) {
  auto flat = flattened(function, x, rest...);
  const auto [y, outputs] = flat.run(Transformation::vjp, std::move(seeds), where);
  const Value* next = outputs.data();
  auto value = take_leaves(y, next);
  return std::pair(std::move(value), take_leaves(flat.x, next));
}

template <Mode Direction, class Function, class Rule>
auto with_rule(Function function, Rule rule, Location where) {
  return [function = std::move(function), rule = std::move(rule), where]<class... Args>(const Args&... args) {
    std::conditional_t<sizeof...(Args) == 1, std::tuple_element_t<0, std::tuple<Traced<Args>...>>,
                       std::tuple<Traced<Args>...>>
    x(args...);
    decltype(call_on(function, x)) y{};
    const auto body = [&](const Value* inputs) { return set_leaves(x, inputs), leaves_of(y = call_on(function, x)); };
    const auto derivative = [&](const Value* inputs) {
      inputs = set_leaves(y, set_leaves(x, inputs));
      if constexpr (Direction == Mode::forward) {
        return leaves_of(rule(x, y, take_leaves(x, inputs)));
      } else {
        return leaves_of(rule(x, y, take_leaves(y, inputs)));
      }
    };
    const std::vector<Value> results = run_with_rule(Direction, leaves_of(x), body, derivative, where);
    set_leaves(y, results.data());
    return y;
  };
}

}  // namespace detail

/// `auto [y, dy] = jvp(f, x, dx);` gives the result, and how it changes as `x` moves along `dx`.
template <class Function, class X>
auto jvp(Function&& function, const X& x, const std::type_identity_t<X>& dx, Location where = Location::current()) {
  const auto [y, outputs] =
      detail::flattened(function, x).run(detail::Transformation::jvp, detail::leaves_of(dx), where);
  const Value* next = outputs.data();
  auto value = detail::take_leaves(y, next);
  return std::pair(std::move(value), detail::take_leaves(y, next));
}

/// `auto [y, dx] = vjp(f, x, dy);` gives the result, and the gradient of the sum of `y * dy`. If `y` has more
/// tensors than `dy`, the last ones just come along.
template <class Function, class X, HasValues Y>
auto vjp(Function&& function, const X& x, const Y& dy, Location where = Location::current()) {
  return detail::run_vjp(function, detail::leaves_of(dy), where, x);
}

/// A function that gives the result, and its gradient by the first argument as a tree of the same type. If the result
/// is a tree, the gradient is that of its first tensor, and the others come along.
template <class Function>
auto value_and_grad(Function function, Location where = Location::current()) {
  return [function = std::move(function), where](const auto& x, const auto&... rest) {
    return detail::run_vjp(function, {}, where, x, rest...);
  };
}

/// A function that gives only the gradient.
template <class Function>
auto grad(Function function, Location where = Location::current()) {
  return [both = value_and_grad(std::move(function), where)](const auto& x, const auto&... rest) {
    return both(x, rest...).second;
  };
}

/// A function that gives the derivatives by the first argument, in tensors with the result's shape and then the
/// argument's. They are arranged as whichever of the two is a tree. If both are, there is a tree like the argument for
/// each tensor of the result, in a vector.
template <class Function>
auto jacobian(Function function, Mode mode = Mode::automatic, Location where = Location::current()) {
  return [function = std::move(function), mode, where](const auto& x, const auto&... rest) {
    auto flat = detail::flattened(function, x, rest...);
    auto [y, blocks] = flat.run(detail::Transformation::jacobian, {}, where, mode);
    const Value* next = blocks.data();
    if constexpr (detail::Leaf<decltype(y)>) {
      return detail::take_leaves(flat.x, next);
    } else if constexpr (detail::Leaf<decltype(flat.x)>) {
      detail::walk(y, detail::NoPath{},
                   [&](Value& leaf, auto) { leaf = detail::converted_like(*next++, leaf, where); });
      return y;
    } else {
      std::vector<decltype(flat.x)> rows;
      while (next != blocks.data() + blocks.size()) rows.push_back(detail::take_leaves(flat.x, next));
      return rows;
    }
  };
}

/// The Jacobian of the Jacobian.
template <class Function>
auto hessian(Function function, Location where = Location::current()) {
  return jacobian(jacobian(std::move(function), Mode::automatic, where), Mode::forward, where);
}

/// A function that applies this one to each item along the first axis of all its arguments, and stacks the results.
/// What the function captures is shared.
template <class Function>
auto vmap(Function function, Location where = Location::current()) {
  return [function = std::move(function), where]<class... Args>(const Args&... args) {
    const auto spread = [&](std::tuple<detail::Traced<Args>...>& items) { return std::apply(function, items); };
    const std::tuple<detail::Traced<Args>...> all(args...);
    auto [y, outputs] = detail::flattened(spread, all).run(detail::Transformation::vmap, {}, where);
    detail::set_leaves(y, outputs.data());
    return y;
  };
}

/// The same tree, as a constant for any derivative.
template <HasValues Tree>
Tree stop_gradient(Tree tree, Location where = Location::current()) {
  detail::walk(tree, detail::NoPath{}, [&](Value& leaf, auto) { leaf = detail::stop_gradient(leaf, where); });
  return tree;
}

/// The function, with `rule(x, y, dx)` as its derivative. That gives `dy`, and must be linear in `dx`. Several
/// arguments come as one tuple.
template <class Function, class Rule>
auto custom_jvp(Function function, Rule rule, Location where = Location::current()) {
  return detail::with_rule<Mode::forward>(std::move(function), std::move(rule), where);
}

/// The same with `rule(x, y, dy)`, which gives `dx`.
template <class Function, class Rule>
auto custom_vjp(Function function, Rule rule, Location where = Location::current()) {
  return detail::with_rule<Mode::reverse>(std::move(function), std::move(rule), where);
}

/// The model as a function of some of its weights, by their names, and then its inputs:
/// `with_weights(model)(model.weights(), x)`.
inline auto with_weights(Model model, Location where = Location::current()) {
  return [model = std::move(model), where](const Values& weights, const auto&... inputs) {
    return detail::call_with_weights(model, weights, detail::leaves_of(std::tie(inputs...)), where);
  };
}

/// A tree like the first, of what `function` gives for the tensors at each place of the trees.
template <class Function, HasValues Tree, std::same_as<Tree>... Others>
Tree map_leaves(Function&& function, Tree tree, const Others&... others) {
  const std::array<std::vector<Value>, sizeof...(Others)> leaves{detail::leaves_of(others)...};
  for (const auto& each : leaves) detail::require_count(each.size(), detail::count_leaves(tree), "tensors", {});
  size_t place = 0;
  detail::walk(tree, detail::NoPath{}, [&]<class V>(V& leaf, detail::NoPath) {
    leaf = std::apply([&](const auto&... each) { return V(function(std::as_const(leaf), V(each[place])...)); }, leaves);
    ++place;
  });
  return tree;
}

}  // namespace clew
