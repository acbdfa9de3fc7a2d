// ONNX's sequences, optionals and maps, as typed views of a Value. The operators on them are in `op::`.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "clew/tensor.h"

namespace clew {

namespace detail {

CLEW_API Value make_sequence(Type item, const std::vector<Value>& items, Location where);
CLEW_API Value make_optional(Type item, const Value& value, Location where);

}  // namespace detail

/// A list whose length may vary from run to run, unlike that of a `std::vector` of tensors.
template <TypedValue V>
class Sequence : public Value {
 public:
  using Item = V;

  /// No value yet. A sequence without items is `Sequence::empty()`.
  Sequence() = default;
  Sequence(const std::vector<V>& items, Location where = Location::current())
      : Value(detail::make_sequence(V::static_type(), {items.begin(), items.end()}, where)) {}
  Sequence(std::initializer_list<V> items, Location where = Location::current())
      : Sequence(std::vector<V>(items), where) {}
  template <std::same_as<Value> Untyped>
  explicit Sequence(Untyped value, Location where = Location::current())
      : Value(std::move(value), static_type(), where) {}
  static Sequence empty(Location where = Location::current()) { return Sequence(std::vector<V>(), where); }

  static Type static_type() { return Type::sequence(V::static_type()); }

  /// Reads on the host.
  std::vector<V> items(Location where = Location::current()) const {
    std::vector<V> result;
    for (const Datum& item : datum(where).items()) result.emplace_back(Value(item));
    return result;
  }
};

/// A value that a run may lack.
template <TypedValue V>
class Optional : public Value {
 public:
  using Item = V;

  /// No value yet. An optional that holds nothing is `Optional(none)`.
  Optional() = default;
  Optional(None /*none*/, Location where = Location::current())
      : Value(detail::make_optional(V::static_type(), {}, where)) {}
  Optional(const V& item, Location where = Location::current())
      : Value(detail::make_optional(V::static_type(), item, where)) {}
  template <std::same_as<Value> Untyped>
  explicit Optional(Untyped value, Location where = Location::current())
      : Value(std::move(value), static_type(), where) {}

  static Type static_type() { return Type::optional(V::static_type()); }

  /// Reads on the host.
  std::optional<V> item(Location where = Location::current()) const {
    const std::span<const Datum> items = datum(where).items();
    return items.empty() ? std::nullopt : std::optional<V>(V(Value(items[0])));
  }
};

/// From integers or strings to single elements, as `ai.onnx.ml` uses. Only a model's input or an operator can give a
/// traced one.
template <Addressable K, Addressable T>
class Map : public Value {
 public:
  using Key = K;
  using Mapped = T;

  Map() = default;
  Map(const std::map<K, T>& entries) : Value(to_datum(entries)) {}
  Map(std::initializer_list<std::pair<const K, T>> entries) : Map(std::map<K, T>(entries)) {}
  template <std::same_as<Value> Untyped>
  explicit Map(Untyped value, Location where = Location::current()) : Value(std::move(value), static_type(), where) {}

  static Type static_type() { return Type::map(dtype_of<K>, Tensor<T>::static_type()); }

  /// Reads on the host.
  std::map<K, T> entries(Location where = Location::current()) const {
    const std::span<const Datum> parts = datum(where).items();
    const std::span<const K> keys = parts[0].array().as<K>();
    std::map<K, T> result;
    for (size_t i = 0; i < keys.size(); ++i) result.emplace(keys[i], parts[1].array().as<T>()[i]);
    return result;
  }

 private:
  static Datum to_datum(const std::map<K, T>& entries) {
    std::vector<K> keys;
    std::vector<T> values;
    for (const auto& [key, value] : entries) {
      keys.push_back(key);
      values.push_back(value);
    }
    return Datum::map(Tensor<K>(keys).array(), Tensor<T>(values).array());
  }
};

}  // namespace clew
