#include "clew/dtype.h"

#include <algorithm>
#include <array>

#include "types/fail.h"

namespace clew {
namespace {

constexpr auto names = std::to_array<std::string_view>(
    {"undefined", "float",      "uint8",      "int8",         "uint16",         "int16",      "int32",
     "int64",     "string",     "bool",       "float16",      "double",         "uint32",     "uint64",
     "complex64", "complex128", "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
     "uint4",     "int4",       "float4e2m1", "float8e8m0",   "uint2",          "int2"});
static_assert(names.size() == static_cast<size_t>(DType::int2) + 1);

}  // namespace

std::string_view name_of(DType type) {
  const auto index = static_cast<size_t>(type);
  return names[index < names.size() ? index : 0];
}

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::find(names.begin() + 1, names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<DType>(found - names.begin());
}

DType integer_type(int bits, bool is_signed) {
  if (const auto type = dtype_named(fmt::format("{}int{}", is_signed ? "" : "u", bits))) return *type;
  fail("there is no integer type of {} bits; the widths are 2, 4, 8, 16, 32 and 64", bits);
}

DType real_type(int bits) {
  for (const DType type : {DType::float16, DType::float32, DType::float64}) {
    if (bits_of(type) == bits) return type;
  }
  fail("there is no IEEE real type of {} bits; the widths are 16, 32 and 64", bits);
}

}  // namespace clew
