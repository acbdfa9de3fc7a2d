#include "types/promotion.h"

#include "types/fail.h"

namespace clew {

DType promote(DType a, DType b) {
  const DType result = promoted(a, b);
  if (result == DType::undefined) fail("{} and {} have no common type", name_of(a), name_of(b));
  return result;
}

}  // namespace clew
