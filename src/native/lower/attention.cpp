// FlexAttention, and the attention operators of com.microsoft.
// Queries, keys and values have the shape [batch, heads, length, size] here.
#include <algorithm>
#include <numeric>

#include "native/kernel/rewrite.h"
#include "native/lower/fused.h"
#include "native/lower/operators.h"
#include "native/lower/products.h"
#include "native/lower/quantized.h"
#include "native/lower/reductions.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

struct Operands {
  Lazy query, key, value;
};

int64_t count_of(const Call& c, std::string_view name) {
  const int64_t count = c.integer(name);
  if (count < 1 || count > std::numeric_limits<int32_t>::max()) fail("{} cannot be {}", name, count);
  return count;
}

Expr head_size(Builder& b, Expr width, Expr heads) {
  width = b.specialise(width, "the number of channels");
  b.require((width > 0) & equal(floor_mod(width, heads), 0), "{} channels do not make {} equal heads", {width, heads});
  return floor_div(width, heads);
}

/// Takes heads from the last axis of [batch, length, channels], starting at a channel.
Lazy split_heads(Builder& b, Lazy x, Expr first, Expr heads, Expr size) {
  return b.map({x.dim(0), heads, x.dim(1), size},
               [&](Indices at) { return x({at[0], at[2], first + at[1] * size + at[3]}); });
}

Lazy heads_of(const Call& c, size_t input, std::string_view what, Expr heads) {
  const Lazy x = c.shaped(input, what, Exprs(3));
  return split_heads(c.b, x, 0, heads, head_size(c.b, x.dim(2), heads));
}

Lazy join_heads(Builder& b, Lazy x) {
  return reshape(b, transpose(b, x, std::array<int64_t, 4>{0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

/// Query heads share the heads of keys in equal groups. With a group's rows stacked, it reads its keys once.
Lazy in_groups(Builder& b, Lazy x, Expr groups) {
  return groups == x.dim(1) ? x : reshape(b, x, {x.dim(0), groups, floor_div(x.dim(1), groups) * x.dim(2), x.dim(3)});
}

Lazy times_shared(Builder& b, Lazy x, Lazy shared) {
  return reshape(b, matmul(b, in_groups(b, x, shared.dim(1)), shared), with(x.shape(), 3, shared.dim(3)));
}

Lazy first_positions(Builder& b, Lazy x, Expr count) {
  return b.map(with(x.shape(), 2, count), [&](Indices at) { return x(at); });
}

/// Of each query with the first `count` keys.
Lazy scores_of(const Call& c, const Operands& x, Expr count) {
  require_shape(c.b, x.key, "the key", {x.query.dim(0), kAnySize, kAnySize, x.query.dim(3)});
  require_shape(c.b, x.value, "the value", with(x.key.shape(), 3, kAnySize));
  const Expr given = real_constant(x.query.type(), c.real("scale", 0));
  const Expr scale = select(equal(given, 0), 1 / sqrt(cast(given->type, x.query.dim(3))), given);
  const Lazy keys = transpose(c.b, first_positions(c.b, x.key, count), std::array<int64_t, 4>{0, 1, 3, 2});
  return each(c.b, times_shared(c.b, x.query, keys), [&](Expr product) { return product * scale; });
}

Lazy mix_values(Builder& b, Lazy weights, Lazy value) {
  return times_shared(b, weights, first_positions(b, value, weights.dim(3)));
}

Results flex_attention(const Call& c) {
  const auto precision = static_cast<DType>(c.integer("softmax_precision", static_cast<int64_t>(c[0].type())));
  if (!is_native(precision) || !is_real(precision)) fail("softmax_precision must be a type of real");
  const Operands x{c.shaped(0, "Q", Exprs(4)), c.shaped(1, "K", Exprs(4)), c.shaped(2, "V", Exprs(4))};
  c.b.require((x.key.dim(1) > 0) & equal(floor_mod(x.query.dim(1), x.key.dim(1)), 0),
              "{} heads cannot share {} heads equally", {x.query.dim(1), x.key.dim(1)});
  const auto modified = [&](std::string_view name, Lazy plain) -> Results {
    const auto region = std::ranges::find(c.node.regions, name, &ir::Region::name);
    if (region == c.node.regions.end()) return plain;
    const Results results = c.lower_region(*region->graph, {convert(c.b, plain, precision)});
    if (results.refusal) return *results.refusal;
    if (results.size() != 1 || results[0].is_opaque()) fail("{} must give one tensor", name);
    return convert(c.b, require_shape(c.b, results[0], name, plain.shape()), plain.type());
  };
  const Lazy scores =
      convert(c.b, scores_of(c, x, x.key.dim(2)), precision == DType::float64 ? precision : x.query.type());
  const Results logits = modified("score_mod", scores);
  const Results weights = logits.refusal ? logits : modified("prob_mod", softmax(c.b, logits[0], 3));
  return weights.refusal ? weights : mix_values(c.b, convert(c.b, weights[0], x.value.type()), x.value);
}

/// Whether a score is not padding. A mask holds lengths, or ends and then starts, or lengths and then offsets
/// that only a GPU needs, or a flag for each key or score.
Builder::Formula unpadded(Builder& b, Lazy mask, const Exprs& shape) {
  if (!mask) return [](Indices /*at*/) { return boolean(true); };
  const Expr batch = shape[0];
  if (mask.rank() == 1) {
    const Expr has_starts = equal(mask.size(), batch * 2);
    b.require(equal(mask.size(), batch) | has_starts | equal(mask.size(), batch * 3 + 2),
              "a mask of {} lengths does not fit a batch of {}", {mask.size(), batch});
    return [=](Indices at) {
      const auto entry = [&](Expr i) { return cast(DType::int64, mask({i})); };
      return (at[3] < entry(at[0])) & (~has_starts | (at[3] >= entry(mask.size() - batch + at[0])));
    };
  }
  if (mask.rank() == 2) {
    const Lazy flags = broadcast_to(b, mask, {batch, shape[3]});
    return [=](Indices at) { return flags({at[0], at[3]}) > 0; };
  }
  require_shape(b, mask, "the mask", {batch, shape[2], shape[3]});
  return [=](Indices at) { return mask({at[0], at[2], at[3]}) > 0; };
}

/// Gives the result, all the keys and values so far, and the scores.
Lazies masked_attention(const Call& c, Operands x, Lazy mask, Lazy bias, Lazy past_key, Lazy past_value) {
  if (static_cast<bool>(past_key) != static_cast<bool>(past_value)) fail("past keys and values must be given together");
  Expr past = 0;
  if (past_key) {
    x.key = concatenate(c.b, {require_shape(c.b, past_key, "the past key", Exprs(4)), x.key}, 2);
    x.value = concatenate(c.b, {require_shape(c.b, past_value, "the past value", Exprs(4)), x.value}, 2);
    past = past_key.dim(2);
  }
  const Lazy plain = plus(c.b, scores_of(c, x, x.key.dim(2)), bias);
  const auto is_unpadded = unpadded(c.b, mask, plain.shape());
  const Lazy scores = c.b.map(plain.shape(), [&](Indices at) {
    const Expr score = plain(at),
               is_ahead = boolean(c.flag("unidirectional")) & (plain.dim(2) > 1) & (at[3] > past + at[2]);
    return select(is_ahead, like(score, std::numeric_limits<float>::lowest()),
                  select(is_unpadded(at), score, score + like(score, c.real("mask_filter_value"))));
  });
  return {join_heads(c.b, mix_values(c.b, softmax(c.b, scores, 3), x.value)), x.key, x.value, scores};
}

/// Entry `i` of an axis, without that axis.
Lazy layer(Builder& b, Lazy x, size_t axis, int i) {
  const Indices shape = x.shape();
  return b.map(concat(shape.first(axis), shape.subspan(axis + 1)),
               [&](Indices at) { return x(concat(at.first(axis), Exprs{i}, at.subspan(axis))); });
}

std::optional<Refusal> needs_a_gpu(const Call& c) {
  if (!c.flag("do_rotary") && !c.flag("past_present_share_buffer")) return {};
  return Refusal{"do_rotary and past_present_share_buffer are not lowered"};
}

/// `all` has the queries, keys and values side by side, and `cache` the past keys and values one after the other.
Lazies projected_attention(const Call& c, Lazy all, Lazy mask, Lazy bias, Lazy cache) {
  const Expr heads = count_of(c, "num_heads");
  const std::vector<int64_t> given = c.integers("qkv_hidden_sizes");
  if (!given.empty() && given.size() != 3) fail("qkv_hidden_sizes must have 3 entries, but has {}", given.size());
  Lazies parts;
  Expr first = 0;
  const Exprs widths = given.empty() ? Exprs(3, floor_div(all.dim(2), 3)) : c.b.as_shape({given.begin(), given.end()});
  c.shaped(1, "the weights", {kAnySize, std::accumulate(widths.begin(), widths.end(), Expr(0))});
  for (const Expr width : widths) {
    parts.push_back(split_heads(c.b, all, first, heads, head_size(c.b, width, heads)));
    first = first + width;
  }
  const auto past = [&](int i) {
    return cache ? layer(c.b, require_shape(c.b, cache, "past", with(Exprs(5), 0, 2)), 0, i) : Lazy();
  };
  const Lazies y = masked_attention(c, {parts[0], parts[1], parts[2]}, mask, bias, past(0), past(1));
  if (!c.node.output(1)) return {y[0]};
  const auto lifted = [&](Lazy x) { return reshape(c.b, x, concat(Exprs{1}, x.shape())); };
  return {y[0], concatenate(c.b, {lifted(y[1]), lifted(y[2])}, 0)};
}

Results self_attention(const Call& c) {
  const Lazy all = matmul(c.b, c.shaped(0, "the input", Exprs(3)), c.shaped(1, "the weights", Exprs(2)));
  return projected_attention(c, plus(c.b, all, c.optional(2)), c.optional(3), c.optional(5), c.optional(4));
}

Results quantized_attention(const Call& c) {
  const auto real = [&](size_t i) { return c.has(i) ? convert(c.b, c[i], DType::float32) : Lazy(); };
  const Lazy all = c.as("com.microsoft.MatMulIntegerToFloat",
                        {c.shaped(0, "the input", Exprs(3)), c.shaped(1, "the weights", Exprs(2)), real(3), real(4),
                         c.optional(6), c.optional(7), real(2)});
  Lazies results = projected_attention(c, all, c.optional(5), {}, real(8));
  for (Lazy& y : results) y = convert(c.b, y, c[2].type());
  return results;
}

Results multi_head_attention(const Call& c) {
  if (c.has(8) || c.has(9)) return Refusal{"a cache that past and present share is not lowered"};
  const Expr heads = count_of(c, "num_heads");
  const auto unpack = [&](size_t input, int count, int i) {
    const Lazy packed = c.shaped(input, "a packed input", {kAnySize, kAnySize, heads, count, kAnySize});
    return transpose(c.b, layer(c.b, packed, 3, i), std::array<int64_t, 4>{0, 2, 1, 3});
  };
  const bool is_split = c.has(1) && c[1].rank() == 4;
  Operands x{c.has(1) ? heads_of(c, 0, "the query", heads) : unpack(0, 3, 0)};
  for (const int i : {1, 2}) {
    (i == 1 ? x.key : x.value) = !c.has(1)   ? unpack(0, 3, i)
                                 : !c.has(2) ? unpack(1, 2, i - 1)
                                 : is_split  ? c.shaped(i, "a key or value", with(Exprs(4), 1, heads))
                                             : heads_of(c, i, "a key or value", heads);
  }
  if (c.has(3)) {
    const Lazy bias = c.shaped(3, "the bias", {heads * (x.query.dim(3) + x.key.dim(3) + x.value.dim(3))});
    Expr first = 0;
    for (Lazy* part : {&x.query, &x.key, &x.value}) {
      const Lazy plain = *part;
      *part =
          c.b.map(plain.shape(), [&](Indices at) { return plain(at) + bias({first + at[1] * plain.dim(3) + at[3]}); });
      first = first + heads * plain.dim(3);
      // Keys and values that come split into heads have their bias already.
      if (is_split) break;
    }
  }
  return masked_attention(c, x, c.optional(4), c.optional(5), c.optional(6), c.optional(7));
}

/// Checks the positions of `x`'s rows against a table of angles.
Lazy checked_positions(const Call& c, Lazy positions, Lazy x, size_t table) {
  return checked_range(c.b, require_shape(c.b, positions, "position_ids", {x.dim(0), x.dim(2)}),
                       c.shaped(table, "cos_cache", Exprs(2)).dim(0) - 1, "position");
}

/// Turns pairs of the first channels of each head. The cosines are input `table`, and the sines the next.
Lazy rotate(const Call& c, Lazy x, Lazy positions, size_t table, Expr channels, bool is_interleaved) {
  const Lazy cosines = c.shaped(table, "cos_cache", Exprs(2)),
             sines = c.shaped(table + 1, "sin_cache", cosines.shape());
  const Expr pairs = floor_div(channels, 2), size = x.dim(3);
  c.b.require(equal(pairs * 2, channels) & (channels <= size) & (pairs <= cosines.dim(1)),
              "cannot rotate {} of {} channels by {} angles", {channels, size, cosines.dim(1)});
  const Exprs outer = with(x.shape(), 3, pairs);
  const auto half = [&](bool is_second) {
    return c.b.map(outer, [&](Indices at) {
      const Expr first = x(with(at, 3, is_interleaved ? at[3] * 2 : at[3]));
      const Expr second = x(with(at, 3, is_interleaved ? at[3] * 2 + 1 : at[3] + pairs));
      const Exprs angle{positions({at[0], at[2]}), at[3]};
      return is_second ? second * cosines(angle) + first * sines(angle)
                       : first * cosines(angle) - second * sines(angle);
    });
  };
  Lazies parts{half(false), half(true)};
  if (is_interleaved) {
    for (Lazy& part : parts) part = reshape(c.b, part, concat(outer, Exprs{1}));
    parts = {reshape(c.b, concatenate(c.b, parts, 4), with(outer, 3, channels))};
  }
  parts.push_back(c.b.map(with(outer, 3, c.b.as_size(size - channels)),
                          [&](Indices at) { return x(with(at, 3, channels + at[3])); }));
  return concatenate(c.b, parts, 3);
}

Results rotary_embedding(const Call& c) {
  const Expr given = c.b.as_shape({c.integer("rotary_embedding_dim")})[0];
  const Expr channels =
      given.is(0) ? c.b.specialise(c.shaped(2, "cos_cache", Exprs(2)).dim(1), "the width of cos_cache") * 2 : given;
  Lazy x = c[0];
  if (x.rank() != 4) {
    const bool is_counted = c.integer("num_heads") != 0 || !given.is(0);
    const Expr width = c.shaped(0, "the input", Exprs(3)).dim(2);
    x = heads_of(c, 0, "the input",
                 is_counted ? Expr(count_of(c, "num_heads"))
                            : max(floor_div(c.b.specialise(width, "the number of channels"), channels), 1));
  }
  const Expr first = c[1].rank() < 2 ? c.index(1, "position_ids") : Expr();
  const Lazy positions =
      first ? c.b.map({x.dim(0), x.dim(2)}, [&](Indices at) { return apply(Op::add, first, at[1]); }) : c[1];
  const Lazy y = rotate(c, x, checked_positions(c, positions, x, 2), 2, channels, c.flag("interleaved"));
  return c[0].rank() == 4 ? y : join_heads(c.b, y);
}

/// A cache with room for `room` positions: each sequence's past, then what is new, then zeros. The first `shared`
/// positions are past in every sequence, and are just copied.
Lazy extended_cache(Builder& b, Lazy past, Lazy fresh, Lazy past_lengths, Expr shared, Expr room) {
  const Exprs none(4, 0);
  const Expr zero = constant(fresh.type(), 0);
  if (!past) return pad_with(b, fresh, none, with(none, 2, room - fresh.dim(2)), zero);
  // An empty past has nothing to read, even with a clamped index.
  const Lazy readable =
      b.assume(past.dim(2) > 0, "there is a past") ? past : pad_with(b, past, none, with(none, 2, 1), zero);
  const auto rest = [&](Indices at) {
    const Expr position = shared + at[2], step = position - past_lengths({at[0]});
    const Expr added = select(step < fresh.dim(2), fresh(with(at, 2, clamp(step, 0, fresh.dim(2) - 1))), zero);
    return select(step < 0, readable(with(at, 2, min(position, readable.dim(2) - 1))), added);
  };
  const auto rows = [&](Expr count) { return with(fresh.shape(), 2, b.as_size(count)); };
  return b.join(fresh.type(), rows(room),
                {{none, rows(shared), past}, {with(none, 2, shared), rows(room - shared), rest}});
}

/// Whether the cache is that of another layer, which has added this call's keys and values already.
bool borrows_cache(const Call& c) {
  if (!c.has(1) || !c.has(3) || c[0].rank() != 3 || c[1].rank() != 3 || c[1].dim(1) == c[0].dim(1)) return false;
  const Expr fresh = c[1].dim(1);
  return !c.b.assume(fresh > 0, "there are new keys") && c.b.assume(equal(fresh, 0), "there are no new keys");
}

/// How the keys (0) or the values (1) lie in the cache: as they are, or scaled to a byte or half of one.
class CacheFormat {
 public:
  CacheFormat(const Call& c, size_t which, Lazy fresh) : b_(c.b), bits_(c.integer("kv_cache_bit_width")) {
    const size_t kind = c.choice(which == 0 ? "k_quant_type" : "v_quant_type", {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    if (kind != 0 && bits_ != 4 && bits_ != 8) fail("kv_cache_bit_width must be 4 or 8, but is {}", bits_);
    const DType type = kind == 0 ? fresh.type() : bits_ == 8 ? DType::int8 : DType::uint8;
    if (c.has(3) && c[3 + which].type() != type)
      fail("the past must be {}, but is {}", name_of(type), name_of(c[3 + which].type()));
    if (kind == 0) return;
    const Lazy given = c[12 + which];
    const Exprs shape = kind == 1 ? Exprs(4, 1) : Exprs{1, fresh.dim(1), 1, fresh.dim(3)};
    b_.require(equal(given.size(), product_of(shape)), "the cache takes {} scales, not {}",
               {product_of(shape), given.size()});
    b_.require(equal(floor_mod(fresh.dim(3), 8 / bits_), 0), "{} channels do not fill whole bytes", {fresh.dim(3)});
    scales_ = reshape(b_, given, shape);
  }

  Lazy encoded(Lazy x) const {
    if (!scales_) return x;
    const auto code = [&](Indices at) { return to_integer(DType::int8, x(at) / scales_(at), 0); };
    if (bits_ == 8) return b_.map(x.shape(), code);
    return b_.map(with(x.shape(), 3, floor_div(x.dim(3), 2)), [&](Indices at) {
      const auto half = [&](int i) { return clamp(cast(DType::int32, code(with(at, 3, at[3] * 2 + i))), -8, 7) + 8; };
      return cast(DType::uint8, half(0) | (half(1) << 4));
    });
  }

  Lazy decoded(Lazy cache) const {
    if (!scales_) return cache;
    return b_.map(with(cache.shape(), 3, cache.dim(3) * (8 / bits_)), [&](Indices at) {
      return cast(DType::float32, bits_ == 8 ? cache(at) : packed_field(cache, at, 4) - 8) * scales_(at);
    });
  }

 private:
  Builder& b_;
  int64_t bits_;
  Lazy scales_;
};

Operands grouped_operands(const Call& c, bool borrows) {
  const Expr heads = count_of(c, "num_heads"), shared = count_of(c, "kv_num_heads");
  c.b.require(equal(floor_mod(heads, shared), 0), "{} heads cannot share {} heads equally", {heads, shared});
  if (!c.has(1)) {
    const Expr size = head_size(c.b, c.shaped(0, "the query", Exprs(3)).dim(2), heads + shared * 2);
    return {split_heads(c.b, c[0], 0, heads, size), split_heads(c.b, c[0], heads * size, shared, size),
            split_heads(c.b, c[0], (heads + shared) * size, shared, size)};
  }
  const Lazy query = heads_of(c, 0, "the query", heads);
  const Exprs shape{query.dim(0), borrows ? Expr(0) : query.dim(2), shared * query.dim(3)};
  return {query, split_heads(c.b, c.shaped(1, "the key", shape), 0, shared, query.dim(3)),
          split_heads(c.b, c.shaped(2, "the value", shape), 0, shared, query.dim(3))};
}

/// A cache of a fixed size that holds a sequence's latest positions, from its first row on. When it is full, it drops
/// all that have left the window.
struct SlidingCache {
  Expr capacity;
  int64_t window;

  Expr dropped_by(Expr total) const {
    const Expr step = capacity - window + 1;
    return step * ceil_div(max(total - capacity, 0), max(step, 1));
  }

  /// From `staged`, which starts at the position `firsts` and has all that is new.
  Lazy after(Builder& b, Lazy staged, Lazy firsts, Lazy lasts) const {
    return b.map(with(staged.shape(), 2, capacity), [&](Indices at) {
      const Expr last = lasts({at[0]}), position = dropped_by(last + 1) + at[2];
      const Expr row = clamp(position - firsts({at[0]}), 0, staged.dim(2) - 1);
      return select(position <= last, staged(with(at, 2, row)), constant(staged.type(), 0));
    });
  }
};

/// The size that all of these int32 lengths were worked out from, so that it cancels with other sizes. Else empty.
Expr as_one_size(Builder& b, Lazy lengths) {
  if (lengths.type() != DType::int32) return {};
  const auto is_wide = [](Expr e) { return e->type == DType::int32 || e->type == DType::int64; };
  // Each step keeps the lowest 32 bits, so a result that fits them is exact.
  Rewriter widened([&](Expr e, Rewriter& self) {
    const auto operand = [&](size_t i) { return cast(DType::int64, self(e->args[i])); };
    if (!is_wide(e)) return e;
    if (e->op == Op::read && b.program().can_inline(e->stage())) return self(definition_of(e));
    if (e->op == Op::cast && is_wide(e->args[0])) return operand(0);
    return e->op == Op::add || e->op == Op::sub ? apply(e->op, operand(0), operand(1)) : e;
  });
  const Expr size = cast(DType::int64, widened(lengths(new_axes(lengths.shape()))));
  if (!size->is_size || size->has_reduce || !size->axes.empty()) return {};
  using Limits = std::numeric_limits<int32_t>;
  b.require((size >= Limits::min()) & (size <= Limits::max()), "a length of {} does not fit 32 bits", {size});
  return size;
}

/// Where the new positions of each sequence lie.
struct Progress {
  Expr total, held;
  /// Whether each sequence has all that the cache holds as its past.
  Expr fills_cache;
  /// For each sequence: its last position, and how many came before this call.
  Lazy lasts, pasts;
};

Progress progress_of(const Call& c, Lazy query, bool slides) {
  Builder& b = c.b;
  const Expr batch = query.dim(0), length = query.dim(2), given = c.index(6, "total_sequence_length");
  const Expr from_sizes = as_one_size(b, c[6]), total = b.as_shape({from_sizes ? from_sizes : given})[0];
  const Expr held = c.has(3) ? c.shaped(3, "past_key", Exprs(4)).dim(2) : Expr(0);
  if (c.has(3)) c.shaped(4, "past_value", c[3].shape());
  b.require((length > 0) & (length <= total) & (boolean(slides) | (total <= held + length)),
            "total_sequence_length is {}, with {} new positions and {} past ones", {total, length, held});
  b.require(equal(c[5].size(), batch), "seqlens_k has {} entries for a batch of {}", {c[5].size(), batch});
  const Lazy lasts = checked_range(b, reshape(b, c[5], {batch}), total - 1, "last position");
  // In a first prompt, a shorter sequence is padded at its end.
  const Lazy pasts = each(b, lasts, [&](Expr last) { return select(equal(length, total), 0, last + 1 - length); });
  Expr least = as_one_size(b, c[5]);
  if (!least) least = b.only_element(fold_axes(b, Op::min, lasts, {true}), "the least position");
  const Expr fills_cache = equal(total, held + length) & (equal(length, total) | (least >= total - 1));
  return {total, held, fills_cache, lasts, checked_range(b, pasts, slides ? total : held, "past length")};
}

void rotate_by_position(const Call& c, Operands& x, const Progress& progress) {
  const Expr channels = c.b.specialise(c.shaped(7, "cos_cache", Exprs(2)).dim(1), "the width of cos_cache") * 2,
             known = c[7].dim(0);
  if (!c.has(9))
    c.b.require(progress.total <= known, "{} positions are more than the {} of cos_cache", {progress.total, known});
  const Lazy positions =
      c.has(9) ? checked_positions(c, c[9], x.query, 7)
               : c.b.map({x.query.dim(0), x.query.dim(2)}, [&](Indices at) { return progress.pasts({at[0]}) + at[1]; });
  for (Lazy* part : {&x.query, &x.key})
    *part = part->dim(2).is(0) ? *part : rotate(c, *part, positions, 7, channels, c.flag("rotary_interleaved"));
}

/// The softmax of the scores that are visible, with any extra logit.
Lazy grouped_weights(const Call& c, Lazy scores, Expr groups, const Builder::Formula& is_visible) {
  Builder& b = c.b;
  const Lazy visible = b.map(scores.shape(), [&](Indices at) {
    return select(is_visible(at), scores(at), identity_of(Op::max, scores.type()));
  });
  Lazy sink = c.integer("smooth_softmax") == 1 ? filled(b, Exprs(4, 1), constant(scores.type(), 0)) : Lazy();
  if (c.has(11)) sink = reshape(b, c.shaped(11, "head_sink", {scores.dim(1)}), {1, scores.dim(1), 1, 1});
  if (sink) sink = in_groups(b, broadcast_to(b, sink, with(scores.shape(), 3, 1)), groups);
  return reshape(b, softmax(b, in_groups(b, visible, groups), 3, sink), scores.shape());
}

Results group_query_attention(const Call& c) {
  Builder& b = c.b;
  const int64_t window = std::min(c.integer("local_window_size"), kMaxSize);
  const bool is_causal = c.flag("causal"), slides = c.flag("sliding_window_cache");
  if (!is_causal && window > 0) fail("local_window_size needs causal attention");
  if (slides && (window <= 0 || !c.has(3))) fail("sliding_window_cache needs a local_window_size and a past");
  if (window == 0) return Refusal{"a window of no positions is not lowered"};
  if (slides && c.integer("qk_output") != 0) return Refusal{"the scores of a sliding cache are not lowered"};
  const bool borrows = borrows_cache(c);
  if (slides && borrows) return Refusal{"another layer's sliding cache is not lowered"};
  if (c.integer("kv_cache_bit_width") != 0 && !c.has(3)) return Refusal{"a quantized cache needs a past to be lowered"};
  Operands x = grouped_operands(c, borrows);
  const Progress progress = progress_of(c, x.query, slides);
  if (c.flag("do_rotary")) rotate_by_position(c, x, progress);

  const Expr length = x.query.dim(2), held = progress.held;
  const SlidingCache cache{held, window};
  if (slides) b.require(held >= window, "a cache of {} positions cannot hold a window of {}", {held, window});
  if (borrows)
    b.require(progress.total <= held, "a cache of {} positions lacks some of the {}", {held, progress.total});
  // The position that each sequence's cache starts at, and how many of its rows are filled.
  const Lazy firsts = slides ? each(b, progress.pasts, [&](Expr past) { return cache.dropped_by(past); }) : Lazy();
  const Lazy pasts =
      slides ? b.map(firsts.shape(), [&](Indices at) { return progress.pasts(at) - firsts(at); }) : progress.pasts;
  // A cache that every sequence fills just grows, which a loop or a stream does in place.
  const bool grows =
      c.has(3) && !slides && !borrows && b.assume_of_lengths(progress.fills_cache, "every sequence fills the cache");
  const Expr shortest = b.only_element(fold_axes(b, Op::min, pasts, {true}), "the shortest past");
  const Expr shared = grows ? held : b.as_size(clamp(shortest, 0, held));
  const Expr rows = grows || slides ? held + length : progress.total;
  const auto with_past = [&](size_t input, Lazy fresh) {
    if (c.has(3)) c.shaped(input, "the past", with(fresh.shape(), 2, kAnySize));
    if (borrows) return c[input];
    return grows ? concatenate(b, {c[input], fresh}, 2)
                 : extended_cache(b, c.optional(input), fresh, pasts, shared, b.as_size(max(rows, held)));
  };
  const CacheFormat key_format(c, 0, x.key), value_format(c, 1, x.value);
  const Lazy keys = with_past(3, key_format.encoded(x.key)), values = with_past(4, value_format.encoded(x.value));
  x.key = key_format.decoded(keys);
  x.value = value_format.decoded(values);

  Lazy scores = scores_of(c, x, rows), bias = c.optional(10);
  if (const float cap = c.real("softcap"); cap > 0) {
    scores = each(b, scores, [&](Expr score) { return call("tanh", score / like(score, cap)) * like(score, cap); });
  }
  if (bias && slides) {
    const Lazy by_position = broadcast_to(b, bias, with(scores.shape(), 3, progress.total));
    bias = b.map(scores.shape(), [&](Indices at) {
      return by_position(with(at, 3, min(firsts({at[0]}) + at[3], progress.total - 1)));
    });
  }
  scores = plus(b, scores, bias);
  const Lazy weights = grouped_weights(c, scores, x.key.dim(1), [&](Indices at) {
    if (!is_causal) return at[3] <= progress.lasts({at[0]});
    const Expr age = pasts({at[0]}) + at[2] - at[3];
    return (age >= 0) & (window > 0 ? age < window : boolean(true));
  });
  const auto present = [&](Lazy all) {
    if (!borrows) return slides ? cache.after(b, all, firsts, progress.lasts) : all;
    return b.map(all.shape(), [&](Indices at) {
      return select(at[2] <= progress.lasts({at[0]}), all(at), constant(all.type(), 0));
    });
  };
  return Lazies{join_heads(b, mix_values(b, weights, x.value)), present(keys), present(values),
                c.integer("qk_output") == 2 ? weights : scores};
}

}  // namespace

Operators attention_operators() {
  return {{"ai.onnx.preview.FlexAttention", flex_attention},
          {"com.microsoft.Attention", unless(needs_a_gpu, self_attention)},
          {"com.microsoft.QAttention", unless(needs_a_gpu, quantized_attention), Operator::as_they_are},
          {"com.microsoft.MultiHeadAttention", multi_head_attention},
          {"com.microsoft.GroupQueryAttention", group_query_attention},
          {"com.microsoft.RotaryEmbedding", rotary_embedding}};
}

}  // namespace clew::native
