// The C++ types that name a tensor's elements.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <type_traits>

#include "clew/dtype.h"

namespace clew {

/// An element that C++ has no type for: its bits as ONNX stores them. Read it on the host with `Tensor::at`.
template <DType Kind, class Storage>
struct Bits {
  Storage bits;
};

struct float16 : Bits<DType::float16, uint16_t> {};
struct bfloat16 : Bits<DType::bfloat16, uint16_t> {};
struct float8e4m3fn : Bits<DType::float8e4m3fn, uint8_t> {};
struct float8e4m3fnuz : Bits<DType::float8e4m3fnuz, uint8_t> {};
struct float8e5m2 : Bits<DType::float8e5m2, uint8_t> {};
struct float8e5m2fnuz : Bits<DType::float8e5m2fnuz, uint8_t> {};
struct float8e8m0 : Bits<DType::float8e8m0, uint8_t> {};

// Several of these share a byte, so they are names only.
struct float4e2m1 {};
struct int4 {};
struct uint4 {};
struct int2 {};
struct uint2 {};

struct complex64 {
  float real, imag;
};
struct complex128 {
  double real, imag;
};

/// Specialised for every element type. `dtype` is what is stored, `Compute` is what an expression reads it as, and
/// `Host` is the C++ type that holds one value exactly.
template <class T>
struct ElementTraits;

namespace detail {

template <DType Kind>
struct ElementFor;

#define CLEW_ELEMENT(kind, T, HostType)         \
  }                                             \
  template <>                                   \
  struct ElementTraits<T> {                     \
    static constexpr DType dtype = DType::kind; \
    using Compute = T;                          \
    using Host = HostType;                      \
  };                                            \
  namespace detail {                            \
  template <>                                   \
  struct ElementFor<DType::kind> {              \
    using Type = T;                             \
  };

CLEW_ELEMENT(boolean, bool, bool)
CLEW_ELEMENT(int2, int2, int8_t)
CLEW_ELEMENT(int4, int4, int8_t)
CLEW_ELEMENT(int8, int8_t, int8_t)
CLEW_ELEMENT(int16, int16_t, int16_t)
CLEW_ELEMENT(int32, int32_t, int32_t)
CLEW_ELEMENT(int64, int64_t, int64_t)
CLEW_ELEMENT(uint2, uint2, uint8_t)
CLEW_ELEMENT(uint4, uint4, uint8_t)
CLEW_ELEMENT(uint8, uint8_t, uint8_t)
CLEW_ELEMENT(uint16, uint16_t, uint16_t)
CLEW_ELEMENT(uint32, uint32_t, uint32_t)
CLEW_ELEMENT(uint64, uint64_t, uint64_t)
CLEW_ELEMENT(float4e2m1, float4e2m1, float)
CLEW_ELEMENT(float8e4m3fn, float8e4m3fn, float)
CLEW_ELEMENT(float8e4m3fnuz, float8e4m3fnuz, float)
CLEW_ELEMENT(float8e5m2, float8e5m2, float)
CLEW_ELEMENT(float8e5m2fnuz, float8e5m2fnuz, float)
CLEW_ELEMENT(float8e8m0, float8e8m0, float)
CLEW_ELEMENT(float16, float16, float)
CLEW_ELEMENT(bfloat16, bfloat16, float)
CLEW_ELEMENT(float32, float, float)
CLEW_ELEMENT(float64, double, double)
CLEW_ELEMENT(complex64, complex64, complex64)
CLEW_ELEMENT(complex128, complex128, complex128)
CLEW_ELEMENT(string, std::string, std::string)
#undef CLEW_ELEMENT

}  // namespace detail

template <class T>
concept Element = requires { ElementTraits<T>::dtype; };

template <Element T>
inline constexpr DType dtype_of = ElementTraits<T>::dtype;

/// How an operator's schema limits a type.
template <class T, class... Allowed>
concept OneOf = (std::is_same_v<T, Allowed> || ...);

/// A C++ number, such as a literal.
template <class T>
concept Number = std::is_arithmetic_v<T>;

/// A host value that can stand for an element `T`. A real cannot stand for an integer.
template <class Literal, class T>
concept LiteralOf = (std::is_integral_v<Literal> && Number<typename ElementTraits<T>::Host>) ||
                    (std::is_floating_point_v<Literal> && std::is_floating_point_v<typename ElementTraits<T>::Host>) ||
                    (std::is_same_v<T, std::string> && !Number<Literal> && std::is_convertible_v<Literal, std::string>);

}  // namespace clew
