// The primitive element types, as run-time values.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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
std::string_view name_of(DType type);
std::optional<DType> dtype_named(std::string_view name);

/// Bits that one element takes in memory: 8 for bool, and those of a `std::string` for string.
int bits_of(DType type);
bool is_real(DType type);
/// False for bool.
bool is_integer(DType type);
/// Whether the type holds negative values.
bool is_signed(DType type);

/// The integer or IEEE real type of a width. Throws if there is none.
DType integer_type(int bits, bool is_signed = true);
DType real_type(int bits);

}  // namespace clew
