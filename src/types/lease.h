// Types that are interned only for a while, as a program may see any number of shapes. A `Type` is a plain pointer, so
// one that a user or a lasting object may hold is kept for ever. Those that only Clew sees during a call are leased.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>

#include "clew/type.h"

namespace clew {
// libclew exports the classes that lie directly in `clew`.
inline namespace internal {

/// Holds the types with a fixed size that were made under it. Each is freed with its last lease, unless it is kept.
class TypeLease {
 public:
  TypeLease() = default;
  TypeLease(const TypeLease&) = delete;
  TypeLease& operator=(const TypeLease&) = delete;
  ~TypeLease();

  /// While it lives, this thread makes its types under `lease`. With null, it makes them for ever.
  class Use {
   public:
    explicit Use(TypeLease* lease);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    TypeLease* previous_;
  };

  /// Null if this thread makes its types for ever.
  static TypeLease* in_use();
  /// Makes a type last for ever.
  static Type keep(Type type);
  void keep_all() const;

 private:
  friend class clew::Type;
  boost::unordered_flat_set<Type, std::hash<Type>> types_;
};

/// For code whose types do not outlive it, such as that of an error message.
class ScratchTypes {
  TypeLease lease_;
  TypeLease::Use use_{&lease_};
};

}  // namespace internal
}  // namespace clew
