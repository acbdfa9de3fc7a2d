#include "transforms/derivatives/adjoints.h"

#include <algorithm>
#include <map>

namespace clew::transforms {
namespace {

/// Lays the pieces end to end, with zeros in the gaps. Those that overlap make further layers.
Term assemble(Term x, const std::vector<Adjoint::Piece>& pieces) {
  std::map<std::array<int64_t, 3>, Term> waiting;
  for (const auto& [axis, start, length, g] : pieces) {
    Term& total = waiting[{axis, start, length}];
    total = total + g;
  }
  Term total;
  while (!waiting.empty()) {
    const int64_t axis = waiting.begin()->first[0];
    Terms layer, gap = shape(x);
    int64_t end = 0;
    const auto fill_to = [&](int64_t place) {
      gap[axis] = size(place - end);
      if (place > end) layer.push_back(filled(x.dtype(), gap, 0));
    };
    for (auto next = waiting.begin(); next != waiting.end() && next->first[0] == axis;) {
      fill_to(next->first[1]);
      layer.push_back(next->second);
      end = next->first[1] + next->first[2];
      waiting.erase(next);
      next = waiting.lower_bound({axis, end, 0});
    }
    fill_to(x.type().dims()[axis].size);
    total = total + concat(layer, axis);
  }
  return total;
}

Term multiply_out(const Adjoint::Product& factors) {
  const auto& [left, right, like_left, like_right] = factors;
  if (left.rank() == 1) return unsqueeze(left, {1}) * right;
  if (left.rank() == 2) return op("MatMul", {transposed(left), right});
  // ONNX Runtime's Einsum crashes on an empty tensor.
  if (fixed_count(left).value_or(0) == 0) {
    const Term rows = product(part(shape(left), 0, left.rank() - 1));
    return op("MatMul", {transposed(reshape(left, {rows, size(left, -1)})), reshape(right, {rows, size(right, -1)})});
  }
  std::string summed;
  for (const int64_t i : range(0, left.rank() - 1)) summed += static_cast<char>('a' + i);
  return op("Einsum", {left, right}, {{"equation", summed + "y," + summed + "z->yz"}});
}

}  // namespace

Term scatter_add(Term total, Term places, Term g, int64_t axis) {
  const DType type = bits_of(g.dtype()) < 32 ? DType::float32 : g.dtype();
  return cast(op("ScatterElements", {cast(total, type), places, cast(g, type)}, {{"axis", axis}, {"reduction", "add"}}),
              g.dtype());
}

Term add_rows(Term total, const Adjoint::Rows& rows) {
  const auto& [axis, indices, g] = rows;
  const Term places = flatten(indices);
  const Term all = move_axes(reshape(g, joined({size(places, 0)}, part(shape(g), indices.rank()))), 0, axis);
  return scatter_add(total, broadcast_like(with_trailing(places, all.rank() - axis), all), all, axis);
}

void Adjoint::add(Term g) {
  const auto add_items = [](const Terms& both) { return both[0] + both[1]; };
  whole = whole && g && g.is_sequence() ? for_each_item({whole, g}, add_items) : whole + g;
}

Term Adjoint::total(Term x) const {
  Term sum = whole + assemble(x, pieces);
  for (const Product& product : products) sum = sum + reshape_like(multiply_out(product), x);
  if (!sum && !is_empty()) sum = zeros_like(x);
  for (const Adjoint::Rows& each : rows) sum = add_rows(sum, each);
  for (const Update& update : updates) sum = update(sum);
  return typed_as(sum, x.type());
}

Adjoint& Adjoints::of(Term x, bool is_masked) {
  const auto [entry, is_new] = adjoints_.try_emplace(x.value());
  if (is_new) order_.push_back(x);
  entry->second.is_masked &= is_masked;
  return entry->second;
}

Adjoint Adjoints::take(Term x) {
  auto entry = adjoints_.extract(x.value());
  return entry ? std::move(entry.mapped()) : Adjoint();
}

Terms Adjoints::values() const {
  Terms remaining;
  std::ranges::copy_if(order_, std::back_inserter(remaining), [&](Term x) { return adjoints_.contains(x.value()); });
  return remaining;
}

}  // namespace clew::transforms
