// Random contents for tensors.
#pragma once

#include "clew/array.h"
#include "oracle/generator/dice.h"

namespace clew::oracle {

enum class Data : uint8_t {
  /// Small multiples of a half, which stay exact through a few products.
  halves,
  /// About normally distributed.
  normal,
  /// From 0 up to 1.
  positive,
  /// Copies of 0.1, whose roundings all err the same way.
  tenths,
  zeros,
  /// Zeros and ones.
  mask,
  /// Mostly zeros. The rest are normal, or positive.
  sparse,
  sparse_positive,
  /// A few of ±30,000 among hundredths.
  bright,
  /// A few of ±1e8 among normal ones.
  outliers,
  /// A few of the type's lowest number among normal ones.
  lowest,
  /// A few infinities or NaNs among normal ones.
  not_finite,
  /// All about 1e9.
  huge,
  /// All near the type's least normal number.
  tiny,
};

/// Any kind, and one that suits weights.
Data any_data(Dice& dice);
Data modest_data(Dice& dice);

Array random_reals(Dice& dice, Data kind, DType type, Sizes shape);
/// Every bit is random. For types of at most 8 bits.
Array random_digits(Dice& dice, DType type, Sizes shape);

}  // namespace clew::oracle
