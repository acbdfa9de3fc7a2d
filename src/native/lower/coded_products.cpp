#include "native/lower/coded_products.h"

#include <bit>

#include "native/lower/operators.h"
#include "native/lower/procedure.h"
#include "native/lower/quantized.h"
#include "native/lower/tensors.h"
#include "native/machine/costs.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;

/// What the codes of bitsandbytes stand for.
constexpr std::array kFp4{0.0,  1.0 / 192,  2.0 / 3,  1.0,  1.0 / 3,  0.5,  1.0 / 6,  0.25,
                          -0.0, -1.0 / 192, -2.0 / 3, -1.0, -1.0 / 3, -0.5, -1.0 / 6, -0.25};
constexpr std::array kNf4{-1.0,
                          -0.6961928009986877,
                          -0.5250730514526367,
                          -0.39491748809814453,
                          -0.28444138169288635,
                          -0.18477343022823334,
                          -0.09105003625154495,
                          0.0,
                          0.07958029955625534,
                          0.16093020141124725,
                          0.24611230194568634,
                          0.33791524171829224,
                          0.44070982933044434,
                          0.5626170039176941,
                          0.7229568362236023,
                          1.0};

Results bitsandbytes_product(const Call& c) {
  if (!c.flag("transB")) return Refusal{"weights that are not transposed are not lowered"};
  const int64_t depth = c.integer("K"), width = c.integer("N"), block = c.integer("block_size"),
                kind = c.integer("quant_type");
  if (kind != 0 && kind != 1) fail("quant_type must be 0 or 1, but is {}", kind);
  check_blocked_matrix(depth, width, block);
  const auto flat = [&](size_t input, std::string_view name, Expr size) {
    c.b.require(equal(c[input].size(), size), fmt::format("{} must have {{}} elements, but has {{}}", name),
                {size, c[input].size()});
    return reshape(c.b, c[input], {size});
  };
  const Lazy bytes = flat(1, "B", ceil_div(width * depth, 2)),
             scales = flat(2, "absmax", ceil_div(width * depth, block));
  const Expr given = c[0].dim(resolve_axis(-1, c[0].rank()));
  c.b.require(equal(given, depth), "A has {} columns, but K is {}", {given, depth});

  const Lazy words = as_words(c.b, {width, depth}, 4, [&](Indices at) {
    // The first of a byte's two codes is in its upper half.
    const Expr position = at[0] * depth + at[1];
    return packed_field(bytes, Exprs{position + 1 - floor_mod(position, 2) * 2}, 4);
  });
  const Lazy x = c.b.map(with(c[0].shape(), c[0].rank() - 1, depth), c[0]);
  const Lazy table = c.b.constant(Array::from_reals(x.type(), std::array{int64_t{16}}, kind == 1 ? kNf4 : kFp4));
  return times_coded(c.b, x, width, 4, [&](Expr column, Expr word, int64_t place) {
    const Expr code = code_in(words({word, column}), place, 4);
    // Blocks run on from row to row. One that starts within a word does so only if rows do.
    const Expr k = depth % 8 == 0 ? word * 8 : min(word * 8 + place, depth - 1);
    return table({cast(int64, code)}) * scales({floor_div(column * depth + k, block)});
  });
}

}  // namespace

Lazy as_words(Builder& b, const Exprs& shape, int64_t bits, const Builder::Formula& code) {
  const size_t outer = shape.size() - 2;
  const int64_t places = 32 / bits;
  return b.map(
      concat(Indices(shape).first(outer), Exprs{ceil_div(shape.back(), places), shape[outer]}), [&](Indices at) {
        Expr word = constant(uint32, 0);
        for (int64_t place = 0; place < places; ++place) {
          const Expr position = min(at[outer] * places + place, shape.back() - 1);
          word = word | (cast(uint32, code(concat(at.first(outer), Exprs{at.back(), position}))) << place * bits);
        }
        return word;
      });
}

Expr code_in(Expr word, int64_t place, int64_t bits) { return (word >> place * bits) & ((1 << bits) - 1); }

void check_blocked_matrix(int64_t depth, int64_t width, int64_t block) {
  constexpr int64_t most = int64_t{1} << 24;
  if (block < 16 || block > most || !std::has_single_bit(static_cast<uint64_t>(block)))
    fail("block_size must be a power of two from 16 up, but is {}", block);
  if (depth < 1 || width < 1 || std::max(depth, width) > most) fail("K and N cannot be {} and {}", depth, width);
}

Lazy times_decoded(Builder& b, Lazy x, Expr columns, Expr words, int64_t places, const CodedWeight& weight) {
  const size_t last = x.rank() - 1;
  return b.map(with(x.shape(), last, columns), [&](Indices at) {
    return fold(Op::add, x.type(), {words, places}, [&](Indices k) {
      Exprs weights;
      for (int64_t place = 0; place < places; ++place) weights.push_back(weight(at[last], k[0], place));
      return x(with(at, last, k[0] * places + k[1])) * pick(k[1], weights);
    });
  });
}

Lazy times_coded(Builder& b, Lazy x, Expr columns, int64_t bits, const CodedWeight& weight) {
  const size_t last = x.rank() - 1;
  const int64_t places = 32 / bits;
  const Expr words = ceil_div(x.dim(last), places);
  const Exprs none(x.rank(), 0), shape = with(x.shape(), last, columns);
  const Lazy padded = pad_with(b, x, none, with(none, last, words * places - x.dim(last)), constant(x.type(), 0));
  const auto decoding_in_each_tile = [&] {
    return b.map(shape, [&](Indices at) {
      return fold(Op::add, x.type(), {words}, [&](Indices k) {
        const auto factor = [&](int64_t place) { return padded(with(at, last, k[0] * places + place)); };
        Expr sum = weight(at[last], k[0], 0) * factor(0);
        for (int64_t place = 1; place < places; ++place) sum = fma(weight(at[last], k[0], place), factor(place), sum);
        return sum;
      });
    });
  };
  const auto decoding_once = [&] { return times_decoded(b, padded, columns, words, places, weight); };
  const bool are_constant =
      std::ranges::all_of(stages_read_by(Exprs{weight(new_axis(columns), new_axis(words), 0)}), &Stage::is_constant);
  return either(b, native::boolean(!are_constant) | (product_of(Indices(shape).first(last)) < cost::kLeastRowsToUnpack),
                decoding_in_each_tile, decoding_once);
}

Operators coded_product_operators() { return {{"com.microsoft.MatMulBnb4", bitsandbytes_product}}; }

}  // namespace clew::native
