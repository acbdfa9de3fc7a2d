// The look-ups at the start of a transformer, as ONNX Runtime's optimiser fuses them.
#include <cmath>

#include "native/lower/operators.h"
#include "native/lower/quantized.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;

/// The ones in each row of the mask, if there is one.
Lazy lengths_of(const Call& c) {
  const Lazy mask = c.has(7) ? c.shaped(7, "the mask", c[0].shape()) : filled(c.b, c[0].shape(), constant(int32, 0));
  return c.b.map({mask.dim(0)}, [&](Indices row) {
    return fold(Op::add, int32, {mask.dim(1)}, [&](Indices k) { return cast(int32, equal(mask({row[0], k[0]}), 1)); });
  });
}

/// `weights` gives inputs 2 to 6: the tables of words, positions and segments, then the norm's scale and shift.
Lazies embed(const Call& c, const std::function<Lazy(size_t)>& weights, Lazy positions) {
  Builder& b = c.b;
  if (c.has(1) != c.has(4)) fail("segment_ids and segment_embedding must be given together");
  const Exprs shape = c.shaped(0, "input_ids", Exprs(2)).shape();
  const Expr size = c.shaped(2, "word_embedding", Exprs(2)).dim(1);
  const auto look_up = [&](Lazy ids, size_t input, std::string_view what) {
    const Lazy table = require_shape(b, weights(input), "a table of embeddings", {kAnySize, size});
    const Lazy rows = broadcast_to(b, checked_range(b, ids, table.dim(0) - 1, what), shape);
    return b.map(concat(shape, Exprs{size}),
                 [&](Indices at) { return cast(float32, table({rows(at.first(2)), at[2]})); });
  };
  Lazies terms{look_up(c[0], 2, "word"),
               look_up(positions ? positions : b.map({shape[1]}, [](Indices at) { return at[0]; }), 3, "position")};
  if (c.has(1)) terms.push_back(look_up(c.shaped(1, "segment_ids", shape), 4, "segment"));
  const Lazy sum = c.as("Sum", terms);
  const Lazy y = c.as("LayerNormalization", {sum, weights(5), weights(6)}, {{"epsilon", c.real("epsilon")}});
  const DType type = weights(5).type();
  return {convert(b, y, type), lengths_of(c), convert(b, sum, type)};
}

Results embed_quantized(const Call& c) {
  return embed(c, [&](size_t i) { return dequantized(c.b, c[i], c[i + 6], c[i + 11]); }, {});
}

/// Short distances have a bucket each. The other half of the buckets grow in width, up to `farthest`.
Expr bucket_of(Expr distance, int64_t buckets, int64_t farthest) {
  const int64_t exact = buckets / 2;
  if (exact < 1 || farthest <= exact) fail("{} buckets cannot reach a distance of {}", buckets, farthest);
  const Expr logarithm = call("log", wide(max(distance, exact)) / exact);
  // A distance at the very start of a bucket must not be rounded out of it.
  const Expr steps =
      logarithm * like(logarithm, (buckets - exact) / std::log(1.0 * farthest / exact)) + like(logarithm, 1e-9);
  return select(distance < exact, distance, clamp(cast(int64, steps), 0, buckets - exact - 1) + exact);
}

Results relative_position_bias(const Call& c) {
  const Lazy given = c.shaped(0, "bias_table", Exprs(2)), table = reshape(c.b, given, {given.dim(1), given.dim(0)});
  const auto buckets = c.b.known(table.dim(1), "the number of buckets");
  if (!buckets) return unknown("the number of buckets");
  const Exprs shape = c.b.as_shape({1, table.dim(0), c.index(1, "query_length"), c.index(2, "key_length")});
  const int64_t farthest = c.integer("max_distance"), half = *buckets / 2;
  const Lazy by_offset = c.b.map({table.dim(0), shape[2] + shape[3]}, [&](Indices at) {
    const Expr ahead = at[1] - shape[2];
    return table({at[0], c.flag("is_bidirectional")
                             ? select(ahead > 0, half, 0) + bucket_of(max(ahead, 0 - ahead), half, farthest)
                             : bucket_of(max(0 - ahead, 0), *buckets, farthest)});
  });
  return c.b.map(shape, [&](Indices at) { return by_offset({at[1], at[3] - at[2] + shape[2]}); });
}

}  // namespace

Operators embedding_operators() {
  return {
      {"com.microsoft.EmbedLayerNormalization",
       [](const Call& c) { return embed(c, [&](size_t i) { return c[i]; }, c.optional(8)); }, Operator::as_they_are},
      {"com.microsoft.QEmbedLayerNormalization", embed_quantized},
      {"com.microsoft.RelativePositionBias", relative_position_bias, Operator::as_they_are},
  };
}

}  // namespace clew::native
