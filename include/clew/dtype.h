// The primitive element types, as run-time values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "clew/export.h"

namespace clew {

/// The numbers are ONNX's own (`TensorProto.DataType`).
enum class DType : uint8_t {
  undefined,
  float32,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  string,
  boolean,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8e4m3fn,
  float8e4m3fnuz,
  float8e5m2,
  float8e5m2fnuz,
  uint4,
  int4,
  float4e2m1,
  float8e8m0,
  uint2,
  int2,
};

/// ONNX's spelling: "float", "double", "int64", "bool".
CLEW_API std::string_view name_of(DType type);
CLEW_API std::optional<DType> dtype_named(std::string_view name);

/// Bits that one element takes in memory: 8 for bool, and those of a `std::string` for string.
constexpr int bits_of(DType type) {
  using enum DType;
  switch (type) {
    case undefined: return 0;
    case uint2:
    case int2: return 2;
    case uint4:
    case int4:
    case float4e2m1: return 4;
    case uint16:
    case int16:
    case float16:
    case bfloat16: return 16;
    case float32:
    case int32:
    case uint32: return 32;
    case int64:
    case uint64:
    case float64:
    case complex64: return 64;
    case complex128: return 128;
    case string: return 8 * sizeof(std::string);
    default: return 8;
  }
}

constexpr bool is_real(DType type) {
  using enum DType;
  return type == float32 || type == float16 || type == float64 || type == float4e2m1 || type == float8e8m0 ||
         (type >= bfloat16 && type <= float8e5m2fnuz);
}

/// False for bool.
constexpr bool is_integer(DType type) {
  using enum DType;
  return (type >= uint8 && type <= int64) || type == uint32 || type == uint64 || type == uint4 || type == int4 ||
         type == uint2 || type == int2;
}

/// Whether the type holds negative values.
constexpr bool is_signed(DType type) {
  using enum DType;
  return type == int2 || type == int4 || type == int8 || type == int16 || type == int32 || type == int64 ||
         type == complex64 || type == complex128 || (is_real(type) && type != float8e8m0);
}

/// The type of `a + b`, or `undefined` if there is none. Real beats integer, which beats bool; then wider beats
/// narrower; then unsigned beats signed. Two different reals of one width give float.
constexpr DType promoted(DType a, DType b) {
  if (a == b) return a;
  const auto tier = [](DType type) { return 3 * is_real(type) + 2 * is_integer(type) + (type == DType::boolean); };
  if (tier(a) == 0 || tier(b) == 0) return DType::undefined;
  if (tier(a) != tier(b)) return tier(a) > tier(b) ? a : b;
  if (bits_of(a) != bits_of(b)) return bits_of(a) > bits_of(b) ? a : b;
  if (is_real(a)) return DType::float32;
  return is_signed(a) ? b : a;
}

/// The integer or IEEE real type of a width. Throws if there is none.
CLEW_API DType integer_type(int bits, bool is_signed = true);
CLEW_API DType real_type(int bits);

}  // namespace clew
