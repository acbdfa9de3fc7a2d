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

/// A pointer-sized handle to an immutable type, which lasts as long as any handle to it. The default is "not known",
/// and tests false.
class CLEW_API Type {
 public:
  enum class Kind : uint8_t {
    unknown,
    primitive,
    tensor,
    sequence,
    optional,
    map,
    structure,
    pointer,
    bit_pointer,
    quant_int,
    quant_fixed,
    quant_float,
    bit_struct,
    quant_array,
  };
  struct Member;
  /// How a quantized type lies in bits; see `clew/quant/encoding.h`.
  struct Encoding;
  template <class Part>
  class Parts;

  Type() = default;
  Type(DType primitive);
  Type(const Type& other) noexcept : address_(other.address_) {
    if (address_ & counted) hold();
  }
  Type& operator=(Type other) noexcept { return std::swap(address_, other.address_), *this; }
  ~Type() {
    if (address_ & counted) release();
  }

  /// A tensor of unknown rank.
  static Type tensor(Type element);
  static Type tensor(Type element, std::vector<Dim> dims);
  static Type sequence(Type element);
  static Type optional(Type element);
  static Type map(DType key, Type value);
  static Type structure(std::vector<Member> members);
  static Type pointer(Type pointee);
  /// The address of a word and a bit offset within it, at which a quantized number lies.
  static Type bit_pointer(Type pointee);
  /// It computes in int32 or uint32 unless told otherwise.
  static Type quant_int(int bits, bool is_signed = true, DType compute = DType::undefined);
  /// The multiples of `scale`.
  static Type quant_fixed(int bits, bool is_signed, double scale, DType compute = DType::float32);
  /// The fraction's bits include the sign, if there is one.
  static Type quant_float(int exponent_bits, int fraction_bits, bool is_signed = true);
  /// Quantized numbers side by side in one word, upward from bit 0.
  static Type bit_struct(int word_bits, std::vector<Member> members);
  static Type quant_array(int word_bits, Type element, int count);
  /// The inverse of `str`.
  static Type parse(std::string_view text);

  Kind kind() const;
  bool is_tensor() const { return kind() == Kind::tensor; }
  /// Whether this is a quant int, fixed, float or array, or a bit struct.
  bool is_quantized() const { return kind() >= Kind::quant_int; }
  /// Throws unless `is_quantized`.
  const Encoding& encoding() const&;
  Encoding encoding() const&&;
  /// Of a primitive or of a tensor's primitive elements; `undefined` for any other type.
  DType dtype() const;
  /// What a tensor, sequence, optional or quant array holds, a map's value, or what a pointer points to.
  Type element() const;
  DType key() const;
  /// Whether this is a tensor whose rank is known.
  bool has_rank() const;
  std::span<const Dim> dims() const&;
  Parts<Dim> dims() const&&;
  std::span<const Member> members() const&;
  Parts<Member> members() const&&;
  /// Such as `float[n,3,?]`, `int64[]` (rank 0), `bool[*]` (any rank) or `seq(float[2])`.
  std::string str() const;

  explicit operator bool() const { return address_ != 0; }
  bool operator==(const Type&) const = default;

 private:
  struct Node;
  friend struct std::hash<Type>;
  /// Set in the address unless the type is one of the few that last for ever, which threads copy without contention.
  static constexpr uintptr_t counted = 1;

  static Type intern(Node node);
  const Node* node() const;
  void hold() const noexcept;
  void release() const noexcept;

  uintptr_t address_ = 0;
};

struct Type::Member {
  std::string name;
  Type type;
  /// In a bit struct, the floats that have one number above 0 share an exponent.
  int exponent_group = 0;
  bool operator==(const Member&) const = default;
};

/// The sizes or members of a temporary type. It holds the type, so `for (const Dim& dim : x.type().dims())` is safe.
template <class Part>
class Type::Parts : public std::span<const Part> {
 public:
  Parts(std::span<const Part> parts, const Type& owner) : std::span<const Part>(parts), owner_(owner) {}

 private:
  Type owner_;
};

inline Type::Parts<Dim> Type::dims() const&& { return {dims(), *this}; }
inline Type::Parts<Type::Member> Type::members() const&& { return {members(), *this}; }

CLEW_API std::ostream& operator<<(std::ostream& out, Type type);

}  // namespace clew

template <>
struct std::hash<clew::Type> {
  size_t operator()(const clew::Type& type) const noexcept { return type.address_; }
};
