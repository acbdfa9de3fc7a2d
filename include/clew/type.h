// Interned types: equal types are the same pointer, from any thread.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clew/dtype.h"

namespace clew {

/// One size in a tensor type: a number, a name, or unknown.
struct Dim {
  int64_t size = -1;
  std::string name;

  Dim() = default;
  template <std::integral Size>
  Dim(Size size) : size(static_cast<int64_t>(size)) {}
  Dim(std::string name) : name(std::move(name)) {}
  Dim(const char* name) : name(name) {}

  bool is_fixed() const { return size >= 0; }
  bool operator==(const Dim&) const = default;
};

/// A pointer-sized handle to an immutable type. The default is "not known", and tests false.
class Type {
 public:
  enum class Kind : uint8_t { unknown, primitive, tensor, sequence, optional, map, structure, pointer };
  struct Member;

  Type() = default;
  Type(DType primitive);

  /// A tensor of unknown rank.
  static Type tensor(Type element);
  static Type tensor(Type element, std::vector<Dim> dims);
  static Type sequence(Type element);
  static Type optional(Type element);
  static Type map(DType key, Type value);
  static Type structure(std::vector<Member> members);
  static Type pointer(Type pointee);
  /// The inverse of `str`.
  static Type parse(std::string_view text);

  Kind kind() const;
  bool is_tensor() const { return kind() == Kind::tensor; }
  /// Of a primitive or of a tensor's elements; `undefined` for any other type.
  DType dtype() const;
  /// What a tensor, sequence or optional holds, a map's value, or what a pointer points to.
  Type element() const;
  DType key() const;
  /// Whether this is a tensor whose rank is known.
  bool has_rank() const;
  std::span<const Dim> dims() const;
  std::span<const Member> members() const;
  /// Such as `float[n,3,?]`, `int64[]` (rank 0), `bool[*]` (any rank) or `seq(float[2])`.
  std::string str() const;

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Type&) const = default;

 private:
  struct Node;
  friend struct std::hash<Type>;
  explicit Type(const Node* node) : node_(node) {}
  static Type intern(Node node);
  const Node* node_ = nullptr;
};

struct Type::Member {
  std::string name;
  Type type;
  bool operator==(const Member&) const = default;
};

std::ostream& operator<<(std::ostream& out, Type type);

}  // namespace clew

template <>
struct std::hash<clew::Type> {
  size_t operator()(clew::Type type) const noexcept { return std::hash<const void*>{}(type.node_); }
};
