#include "clew/type.h"

#include <algorithm>
#include <array>
#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <set>
#include <unordered_set>

#include "clew/quant/encoding.h"
#include "os/locks.h"
#include "types/fail.h"
#include "types/lease.h"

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

const Type::Encoding& number_in(const char* holder, Type type) {
  if (!type.is_quantized() || !type.encoding().is_number()) {
    fail("{} takes a quant int, fixed or float, not {}", holder, type.str());
  }
  return type.encoding();
}

thread_local TypeLease* lease_in_use = nullptr;

/// Guards the table of nodes too.
constinit os::BriefMutex table_mutex;

struct Tenancy {
  size_t leases = 0;
  void (*free)(Type);
};

/// The types that are not kept for ever.
auto& leased_types() {
  static boost::unordered_flat_map<Type, Tenancy, std::hash<Type>> types;
  return types;
}

void end_tenancy(Type type) {
  if (leased_types().erase(type) > 0) end_tenancy(type.element());
}

}  // namespace

Type Type::intern(Node node) {
  const std::scoped_lock lock(table_mutex);
  static std::unordered_set<Node, Node::Hash> nodes;
  const auto [entry, is_new] = nodes.insert(std::move(node));
  const Type type(&*entry);
  if (is_new && (std::ranges::any_of(type.dims(), &Dim::is_fixed) || leased_types().contains(type.element())))
    leased_types()[type].free = [](Type unused) { nodes.erase(nodes.find(*unused.node_)); };
  for (const Member& member : type.members()) end_tenancy(member.type);
  if (!lease_in_use) {
    end_tenancy(type);
  } else if (const auto leased = leased_types().find(type); leased != leased_types().end()) {
    leased->second.leases += lease_in_use->types_.insert(type).second ? 1 : 0;
  }
  return type;
}

TypeLease::~TypeLease() {
  if (types_.empty()) return;
  const std::scoped_lock lock(table_mutex);
  for (const Type type : types_) {
    const auto leased = leased_types().find(type);
    if (leased == leased_types().end() || --leased->second.leases > 0) continue;
    leased->second.free(type);
    leased_types().erase(leased);
  }
}

TypeLease::Use::Use(TypeLease* lease) : previous_(std::exchange(lease_in_use, lease)) {}
TypeLease::Use::~Use() { lease_in_use = previous_; }

TypeLease* TypeLease::in_use() { return lease_in_use; }

Type TypeLease::keep(Type type) {
  const std::scoped_lock lock(table_mutex);
  end_tenancy(type);
  return type;
}

void TypeLease::keep_all() const {
  for (const Type type : types_) keep(type);
}

Type::Type(DType primitive) {
  static const auto primitives = [] {
    std::array<const Node*, static_cast<size_t>(DType::int2) + 1> nodes{};
    for (size_t i = 1; i < nodes.size(); ++i) {
      nodes[i] = intern({.kind = Kind::primitive, .dtype = static_cast<DType>(i)}).node_;
    }
    return nodes;
  }();
  const auto index = static_cast<size_t>(primitive);
  if (index >= primitives.size()) fail("{} is not the number of an element type", index);
  node_ = primitives[index];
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

const Type::Encoding& Type::encoding() const {
  if (!is_quantized()) fail("{} is not a quantized type", str());
  return node_->encoding;
}

void Type::Encoding::impossible(const char* rule) { fail("impossible type: {}", rule); }

Type::Kind Type::kind() const { return node_ ? node_->kind : Kind::unknown; }
DType Type::dtype() const { return node_ && node_->kind != Kind::map ? node_->dtype : DType::undefined; }
Type Type::element() const { return node_ ? node_->element : Type(); }
DType Type::key() const { return kind() == Kind::map ? node_->dtype : DType::undefined; }
bool Type::has_rank() const { return node_ && node_->has_rank; }
std::span<const Dim> Type::dims() const { return node_ ? node_->dims : std::span<const Dim>(); }
std::span<const Type::Member> Type::members() const { return node_ ? node_->members : std::span<const Member>(); }

}  // namespace clew
