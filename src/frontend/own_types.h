// Keeps the shapes that pass through Clew's own code from being interned for ever.
#pragma once

#include "frontend/tracer.h"
#include "types/lease.h"

namespace clew::frontend {

/// While it lives, the types that this thread makes last only as long as they can be needed: until the end of the
/// `execute` that is being traced, for ever in any other trace, and otherwise until the end of this scope.
class OwnTypes {
  TypeLease scratch_;
  TypeLease::Use use_{current_tracer() ? current_tracer()->lease() : &scratch_};
};

/// Users may hold the types that they see for ever.
template <class Body>
auto call_user(const Body& body, const Value* inputs) {
  const TypeLease::Use for_ever(nullptr);
  return body(inputs);
}

}  // namespace clew::frontend
