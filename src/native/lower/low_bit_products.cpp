// MatMulNBits: products with block-scaled weights of a few bits, which are never all unpacked at once.
#include <algorithm>
#include <bit>
#include <cmath>

#include "native/lower/coded_products.h"
#include "native/lower/operators.h"
#include "native/lower/procedure.h"
#include "native/lower/tensors.h"
#include "native/machine/costs.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;

/// The weights of one step of the sum. At n bits each they fill n words, whatever n is.
constexpr int64_t kChunk = 32;

Expr tree_sum(Exprs terms) {
  for (size_t i = 0; i + 1 < terms.size(); i += 2) terms.push_back(terms[i] + terms[i + 1]);
  return terms.back();
}

/// Scales that came from weights of bfloat16 are often exactly that. Kept so, they are a tenth less to read at 4 bits.
Lazy narrowed(Builder& b, Lazy scales) {
  if (scales.type() != float32 || !scales.literal()) return scales;
  const Array& wide = scales.literal();
  Array narrow = Array::allocate(bfloat16, wide.shape());
  auto* next = static_cast<uint16_t*>(narrow.mutable_data());
  for (const float scale : wide.as<float>()) {
    const auto bits = std::bit_cast<uint32_t>(scale);
    if ((bits & 0xffff) != 0) return scales;
    *next++ = static_cast<uint16_t>(bits >> 16);
  }
  return convert(b, b.constant(narrow), float32);
}

class LowBitProduct {
 public:
  explicit LowBitProduct(const Call& c)
      : c_(c),
        b_(c.b),
        depth_(c.integer("K")),
        width_(c.integer("N")),
        bits_(c.integer("bits")),
        block_(c.integer("block_size")) {
    if (bits_ < 1 || bits_ > 8) fail("bits must be from 1 to 8, but is {}", bits_);
    check_blocked_matrix(depth_, width_, block_);
    if (c[0].rank() == 0) fail("A must have rank 1 or more");
    b_.require(equal(c[0].shape().back(), depth_), "A has {} columns, but K is {}", {c[0].shape().back(), depth_});
    blocks_ = (depth_ + block_ - 1) / block_;
    chunks_ = (depth_ + kChunk - 1) / kChunk;
    // Whole blocks let the scheduler split the sum into blocks and their chunks.
    if (block_ > kChunk) chunks_ = blocks_ * (block_ / kChunk);
    rows_.assign(c[0].shape().begin(), c[0].shape().end() - 1);
    bytes_ = rows_of(c_[1], blocks_ * block_ * bits_ / 8, "B");
    scales_ = rows_of(narrowed(b_, c[2]), blocks_, "scales");
    if (c.has(3)) zeros_ = zero_points();
  }

  Lazy lower() {
    const Lazy x = b_.map(concat(rows_, Exprs{depth_}), [&](Indices at) { return c_[0](at); });
    if (c_.has(4)) return with_bias(by_listed_blocks(x));
    const Exprs none(x.rank(), 0);
    const Lazy padded =
        pad_with(b_, x, none, with(none, rows_.size(), chunks_ * kChunk - depth_), constant(float32, 0));
    const bool may_round = c_.integer("accuracy_level") == 4 && block_ >= kChunk;
    if (may_round) return with_bias(in_bytes(padded));
    const Lazy packed = plain_words();
    if (!packed.stage().is_constant) return with_bias(in_floats(padded, packed));
    const Expr rows = product_of(rows_);
    Lazy product = either(
        b_, (rows > 0) & (rows < cost::kLeastRowsToUnpack), [&] { return in_floats(with_few_rows(padded), packed); },
        [&] { return as_plain_product(padded, packed); });
    product.is_table = product.stage().pieces.empty();
    return with_bias(product);
  }

 private:
  /// An input as one row for each column of the result.
  Lazy rows_of(Lazy input, int64_t length, std::string_view name) const {
    b_.require(equal(input.size(), width_ * length), fmt::format("{} must have {{}} elements, but has {{}}", name),
               {width_ * length, input.size()});
    return reshape(b_, input, {width_, length});
  }

  /// Number `index` of a row that is a stream of fields, lowest bit first.
  Expr field(Lazy stream, Expr row, Expr index) const {
    const Expr first = floor_div(index * bits_, 8);
    const auto byte = [&](Expr at) { return cast(int32, stream({row, min(at, stream.dim(1) - 1)})); };
    const Expr both = 8 % bits_ == 0 ? byte(first) : byte(first) | (byte(first + 1) << 8);
    return (both >> cast(int32, floor_mod(index * bits_, 8))) & ((1 << bits_) - 1);
  }

  Lazy zero_points() const {
    if (is_real(c_[3].type())) return rows_of(c_[3], blocks_, "zero_points");
    const Lazy packed = rows_of(c_[3], (blocks_ * bits_ + 7) / 8, "zero_points");
    return b_.map({width_, blocks_}, [&](Indices at) { return cast(uint8, field(packed, at[0], at[1])); });
  }
  Expr zero(Expr column, Expr block) const {
    return zeros_ ? cast(float32, zeros_({column, block})) : constant(float32, 1 << (bits_ - 1));
  }

  /// Each chunk as `bits_` words. `byte_of` says which of the chunk's bytes goes to a place in a word.
  Lazy words(const std::function<Expr(Expr word, int place)>& byte_of) const {
    return b_.map({width_, chunks_, bits_}, [&](Indices at) {
      Expr word = constant(uint32, 0);
      for (int place = 0; place < 4; ++place) {
        const Expr byte = bytes_({at[0], min(at[1] * 4 * bits_ + byte_of(at[2], place), bytes_.dim(1) - 1)});
        word = word | (cast(uint32, byte) << 8 * place);
      }
      return word;
    });
  }

  /// The chunks as they lie. Constant weights need no copy for that.
  Lazy plain_words() const {
    const Array& bytes = c_[1].literal();
    const std::array shape{width_, chunks_, bits_};
    if (!bytes || bytes.bytes() != Array::bytes_for(uint32, shape) || std::bit_cast<uintptr_t>(bytes.data()) % 4 != 0)
      return words([](Expr word, int place) { return word * 4 + place; });
    return b_.constant(Array::adopt(uint32, shape, bytes.data(), std::make_shared<Array>(bytes)));
  }

  /// The field that starts `offset` bits into lanes of `lane` bits, in every lane of a word at once.
  Expr extract(Lazy from, Expr column, Expr chunk, int64_t offset, int64_t lane) const {
    const int64_t word = offset / lane, shift = offset % lane, here = std::min(bits_, lane - shift);
    const auto ones = [&](int64_t count) { return ((int64_t{1} << count) - 1) * (lane == 8 ? 0x01010101 : 1); };
    const Expr low = (from({column, chunk, word}) >> shift) & ones(here);
    return here == bits_ ? low : low | ((from({column, chunk, word + 1}) & ones(bits_ - here)) << here);
  }

  Expr block_of(Expr chunk, int64_t k) const { return min(floor_div(chunk * kChunk + k, block_), blocks_ - 1); }

  using RunSum = std::function<Expr(Indices row, Expr column, Expr chunk, int64_t first, Expr zero, Expr scale)>;

  /// Adds up runs of `run` weights, each of which lies within a block.
  Lazy over_blocks(Lazy x, int64_t run, const RunSum& run_sum) const {
    return b_.map(with(x.shape(), rows_.size(), width_), [&](Indices at) {
      return fold(Op::add, float32, {chunks_}, [&](Indices chunk) {
        Exprs parts;
        for (int64_t first = 0; first < kChunk; first += run) {
          const Expr block = block_of(chunk[0], first), column = at.back();
          parts.push_back(
              run_sum(at.first(rows_.size()), column, chunk[0], first, zero(column, block), scales_({column, block})));
        }
        return tree_sum(parts);
      });
    });
  }

  Lazy over_chunks(Lazy x, Op combiner, const std::function<Expr(Expr)>& formula) const {
    return b_.map(with(x.shape(), rows_.size(), chunks_), [&](Indices at) {
      return fold(combiner, float32, {kChunk},
                  [&](Indices k) { return formula(x(with(at, rows_.size(), at.back() * kChunk + k[0]))); });
    });
  }

  /// A weight less its zero point. Above a window of 16 bits all are set, so one mask picks the field where it lies
  /// and an exponent that makes it a whole number. The leading 1 comes off with the zero point.
  Expr centred_weight(Lazy packed, Expr column, Expr chunk, int64_t k, Expr zero) const {
    const int64_t in_window = std::min<int64_t>(16 / bits_, 4), shift = k % in_window * bits_;
    const int64_t start = k * bits_ - shift, word = start / 32;
    Expr window = packed({column, chunk, word}) >> (start % 32);
    if (start % 32 + in_window * bits_ > 32 && word + 1 < bits_)
      window = window | (packed({column, chunk, word + 1}) << (32 - start % 32));
    const Expr lead = real_constant(float32, std::ldexp(1.0, 23 - static_cast<int>(shift)));
    const Expr value =
        bit_cast(float32, (window | 0xffff0000) & (bit_cast(uint32, lead) | (((1 << bits_) - 1) << shift)));
    return zeros_ && is_real(c_[3].type()) ? value - lead - zero : value - (lead + zero);
  }

  /// The zero point comes off each weight, so that a weight of 0 adds nothing, however large its activation.
  Lazy in_floats(Lazy x, Lazy packed) const {
    // A run is summed before it is scaled, so one with a huge activation is shrunk meanwhile, lest it overflow.
    const Lazy shrinkage = each(b_, over_chunks(x, Op::max, [](Expr a) { return abs(a); }), [&](Expr peak) {
      return select(peak > like(peak, 0x1p100), constant(float32, kChunk << bits_), 1);
    });
    const Lazy shrunk = b_.map(
        x.shape(), [&](Indices at) { return x(at) / shrinkage(with(at, rows_.size(), floor_div(at.back(), kChunk))); });
    const int64_t run = std::min(block_, kChunk);
    return over_blocks(x, run, [&](Indices row, Expr column, Expr chunk, int64_t first, Expr zero, Expr scale) {
      Exprs chains(2);
      for (int64_t k = first; k < first + run; ++k) {
        const Expr weight = centred_weight(packed, column, chunk, k, zero);
        const Expr a = shrunk(concat(row, Exprs{chunk * kChunk + k}));
        Expr& chain = chains[k % 2];
        chain = chain ? fma(weight, a, chain) : weight * a;
      }
      return scale * shrinkage(concat(row, Exprs{chunk})) * tree_sum(chains);
    });
  }

  /// The same tensor, with sizes that show the scheduler how few its rows are.
  Lazy with_few_rows(Lazy x) const {
    Exprs shape = x.shape();
    for (Expr& size : std::span(shape).first(rows_.size()))
      size = size.integer() ? size : min(size, cost::kLeastRowsToUnpack - 1);
    return b_.map(shape, x);
  }

  Lazy as_plain_product(Lazy x, Lazy packed) const {
    return times_decoded(b_, x, width_, chunks_, kChunk, [&](Expr column, Expr chunk, int64_t k) {
      const Expr block = block_of(chunk, k);
      return centred_weight(packed, column, chunk, k, zero(column, block)) * scales_({column, block});
    });
  }

  /// Rounds A to bytes, a chunk at a time. One mask gives four weights, a byte apart, ready for a dot product. If
  /// weights straddle bytes, the chunk is first dealt out so that each place in a word holds a stream of eight.
  Lazy in_bytes(Lazy x) const {
    const bool straddles = 8 % bits_ != 0;
    const int64_t per_place = straddles ? 8 : 8 / bits_;
    const size_t last = rows_.size();
    const Lazy steps =
        each(b_, over_chunks(x, Op::max, [](Expr a) { return abs(a); }), [](Expr peak) { return peak / 127; });
    const Lazy rounded = b_.map(x.shape(), [&](Indices at) {
      return apply(Op::round,
                   x(at) / max(steps(with(at, last, floor_div(at.back(), kChunk))), real_constant(float32, 0x1p-126)));
    });
    const Lazy totals = over_chunks(rounded, Op::add, std::identity());
    const Lazy quads = b_.map(concat(rows_, Exprs{chunks_, 8}), [&](Indices at) {
      Expr word = constant(int32, 0);
      for (int place = 0; place < 4; ++place) {
        const Expr k = (floor_div(at.back(), per_place) * 4 + place) * per_place + floor_mod(at.back(), per_place);
        word = word | ((cast(int32, rounded(concat(at.first(last), Exprs{at[last] * kChunk + k}))) & 255) << 8 * place);
      }
      return word;
    });
    const Lazy packed = straddles ? words([&](Expr word, int place) { return word + place * bits_; }) : plain_words();
    return over_blocks(x, kChunk, [&](Indices row, Expr column, Expr chunk, int64_t /*first*/, Expr zero, Expr scale) {
      Expr sum = constant(int32, 0);
      for (int64_t k = 0; k < 8; ++k)
        sum = dot(Dot::mixed_bytes, sum, bit_cast(int32, extract(packed, column, chunk, k * bits_, 8)),
                  quads(concat(row, Exprs{chunk, k})));
      // Both terms are whole numbers below 2²⁴, so nothing is lost before they cancel.
      const Exprs at = concat(row, Exprs{chunk});
      return fma(-zero, totals(at), cast(float32, sum)) * (scale * steps(at));
    });
  }

  /// With g_idx, any column may belong to any block.
  Lazy by_listed_blocks(Lazy x) const {
    b_.require(c_[4].size() >= depth_, "g_idx has {} entries, but K is {}", {c_[4].size(), depth_});
    const Lazy listed = checked_indices(b_, reshape(b_, c_[4], {c_[4].size()}), blocks_);
    return b_.map(concat(rows_, Exprs{width_}), [&](Indices at) {
      return fold(Op::add, float32, {depth_}, [&](Indices k) {
        const Expr weight = cast(float32, field(bytes_, at.back(), k[0])) - zero(at.back(), listed(k));
        return x(with(at, rows_.size(), k[0])) * (weight * scales_({at.back(), listed(k)}));
      });
    });
  }

  Lazy with_bias(Lazy y) const {
    if (!c_.has(5)) return y;
    const Lazy bias = rows_of(c_[5], 1, "bias");
    return b_.map(y.shape(), [&](Indices at) { return y(at) + bias({at.back(), 0}); });
  }

  const Call& c_;
  Builder& b_;
  int64_t depth_, width_, bits_, block_, blocks_ = 0, chunks_ = 0;
  Exprs rows_;
  Lazy bytes_, scales_, zeros_;
};

}  // namespace

Operators low_bit_operators() {
  return {{"com.microsoft.MatMulNBits", [](const Call& c) { return LowBitProduct(c).lower(); }}};
}

}  // namespace clew::native
