#include "types/promotion.h"

#include "types/fail.h"

namespace clew {

DType promote(DType a, DType b) {
  const DType result = promoted(a, b);
  if (result == DType::undefined) fail("{} and {} have no common type", name_of(a), name_of(b));
  return result;
}

DType promote_with_literal(DType tensor, bool literal_is_real) {
  if (is_real(tensor) || (is_integer(tensor) && !literal_is_real)) return tensor;
  return promote(tensor, literal_is_real ? DType::float32 : DType::int64);
}

}  // namespace clew
