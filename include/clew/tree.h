// Trees: values nested in structs, tuples, arrays and vectors, and the walk over their leaves.
#pragma once

#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "clew/value.h"

namespace clew {
namespace detail {

template <class T>
inline constexpr bool is_vector = false;
template <class T>
inline constexpr bool is_vector<std::vector<T>> = true;
template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <class T>
concept Leaf = std::derived_from<T, Value>;
template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <class T>
concept Record = std::is_class_v<T> && std::is_aggregate_v<T> && !TupleLike<T>;

/// What a tree's type tells about its leaves.
struct Census {
  /// Those that are not in a vector or a `std::optional`.
  size_t fixed_leaves = 0;
  bool varies = false;
  /// Whether any member is plain host data, such as an `int`.
  bool has_host_data = false;

  constexpr Census operator+(const Census& other) const {
    return {fixed_leaves + other.fixed_leaves, varies || other.varies, has_host_data || other.has_host_data};
  }
  constexpr bool has_leaves() const { return fixed_leaves > 0 || varies; }
};

template <class T>
constexpr Census census() {
  if constexpr (Leaf<T>) {
    return {.fixed_leaves = 1};
  } else if constexpr (std::is_same_v<T, Values>) {
    return {.varies = true};
  } else if constexpr (is_vector<T> || is_optional<T>) {
    constexpr Census item = census<typename T::value_type>();
    return {.fixed_leaves = 0, .varies = item.has_leaves(), .has_host_data = item.has_host_data};
  } else if constexpr (TupleLike<T>) {
    return []<size_t... I>(std::index_sequence<I...>) {
      return (Census{} + ... + census<std::remove_cvref_t<std::tuple_element_t<I, T>>>());
    }(std::make_index_sequence<std::tuple_size_v<T>>{});
  } else if constexpr (Record<T>) {
    return []<size_t... I>(std::index_sequence<I...>) {
      return (Census{} + ... + census<std::remove_cvref_t<boost::pfr::tuple_element_t<I, T>>>());
    }(std::make_index_sequence<boost::pfr::tuple_size_v<T>>{});
  } else {
    return {.fixed_leaves = 0, .varies = false, .has_host_data = !std::is_same_v<T, None>};
  }
}

/// A leaf's place, such as "layers.0.weight". `NoPath` takes its place where names are not wanted, at no cost.
struct CLEW_API Path {
  std::string text;
  Path operator/(std::string_view member) const;
  Path operator/(size_t position) const;
};
struct NoPath {
  NoPath operator/(size_t /*position*/) const { return {}; }
};

template <class T, size_t I, class P>
P member_path(const P& path) {
  if constexpr (std::is_same_v<P, Path>) {
    return path / boost::pfr::get_name<I, T>();
  } else {
    return path;
  }
}

/// Calls `visit(leaf, path)` for each leaf in order. A visitor with a member `prepare` first sees each vector and
/// `std::optional` of trees, and may resize it.
template <class Tree, class P, class Visitor>
void walk(Tree& tree, const P& path, Visitor&& visit) {
  using T = std::remove_const_t<Tree>;
  if constexpr (Leaf<T>) {
    visit(tree, path);
  } else if constexpr (!census<T>().has_leaves()) {
    return;
  } else if constexpr (std::is_same_v<T, Values>) {
    for (size_t i = 0; i < tree.size(); ++i) {
      if constexpr (std::is_same_v<P, Path>) {
        visit(tree.begin()[i], i < tree.names().size() ? path / tree.names()[i] : path / i);
      } else {
        visit(tree.begin()[i], path);
      }
    }
  } else if constexpr (is_vector<T> || is_optional<T>) {
    if constexpr (requires { visit.prepare(tree, path); }) visit.prepare(tree, path);
    if constexpr (is_vector<T>) {
      for (size_t i = 0; i < tree.size(); ++i) walk(tree[i], path / i, visit);
    } else if (tree) {
      walk(*tree, path, visit);
    }
  } else if constexpr (TupleLike<T>) {
    [&]<size_t... I>(std::index_sequence<I...>) {
      (walk(std::get<I>(tree), path / I, visit), ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>{});
  } else {
    [&]<size_t... I>(std::index_sequence<I...>) {
      (walk(boost::pfr::get<I>(tree), member_path<T, I>(path), visit), ...);
    }(std::make_index_sequence<boost::pfr::tuple_size_v<T>>{});
  }
}

template <class Tree>
void append_leaves(const Tree& tree, std::vector<Value>& leaves) {
  walk(tree, NoPath{}, [&](const Value& leaf, NoPath) { leaves.push_back(leaf); });
}

template <class Tree>
std::vector<Value> leaves_of(const Tree& tree) {
  std::vector<Value> leaves;
  append_leaves(tree, leaves);
  return leaves;
}

template <class Tree>
std::vector<std::string> paths_of(const Tree& tree, std::string prefix = {}) {
  std::vector<std::string> paths;
  walk(tree, Path{std::move(prefix)}, [&](const Value&, const Path& path) { paths.push_back(path.text); });
  return paths;
}

/// Overwrites the leaves with values that are known to have their types, and returns the first one left over.
template <class Tree>
const Value* set_leaves(Tree& tree, const Value* values) {
  walk(tree, NoPath{}, [&](Value& leaf, NoPath) { leaf = *values++; });
  return values;
}

template <class Tree>
size_t count_leaves(const Tree& tree) {
  size_t count = 0;
  walk(tree, NoPath{}, [&](const Value&, NoPath) { ++count; });
  return count;
}

CLEW_API void require_count(size_t given, size_t wanted, const char* what, Location where);

/// A tree with room for `count` values: a vector gets that many items.
template <class Tree>
Tree tree_for(size_t count, const char* what, Location where) {
  Tree tree{};
  if constexpr (is_vector<Tree>)
    tree.resize(count / std::max<size_t>(1, census<typename Tree::value_type>().fixed_leaves));
  require_count(count, count_leaves(tree), what, where);
  return tree;
}

}  // namespace detail

/// A tree with nothing but tensors, sequences, optionals and maps in it. A model cannot carry an `int` or a `float`.
template <class T>
concept OnlyValues = !detail::census<std::remove_cvref_t<T>>().has_host_data;

template <class T>
concept HasValues = detail::census<std::remove_cvref_t<T>>().has_leaves();

/// A copy of `tree` whose tensors are named by their paths, such as "encoder.layers.0.weight".
template <HasValues Tree>
  requires(!detail::Leaf<Tree>)
Tree named(std::string prefix, Tree tree) {
  detail::walk(tree, detail::Path{std::move(prefix)},
               [](Value& leaf, const detail::Path& path) { leaf.set_name(path.text); });
  return tree;
}

template <class Tree>
Tree Values::as(Location where) const {
  Tree tree = detail::tree_for<Tree>(size(), "values", where);
  const Value* next = values_.data();
  detail::walk(tree, detail::NoPath{}, [&]<class V>(V& leaf, detail::NoPath) {
    if constexpr (TypedValue<V>) {
      leaf = V(Value(*next++), where);
    } else {
      leaf = *next++;
    }
  });
  return tree;
}

}  // namespace clew
