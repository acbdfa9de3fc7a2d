#include "clew/type.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_node_set.hpp>
#include <map>
#include <set>

#include "clew/quant/encoding.h"
#include "os/locks.h"
#include "types/fail.h"

namespace clew {

struct Type::Node {
  Kind kind = Kind::unknown;
  /// A primitive's own, a tensor's elements' or a map's keys'.
  DType dtype = DType::undefined;
  bool has_rank = false;
  Type element;
  std::vector<Dim> dims;
  std::vector<Member> members;
  Encoding encoding;
  /// No part of what the type is.
  struct Handles {
    mutable size_t number = 0;
    std::atomic_ref<size_t> count() const { return std::atomic_ref(number); }
    bool operator==(const Handles& /*other*/) const { return true; }
  } handles;

  /// There are only so many primitives, and tensors of them without sizes.
  bool lasts() const { return dtype != DType::undefined && kind != Kind::map && dims.empty(); }
  bool operator==(const Node&) const = default;

  struct Hash {
    size_t operator()(const Node& node) const {
      size_t seed = std::hash<Type>{}(node.element);
      boost::hash_combine(seed, node.kind);
      boost::hash_combine(seed, node.dtype);
      boost::hash_combine(seed, node.encoding.bits);
      boost::hash_combine(seed, node.encoding.scale);
      for (const Dim& dim : node.dims) {
        boost::hash_combine(seed, dim.size);
        if (!dim.name.empty()) boost::hash_combine(seed, dim.name);
      }
      for (const Member& member : node.members) {
        boost::hash_combine(seed, member.name);
        boost::hash_combine(seed, std::hash<Type>{}(member.type));
      }
      return seed;
    }
  };
};

namespace {

void check_tensor_element(Type element) {
  if (element.kind() != Type::Kind::primitive && element.kind() != Type::Kind::structure && !element.is_quantized()) {
    fail("a tensor's elements must be primitives, structs or quantized types, not {}", element.str());
  }
}

void check_members(const std::vector<Type::Member>& members) {
  std::set<std::string> names;
  for (const Type::Member& member : members) {
    if (!member.type) fail("the struct's member '{}' has no type", member.name);
    if (!names.insert(member.name).second) fail("a struct has two members named '{}'", member.name);
  }
}

const Type::Encoding& number_in(const char* holder, const Type& type) {
  if (!type.is_quantized() || !type.encoding().is_number()) {
    fail("{} takes a quant int, fixed or float, not {}", holder, type.str());
  }
  return type.encoding();
}

constinit os::BriefMutex table_mutex;
/// How often a type has lost its last handle since the table was swept.
constinit std::atomic<size_t> abandoned = 0;
/// Spares a small table from being swept for every new type.
constexpr size_t fewest_swept = 32;

}  // namespace

// Handles are dropped under all kinds of locks, so that takes none. Types are freed here, under the one lock with which
// a type that has no handle can gain one.
Type Type::intern(Node node) {
  const std::scoped_lock lock(table_mutex);
  static boost::unordered_node_set<Node, Node::Hash> nodes;
  const auto [entry, is_new] = nodes.insert(std::move(node));
  Type type;
  type.address_ = reinterpret_cast<uintptr_t>(&*entry) | (entry->lasts() ? 0 : counted);
  if (!entry->lasts()) type.hold();
  if (is_new && abandoned > fewest_swept + nodes.size() / 2) {
    abandoned = 0;
    erase_if(nodes, [](const Node& old) { return !old.lasts() && old.handles.count() == 0; });
  }
  return type;
}

const Type::Node* Type::node() const { return reinterpret_cast<const Node*>(address_ & ~counted); }

void Type::hold() const noexcept { ++node()->handles.count(); }

void Type::release() const noexcept {
  if (--node()->handles.count() == 0) ++abandoned;
}

Type::Type(DType primitive) {
  static const auto primitives = [] {
    std::array<uintptr_t, static_cast<size_t>(DType::int2) + 1> nodes{};
    for (size_t i = 1; i < nodes.size(); ++i) {
      nodes[i] = intern({.kind = Kind::primitive, .dtype = static_cast<DType>(i)}).address_;
    }
    return nodes;
  }();
  const auto index = static_cast<size_t>(primitive);
  if (index >= primitives.size()) fail("{} is not the number of an element type", index);
  address_ = primitives[index];
}

Type Type::tensor(Type element) {
  check_tensor_element(element);
  return intern({.kind = Kind::tensor, .dtype = element.dtype(), .element = element});
}

Type Type::tensor(Type element, std::vector<Dim> dims) {
  check_tensor_element(element);
  for (Dim& dim : dims) {
    if (dim.size < -1) fail("a tensor's size cannot be {}; give a name, or -1 if it is unknown", dim.size);
    if (dim.is_fixed()) dim.name.clear();
  }
  return intern(
      {.kind = Kind::tensor, .dtype = element.dtype(), .has_rank = true, .element = element, .dims = std::move(dims)});
}

Type Type::sequence(Type element) { return intern({.kind = Kind::sequence, .element = element}); }

Type Type::optional(Type element) { return intern({.kind = Kind::optional, .element = element}); }

Type Type::map(DType key, Type value) {
  if (!is_integer(key) && key != DType::string) fail("a map's keys must be integers or strings, not {}", name_of(key));
  return intern({.kind = Kind::map, .dtype = key, .element = value});
}

Type Type::structure(std::vector<Member> members) {
  check_members(members);
  for (const Member& member : members) {
    if (member.exponent_group != 0) fail("'{}' can share an exponent only in a bit struct", member.name);
  }
  return intern({.kind = Kind::structure, .members = std::move(members)});
}

Type Type::pointer(Type pointee) {
  if (!pointee) fail("a pointer needs a type to point to");
  return intern({.kind = Kind::pointer, .element = pointee});
}

Type Type::bit_pointer(Type pointee) {
  number_in("a bit pointer", pointee);
  return intern({.kind = Kind::bit_pointer, .element = pointee});
}

Type Type::quant_int(int bits, bool is_signed, DType compute) {
  return intern({.kind = Kind::quant_int, .encoding = Encoding::of_int(bits, is_signed, compute)});
}

Type Type::quant_fixed(int bits, bool is_signed, double scale, DType compute) {
  return intern({.kind = Kind::quant_fixed, .encoding = Encoding::of_fixed(bits, is_signed, scale, compute)});
}

Type Type::quant_float(int exponent_bits, int fraction_bits, bool is_signed) {
  return intern({.kind = Kind::quant_float, .encoding = Encoding::of_float(exponent_bits, fraction_bits, is_signed)});
}

Type Type::bit_struct(int word_bits, std::vector<Member> members) {
  check_members(members);
  std::vector<Encoding::Member> encodings;
  // Groups are numbered in order, so that one layout is one type.
  std::map<int, int> numbers{{0, 0}};
  for (Member& member : members) {
    member.exponent_group = numbers.emplace(member.exponent_group, numbers.size()).first->second;
    encodings.push_back({number_in("a bit struct", member.type), member.exponent_group});
  }
  const Encoding encoding = Encoding::of_struct(word_bits, encodings);
  return intern({.kind = Kind::bit_struct, .members = std::move(members), .encoding = encoding});
}

Type Type::quant_array(int word_bits, Type element, int count) {
  const Encoding encoding = Encoding::of_array(word_bits, number_in("a quant array", element), count);
  return intern({.kind = Kind::quant_array, .element = element, .encoding = encoding});
}

const Type::Encoding& Type::encoding() const& {
  if (!is_quantized()) fail("{} is not a quantized type", str());
  return node()->encoding;
}

Type::Encoding Type::encoding() const&& { return encoding(); }

void Type::Encoding::impossible(const char* rule) { fail("impossible type: {}", rule); }

Type::Kind Type::kind() const { return node() ? node()->kind : Kind::unknown; }
DType Type::dtype() const { return node() && node()->kind != Kind::map ? node()->dtype : DType::undefined; }
Type Type::element() const { return node() ? node()->element : Type(); }
DType Type::key() const { return kind() == Kind::map ? node()->dtype : DType::undefined; }
bool Type::has_rank() const { return node() && node()->has_rank; }
std::span<const Dim> Type::dims() const& { return node() ? node()->dims : std::span<const Dim>(); }
std::span<const Type::Member> Type::members() const& { return node() ? node()->members : std::span<const Member>(); }

}  // namespace clew
