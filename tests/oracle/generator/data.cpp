#include "oracle/generator/data.h"

#include <cmath>

#include "oracle/reference/tensor.h"

namespace clew::oracle {
namespace {

using enum Data;

double lowest_of(DType type) {
  return type == DType::float16 ? -0x1.ffcp15 : type == DType::bfloat16 ? -0x1.fep127 : -0x1.fffffep127;
}

double draw(Dice& dice, Data kind, DType type, bool stands_out) {
  const auto bell = [&] { return 2 * (dice.fraction() + dice.fraction() + dice.fraction()) - 3; };
  const auto sign = [&] { return dice.chance(2) ? 1.0 : -1.0; };
  const bool is_half = type == DType::float16;
  switch (kind) {
    case halves: return static_cast<double>(dice.between(-4, 4)) / 2;
    case normal: return bell();
    case positive: return dice.fraction();
    case tenths: return 0.1;
    case zeros: return 0;
    case mask: return stands_out ? 1 : 0;
    case sparse: return stands_out ? bell() : 0;
    case sparse_positive: return stands_out ? dice.fraction() : 0;
    case bright: return stands_out ? 30000 * sign() : bell() / 100;
    case outliers: return stands_out ? (is_half ? 6e4 : 1e8) * sign() : bell();
    case lowest: return stands_out ? lowest_of(type) : bell();
    case not_finite: return stands_out ? dice.one_of<double>({HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL, NAN}) : bell();
    case huge: return (is_half ? 1e3 : 1e9) * (3 + bell() / 2);
    case tiny: return (is_half ? 0x1p-14 : 0x1p-126) * bell();
  }
  return 0;
}

}  // namespace

Data any_data(Dice& dice) {
  return dice.chance(2) ? modest_data(dice)
                        : dice.one_of({mask, sparse, sparse_positive, bright, bright, outliers, outliers, lowest,
                                       not_finite, not_finite, huge, dice.chance(2) ? tiny : zeros});
}

Data modest_data(Dice& dice) {
  return dice.one_of(
      {halves, halves, normal, normal, normal, positive, positive, tenths, mask, sparse, sparse_positive});
}

Array random_reals(Dice& dice, Data kind, DType type, Sizes shape) {
  const int64_t size = size_of(shape);
  // Elements stand out singly, or at the same places in every row or image, as a masked token or a hot pixel does.
  const size_t repeated = shape.size() > 1 && dice.chance(2) ? dice.between(1, std::ssize(shape) - 1) : 0;
  const int64_t period = size_of(shape.subspan(repeated));
  const bool is_thinned = kind == mask || kind == sparse || kind == sparse_positive;
  const int64_t one_in = is_thinned ? dice.one_of<int64_t>({2, 2, 5, 30}) : period / dice.between(1, 4) + 2;
  std::vector<bool> stands_out(period);
  for (int64_t i = 0; i < period; ++i) stands_out[i] = dice.chance(one_in);
  std::vector<double> values(size);
  for (int64_t i = 0; i < size; ++i) values[i] = draw(dice, kind, type, stands_out[i % period]);
  return Array::from_reals(type, shape, values);
}

Array random_digits(Dice& dice, DType type, Sizes shape) {
  std::vector<uint8_t> bytes(Array::bytes_for(type, shape));
  for (uint8_t& byte : bytes) byte = dice.between(0, 255);
  return Array::copy_of(type, shape, bytes.data());
}

}  // namespace clew::oracle
