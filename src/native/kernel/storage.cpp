#include "native/kernel/storage.h"

#include <algorithm>

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"

namespace clew::native {

int64_t table_bytes(const Buffer& buffer) {
  const auto* constant = buffer.as<place::Constant>();
  const size_t bytes = constant && constant->array ? constant->array.bytes() : 0;
  return bytes <= cost::kMaxPermutedTable ? static_cast<int64_t>(bytes) : 0;
}

Expr Storage::position(Indices indices) const { return first + dot(indices, strides); }

Exprs strides_with_outermost(const Exprs& shape, size_t axis) {
  if (shape.empty()) return {};
  Exprs inner = shape;
  inner[axis] = 1;
  Exprs strides = dense_strides(inner);
  strides[axis] = product_of(inner);
  return strides;
}

Exprs strides_with_innermost(Exprs shape, size_t axis) {
  const auto moved = static_cast<ptrdiff_t>(axis);
  std::rotate(shape.begin() + moved, shape.begin() + moved + 1, shape.end());
  Exprs strides = dense_strides(shape);
  std::rotate(strides.begin() + moved, strides.end() - 1, strides.end());
  return strides;
}

Rewriter flattener(const StorageTable& storage) {
  return Rewriter([&storage](Expr e, Rewriter& self) -> Expr {
    if (e->op != Op::read) return e->has_reads ? Expr() : e;
    const Storage& where = storage.at(&e->stage());
    const Expr position = where.position(self(e->operands()));
    if (e->type == e->stage().type) return load(*where.buffer, position);
    return load(e->type, *where.buffer, floor_div(position, bits_of(e->type) / bits_of(e->stage().type)));
  });
}

}  // namespace clew::native
