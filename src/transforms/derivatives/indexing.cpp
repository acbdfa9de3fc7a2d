// Derivatives of operators that read or write at places which a tensor gives.
#include <algorithm>

#include "transforms/derivatives/rules.h"

namespace clew::transforms {
namespace {

/// Up to this many constant places are undone one by one, which needs no scatter.
constexpr int64_t kMostPieces = 16;

void gather_rows(const Pull& p) {
  const int64_t axis = p.axis(), count = p[0].type().dims()[axis].size;
  const Array& indices = p[1].value()->constant;
  const Integers places = indices && indices.size() <= kMostPieces ? p.constants(1, "the indices") : Integers();
  if (places.empty() || !std::ranges::all_of(places, [&](int64_t i) { return i >= -count && i < count; }))
    return p.to(0).rows.push_back({axis, p[1], move_axes(p.g[0], axis, 0, p[1].rank())});
  Terms sizes = shape(p[0]);
  sizes[axis] = size(std::ssize(places));
  const Term g = reshape(p.g[0], sizes);
  for (size_t i = 0; i < places.size(); ++i)
    p.to(0).pieces.push_back({axis, (places[i] + count) % count, 1, slice(g, axis, i, i + 1)});
}

/// With the axes that the tuples span as one, this is a Gather.
void gather_tuples(const Pull& p) {
  const int64_t batch = p.integer("batch_dims"), last = p[1].rank() - 1;
  const Terms sizes = shape(p[0]), outer = part(shape(p[1]), 0, last);
  const int64_t spanned = p[0].rank() - (p.g[0].rank() - last);
  Term places = filled(DType::int64, outer, 0);
  for (const int64_t axis : range(0, spanned)) {
    const Term own = axis < batch ? iota(sizes[axis], last - 1 - axis) : item(p[1], axis - batch, last);
    places = places * scalar(sizes[axis]) + (axis < batch ? own : where(own < 0, own + scalar(sizes[axis]), own));
  }
  const Terms as_rows = joined({product(part(sizes, 0, spanned))}, part(sizes, spanned));
  p.to(0).updates.emplace_back(
      [=, g = p.g[0]](Term total) { return reshape(add_rows(reshape(total, as_rows), {0, places, g}), sizes); });
}

bool is_by_tuples(const Step& s) { return s.node.op.ends_with("ND"); }

Term scatter(const Step& s, Term data, Term indices, Term updates, const char* reduction) {
  if (is_by_tuples(s)) return op("ScatterND", {data, indices, updates}, {{"reduction", reduction}});
  return op("ScatterElements", {data, indices, updates}, {{"axis", s.axis()}, {"reduction", reduction}});
}

/// What a scatter's indices name.
Term named_by(const Step& s, Term data) {
  return is_by_tuples(s) ? op("GatherND", {data, s[1]}) : op("GatherElements", {data, s[1]}, {{"axis", s.axis()}});
}

void gather_elements(const Pull& p) {
  p.to(0).updates.emplace_back(
      [places = p[1], g = p.g[0], axis = p.axis()](Term total) { return scatter_add(total, places, g, axis); });
}

void transpose_scatter(const Pull& p) {
  p.give(2, [&] { return named_by(p, p.g[0]); });
  p.give(0, [&] { return p.text("reduction") == "add" ? p.g[0] : scatter(p, p.g[0], p[1], zeros_like(p[2]), "none"); });
}

Terms scatter_product(const Step& s) {
  const Term places = flatten(named_by(s, reshape_like(iota(product(shape(s[0]))), s[0]))), factors = flatten(s[2]);
  const Terms last = repeat(size(places, 0), {flatten(s[0])}, [&](Term i, const Terms& state) -> Terms {
    const Term place = unsqueeze(gather(places, i), {0});
    return {op("ScatterElements", {state[0], place, gather(state[0], place) * gather(factors, i)})};
  });
  return {reshape_like(last[0], s[0])};
}

/// The mean of those that tie.
Terms scatter_extreme(const Step& s) {
  const Term y = stopped(again(s.node, s.inputs())[0]), kept = equal(s[0], y), taken = equal(s[2], named_by(s, y));
  return {scatter(s, where(kept, s[0], 0), s[1], where(taken, s[2], 0), "add") /
          scatter(s, cast(kept, y.dtype()), s[1], cast(taken, y.dtype()), "add")};
}

Derivative scatter_by_reduction() {
  const std::array kinds{linear(0b101, transpose_scatter), same_as(scatter_product), same_as(scatter_extreme)};
  const auto kind = [](const Step& s) {
    const std::string reduction = s.text("reduction");
    return reduction == "mul" ? 1 : reduction == "max" || reduction == "min" ? 2 : 0;
  };
  return {[=](const Step& s, const Terms& tangents) { return kinds[kind(s)].forward(s, tangents); },
          [=](const Pull& p) { kinds[kind(p)].backward(p); }};
}

Terms update_cache(const Step& s) {
  const int64_t axis = s.axis(), rank = s[0].rank();
  Term places = iota(size(s[1], axis), rank - 1 - axis) + (s[2] ? with_trailing(s[2], rank) : Term());
  if (s.text("mode") == "circular") places = places % size(s[0], axis);
  return {op("ScatterElements", {s[0], broadcast_like(places, s[1]), s[1]}, {{"axis", axis}})};
}

/// For an operator that works on the flattened input if it has no axis.
Terms pick(const Step& s, Term indices) {
  return {s.node.attribute("axis") ? gather(s[0], indices, s.axis()) : gather(flatten(s[0]), indices)};
}

Terms one_hot(const Step& s) {
  const Term mask = again(s.node, {s[0], s[1], integers({0, 1})})[0];
  return {where(mask > 0, item(s[2], 1), item(s[2], 0))};
}

}  // namespace

Rows<Derivative> indexing_derivatives() {
  return {
      {"Gather", linear(kFirstInput, gather_rows)},
      {"GatherElements", linear(kFirstInput, gather_elements)},
      {"GatherND", linear(kFirstInput, gather_tuples)},
      {"ScatterElements ScatterND", scatter_by_reduction()},
      {"TensorScatter", linear(0b11, transpose_of(update_cache))},
      {"Compress",
       linear(kFirstInput, transpose_of([](const Step& s) { return pick(s, item(op("NonZero", {s[1]}), 0)); }))},
      {"Unique", same_as([](const Step& s) { return pick(s, s.result(1)); })},
      {"TopK",
       same_as([](const Step& s) { return Terms{op("GatherElements", {s[0], s.result(1)}, {{"axis", s.axis()}})}; })},
      {"OneHot", linear(0b100, transpose_of(one_hot))},
  };
}

}  // namespace clew::transforms
