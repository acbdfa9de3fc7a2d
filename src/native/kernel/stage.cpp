#include "native/kernel/stage.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>

#include "native/kernel/index.h"
#include "native/kernel/rewrite.h"

namespace clew::native {

Exprs Stage::values() const {
  Exprs all(pieces.size());
  std::ranges::transform(pieces, all.begin(), &Piece::value);
  return all;
}

bool Stage::is_same_in_every_call() const {
  Exprs exprs = shape;
  for (const Piece& piece : pieces) {
    exprs.insert(exprs.end(), piece.offset.begin(), piece.offset.end());
    exprs.push_back(piece.value);
  }
  bool is_same = true;
  visit(exprs, [&](Expr e) {
    // An index that is itself read from a tensor counts as varying, as a check has to run before it is used.
    const bool varies =
        e->op == Op::read ? !e->stage().is_constant || std::ranges::any_of(e->args, [](Expr i) { return i->has_reads; })
        : e->op == Op::axis ? !e->extent.integer()
                            : e->op == Op::symbol || e->op == Op::load;
    is_same = is_same && !varies;
    return is_same;
  });
  return is_same;
}

Expr read(Stage& stage, Indices indices) {
  const Exprs& elements = stage.elements;
  if (!elements.empty() && std::ranges::count(elements, elements[0]) == std::ssize(elements)) return elements[0];
  if (stage.literal || !elements.empty()) {
    // A position out of range is guarded by a check that fails first.
    const int64_t position = dot(indices, dense_strides(stage.shape)).integer().value_or(-1);
    if (position >= 0 && position < (stage.literal ? stage.literal.size() : std::ssize(elements))) {
      if (!stage.literal) return elements[position];
      const auto* data = static_cast<const std::byte*>(stage.literal.data());
      return from_bits(stage.type, data + position * (bits_of(stage.type) / 8));
    }
  }
  return ExprPool::intern(
      {.op = Op::read, .type = stage.type, .target = &stage, .args = {indices.begin(), indices.end()}});
}

Expr read_word(Stage& stage, Indices indices) {
  return ExprPool::intern(
      {.op = Op::read, .type = DType::int32, .target = &stage, .args = {indices.begin(), indices.end()}});
}

Expr definition_of(Expr read) {
  const Piece& piece = read->stage().pieces[0];
  return substitution(piece.axes, read->operands())(piece.value);
}

std::vector<Stage*> stages_read_by(Indices roots) {
  std::vector<Stage*> stages;
  boost::unordered_flat_set<const Stage*> seen;
  visit(roots, [&](Expr e) {
    if (e->op == Op::read && seen.insert(&e->stage()).second) stages.push_back(&e->stage());
    return e->has_reads;
  });
  return stages;
}

}  // namespace clew::native
