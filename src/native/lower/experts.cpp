// MoE and QMoE. Each expert in turn gathers the tokens that go to it, so its weights are read once or not at all.
#include <cmath>

#include "native/lower/activations.h"
#include "native/lower/coded_products.h"
#include "native/lower/fused.h"
#include "native/lower/operators.h"
#include "native/lower/procedure.h"
#include "native/lower/quantized.h"
#include "native/lower/reductions.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;

bool is_quantized(const Call& c) { return is_integer(c[2].type()); }

/// Layer 1, 2 or 3 of all the experts.
class Layer {
 public:
  /// Where its inputs start.
  static size_t first_input(const Call& c, size_t number) { return 2 + (number - 1) * (is_quantized(c) ? 3 : 2); }

  Layer(const Call& c, size_t number, Expr width, Expr depth)
      : b_(c.b), width_(width), bits_(is_quantized(c) ? c.integer("expert_weight_bits") : 0) {
    const size_t first = first_input(c, number), bias = first_input(c, number + 1) - 1;
    const Expr experts = c[1].dim(1), in_a_byte = bits_ == 0 ? 1 : 8 / bits_;
    const Exprs shape{experts, width, floor_div(depth, in_a_byte)};
    // Older files give the last two sizes the other way round, with the elements in the same order.
    const Lazy given = c.shaped(first, "the experts' weights", {experts, kAnySize, kAnySize});
    b_.require(equal(shape[2] * in_a_byte, depth) & equal(given.dim(1) * given.dim(2), width * shape[2]) &
                   (equal(given.dim(1), width) | equal(given.dim(1), depth)),
               fmt::format("fc{} must have {{}} rows of {{}} weights, but has the shape {}", number, shape_slots(3)),
               concat(Exprs{width, depth}, given.shape()));
    weights_ = reshape(b_, given, shape);
    if (c.has(bias)) bias_ = c.shaped(bias, "the experts' biases", {experts, width});
    if (is_quantized(c)) take_codes(c, first + 1, 10 + number, depth);
  }

  Lazy operator()(Expr expert, Lazy x) const {
    const Lazy product = bits_ == 0 ? plain_product(expert, x) : coded_product(expert, x);
    return bias_ ? b_.map(product.shape(), [&](Indices at) { return product(at) + bias_({expert, at[1]}); }) : product;
  }

 private:
  void take_codes(const Call& c, size_t scales, size_t zeros, Expr depth) {
    const int64_t block = c.integer("block_size", 0);
    if (block < 0 || block > kMaxSize || block % 16 != 0) fail("block_size must be a multiple of 16, but is {}", block);
    const Exprs rows{weights_.dim(0), width_};
    const Exprs blocks = block == 0 ? rows : concat(rows, Exprs{ceil_div(depth, block)});
    words_in_a_block_ = block * bits_ / 32;
    scales_ = c.shaped(scales, "the experts' scales", blocks);
    if (c.has(zeros)) {
      const Lazy packed = c.shaped(zeros, "the experts' zero points",
                                   with(blocks, blocks.size() - 1, ceil_div(blocks.back(), 8 / bits_)));
      zeros_ = b_.map(blocks, [&](Indices at) { return cast(float32, packed_field(packed, at, bits_)); });
    }
    weights_ = as_words(b_, weights_.shape(), 8, weights_);
  }

  Lazy plain_product(Expr expert, Lazy x) const {
    return b_.map({x.dim(0), width_}, [&](Indices at) {
      return fold(Op::add, float32, {weights_.dim(2)},
                  [&](Indices k) { return x({at[0], k[0]}) * weights_({expert, at[1], k[0]}); });
    });
  }

  Lazy coded_product(Expr expert, Lazy x) const {
    return times_coded(b_, x, width_, bits_, [&](Expr column, Expr word, int64_t place) {
      Exprs block{expert, column};
      if (words_in_a_block_ > 0) block.push_back(floor_div(word, words_in_a_block_));
      const Expr code = cast(float32, bit_cast(int32, code_in(weights_({expert, word, column}), place, bits_)));
      return (code - (zeros_ ? zeros_(block) : constant(float32, 1 << (bits_ - 1)))) * scales_(block);
    });
  }

  Builder& b_;
  Expr width_;
  int64_t bits_, words_in_a_block_ = 0;
  Lazy weights_, bias_, scales_, zeros_;
};

/// The networks of all the experts.
class Experts {
 public:
  Experts(const Call& c, Expr size)
      : c_(c),
        kind_(static_cast<Kind>(c.choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"}))),
        fusion_(kind_ == swiglu ? c.integer("swiglu_fusion") : 0),
        inner_(inner_size(c, size)),
        up_(c, 1, fusion_ == 0 ? inner_ : inner_ * 2, size),
        down_(c, 2, size, inner_) {
    if (fusion_ < 0 || fusion_ > 2) fail("swiglu_fusion must be 0, 1 or 2, but is {}", fusion_);
    if (c.has(Layer::first_input(c, 3))) linear_.emplace(c, 3, inner_, size);
    if (kind_ == swiglu && linear_.has_value() != (fusion_ == 0))
      fail("swiglu takes either fc3 or a swiglu_fusion of 1 or 2");
  }

  Lazy operator()(Expr expert, Lazy x) const {
    const Lazy up = up_(expert, x), linear = linear_ ? (*linear_)(expert, x) : Lazy();
    return down_(expert, c_.b.map({x.dim(0), inner_}, [&](Indices at) {
      if (fusion_ == 1) return gated(up({at[0], at[1] * 2}), up({at[0], at[1] * 2 + 1}));
      if (fusion_ == 2) return gated(up(at), up({at[0], inner_ + at[1]}));
      if (kind_ == swiglu) return gated(up(at), linear(at));
      return linear ? activated(up(at)) * linear(at) : activated(up(at));
    }));
  }

 private:
  enum Kind : uint8_t { relu, tanh_gelu, silu, identity, swiglu };

  static Expr inner_size(const Call& c, Expr size) {
    const int64_t bits = is_quantized(c) ? c.integer("expert_weight_bits") : 8;
    if (bits != 2 && bits != 4 && bits != 8) fail("expert_weight_bits must be 2, 4 or 8, but is {}", bits);
    const Lazy down = c.shaped(Layer::first_input(c, 2), "fc2", Exprs(3));
    return c.b.specialise(floor_div(down.dim(1) * down.dim(2) * (8 / bits), max(size, 1)), "the inner size");
  }

  Expr activated(Expr x) const {
    return kind_ == relu ? max(x, 0) : kind_ == tanh_gelu ? gelu(x, true) : kind_ == silu ? swish(x) : x;
  }

  Expr gated(Expr gate, Expr linear) const {
    const Expr limit = like(gate, c_.real("swiglu_limit", HUGE_VALF));
    return swish(min(gate, limit), c_.real("activation_alpha")) *
           (clamp(linear, -limit, limit) + like(linear, c_.real("activation_beta")));
  }

  const Call& c_;
  Kind kind_;
  int64_t fusion_;
  Expr inner_;
  Layer up_, down_;
  std::optional<Layer> linear_;
};

/// What each expert adds to each token: 0, unless it is among the k that score highest. Ties go to the later one.
Lazy shares_of(const Call& c) {
  Builder& b = c.b;
  const Lazy scores = c[1], likelihoods = softmax(b, scores, 1);
  const int64_t k = c.integer("k");
  b.require((Expr(k) > 0) & (k <= scores.dim(1)), "k is {}, but there are {} experts", {k, scores.dim(1)});
  const Lazy shares = b.map(scores.shape(), [&](Indices at) {
    const Expr ahead = fold(Op::add, int32, {scores.dim(1)}, [&](Indices other) {
      const Expr rival = scores({at[0], other[0]});
      return cast(int32, (rival > scores(at)) | (equal(rival, scores(at)) & (other[0] > at[1])));
    });
    return select(ahead < k, likelihoods(at), constant(float32, 0));
  });
  // ONNX Runtime's QMoE does not read the attribute.
  if (!c.flag("normalize_routing_weights") && !is_quantized(c)) return shares;
  const Lazy totals = fold_axes(b, Op::add, shares, {false, true});
  return b.map(shares.shape(), [&](Indices at) { return shares(at) / totals(at); });
}

Results mixture(const Call& c) {
  if (c.flag("use_sparse_mixer")) return Refusal{"the sparse mixer is not lowered"};
  Builder& b = c.b;
  const Lazy x = as_matrix(b, c[0], resolve_axis(-1, c[0].rank()));
  const Expr tokens = x.dim(0), size = b.specialise(x.dim(1), "the size of a token");
  const Expr count = c.shaped(1, "router_probs", {tokens, kAnySize}).dim(1);
  const Experts experts(c, size);
  const Table shares(b, shares_of(c)), sums(b, filled(b, {tokens, size}, constant(float32, 0))),
      chosen(b, int64, {tokens});
  for_each_index(b, {count}, [&](Indices expert) {
    const Variable found(b, 0);
    for_each_index(b, {tokens}, [&](Indices token) {
      chosen.set({found.get()}, token[0]);
      found.set(found.get() + cast(int64, ~equal(shares.get({token[0], expert[0]}), 0)));
    });
    when(b, found.get() > 0, [&] {
      const Lazy gathered = b.map({tokens.is(1) ? tokens : b.as_size(found.get()), size},
                                  [&](Indices at) { return x({chosen.result()({at[0]}), at[1]}); });
      const Lazy y = b.deliver(experts(expert[0], gathered), b.program().add_buffer(float32));
      for_each_vector(b, y.shape(), [&](Indices at) {
        const Expr token = chosen.get({at[0]}), share = shares.get({token, expert[0]});
        sums.update({token, at[1]}, [&](Expr sum) { return fma(y(at), share, sum); });
      });
    });
  });
  return reshape(b, sums.result(), c[0].shape());
}

}  // namespace

Operators expert_operators() { return {{"com.microsoft.MoE", mixture}, {"com.microsoft.QMoE", mixture}}; }

}  // namespace clew::native
