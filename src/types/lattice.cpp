#include "types/lattice.h"

namespace clew {
namespace {

using Kind = Type::Kind;

bool is_container(Type type) {
  return type.kind() == Kind::sequence || type.kind() == Kind::optional || type.kind() == Kind::map;
}

Type with_element(Type container, Type element) {
  if (container.kind() == Kind::map) return Type::map(container.key(), element);
  return container.kind() == Kind::sequence ? Type::sequence(element) : Type::optional(element);
}

}  // namespace

Type without_shapes(Type type) {
  if (is_container(type)) return with_element(type, without_shapes(type.element()));
  return type.has_rank() ? Type::tensor(type.element()) : type;
}

Type without_size_names(Type type) {
  if (is_container(type)) return with_element(type, without_size_names(type.element()));
  if (!type.has_rank()) return type;
  std::vector<Dim> dims;
  for (const Dim& dim : type.dims()) dims.emplace_back(dim.size);
  return Type::tensor(type.element(), std::move(dims));
}

bool agree_but_for_shapes(Type a, Type b) {
  if (a == b || !a || !b) return true;
  if (a.kind() != b.kind() || a.key() != b.key()) return false;
  return (a.is_tensor() || is_container(a)) && agree_but_for_shapes(a.element(), b.element());
}

Type either(Type a, Type b) {
  if (a == b) return a;
  if (!a || !b) return without_shapes(a ? a : b);
  if (!agree_but_for_shapes(a, b)) return {};
  if (is_container(a)) return with_element(a, either(a.element(), b.element()));
  if (!a.has_rank() || !b.has_rank() || a.dims().size() != b.dims().size()) return without_shapes(a);
  std::vector<Dim> dims(a.dims().size());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (a.dims()[i] == b.dims()[i]) dims[i] = a.dims()[i];
  }
  return Type::tensor(a.element(), std::move(dims));
}

Type refined(Type known, Type hint) {
  if (!known) return hint;
  if (known == hint || !hint || !agree_but_for_shapes(known, hint)) return known;
  if (is_container(known)) return with_element(known, refined(known.element(), hint.element()));
  if (!known.has_rank()) return hint;
  if (!hint.has_rank() || known.dims().size() != hint.dims().size()) return known;
  std::vector<Dim> dims(known.dims().begin(), known.dims().end());
  for (size_t i = 0; i < dims.size(); ++i) {
    const Dim& other = hint.dims()[i];
    if (dims[i].is_fixed() && other.is_fixed() && dims[i] != other) return known;
    if (dims[i] == Dim()) dims[i] = other;
  }
  return Type::tensor(known.element(), std::move(dims));
}

}  // namespace clew
