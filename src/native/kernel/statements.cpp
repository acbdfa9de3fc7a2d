#include "native/kernel/statements.h"

namespace clew::native {

Exprs Stores::values() const {
  Exprs all(stores.size());
  std::ranges::transform(stores, all.begin(), &Store::value);
  return all;
}

void Stores::for_each_expr(const std::function<void(Expr&)>& visitor) {
  for (Store& store : stores) {
    visitor(store.position);
    visitor(store.value);
    if (store.mask) visitor(store.mask);
  }
  std::ranges::for_each(prefetches, visitor);
}

}  // namespace clew::native
