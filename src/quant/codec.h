// Storing and loading quantized numbers, written once over primitives that each back end provides.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "clew/type.h"

namespace clew::quant {

enum class Primitive : uint8_t {
  add,
  subtract,
  multiply,
  min,
  max,
  equal,
  less,
  // On uint32 and uint64. A shift is by less than the width.
  bit_and,
  bit_or,
  shift_left,
  shift_right,
  /// Of a bool and two values.
  select,
  /// An integer wraps, and a real is truncated and must be in range.
  convert,
  /// The bits of a float's magnitude. Those of a NaN are above those of infinity.
  magnitude_bits,
  /// The float with these bits, which are not those of a subnormal or of -0.
  from_bits,
};

/// Computes with the elements of tensors. It numbers the values that it makes.
class Machine {
 public:
  struct Register {
    size_t number;
    DType type;
  };

  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  virtual Register integer(DType type, int64_t value) = 0;
  virtual Register real(DType type, double value) = 0;
  virtual Register apply(Primitive primitive, DType result, std::span<const Register> operands) = 0;
};

/// Loads one field of a word of a quantized type, as its compute type.
Machine::Register decode(Machine& machine, Type type, int64_t field, Machine::Register word);

/// The word in which the listed fields hold the leading operands. A further operand is the word to take the other
/// fields from; without one, they are zero.
Machine::Register encode(Machine& machine, Type type, std::span<const int64_t> fields,
                         std::span<const Machine::Register> operands);

}  // namespace clew::quant
