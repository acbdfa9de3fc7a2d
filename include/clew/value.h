// The handle behind every tensor, sequence, optional and map, and lists of such handles.
#pragma once

#include <concepts>
#include <iosfwd>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "clew/array.h"
#include "clew/error.h"

namespace clew {

/// The user's file and line, for messages. Always leave it to its default.
using Location = std::source_location;

/// Leaves out an optional input, or a Loop's count or condition.
inline constexpr struct None {
} none;

namespace frontend {
struct Symbol;
struct Access;
}  // namespace frontend

/// Any ONNX value, with its type known only at run time. It is concrete, or it is traced: it stands for a value of
/// the model being recorded. Copies are cheap, and never see each other's writes.
class CLEW_API Value {
 public:
  /// No value yet.
  Value() = default;
  explicit Value(Datum datum) : datum_(std::move(datum)) {}
  Value(const Value& other);
  Value(Value&& other) noexcept = default;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  bool has_value() const { return datum_ || symbol_; }
  bool is_traced() const;
  /// With the sizes, as far as they are known.
  Type type() const;
  /// The name that it should have in a model; empty if it was given none.
  std::string_view name() const;
  void set_name(std::string name);

  /// The data. Throws if the value is traced.
  const Datum& datum(Location where = Location::current()) const { return datum_ ? datum_ : resolve(where); }

 protected:
  /// Throws unless `value` is of type `expected`, sizes aside.
  Value(Value value, Type expected, Location where);

 private:
  friend struct frontend::Access;
  const Datum& resolve(Location where) const;

  Datum datum_;
  /// Null for a plain concrete value.
  std::shared_ptr<const frontend::Symbol> symbol_;
};

/// Prints the data, or the type of a traced value.
CLEW_API std::ostream& operator<<(std::ostream& out, const Value& value);

/// `Tensor<T>`, `Sequence<V>`, `Optional<V>` or `Map<K, V>`.
template <class V>
concept TypedValue = std::derived_from<V, Value> && requires {
  { V::static_type() } -> std::same_as<Type>;
};

/// A copy of `value` that has this name as a model's weight, output or inner value.
template <std::derived_from<Value> V>
V named(std::string name, V value) {
  value.set_name(std::move(name));
  return value;
}

/// Values in order, with names where they have them: a loaded model's results, or a file's tensors.
class CLEW_API Values {
 public:
  Values() = default;
  explicit Values(std::vector<Value> values, std::vector<std::string> names = {})
      : values_(std::move(values)), names_(std::move(names)) {}

  size_t size() const { return values_.size(); }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }
  auto begin() { return values_.begin(); }
  auto end() { return values_.end(); }
  const std::vector<std::string>& names() const { return names_; }
  /// Throw if there is no such value.
  const Value& operator[](size_t position) const;
  const Value& operator[](std::string_view name) const;

  /// The only value: `Tensor<float> y = model(x);`
  template <TypedValue V>
  operator V() const {
    return V(only());
  }
  /// All the values, as the members of a struct, tuple or vector in order: `auto [y, h] = model(x).as<Result>();`
  template <class Tree>
  Tree as(Location where = Location::current()) const;

 private:
  const Value& only() const;
  std::vector<Value> values_;
  std::vector<std::string> names_;
};

}  // namespace clew
