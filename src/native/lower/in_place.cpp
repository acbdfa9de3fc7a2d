#include "native/lower/in_place.h"

#include <algorithm>

#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

using Stages = std::unordered_set<Stage*>;

/// Whether fusion may compute the stage later than its place, inside its readers.
bool may_be_inlined(const Stage& stage) { return !stage.buffer && stage.pieces.size() == 1; }

/// The stored stage whose memory this one repeats, under whatever reshapes; else null.
Stage* original_of(const Stage& copy) {
  if (copy.pieces.size() != 1 || copy.appends) return nullptr;
  Expr value = copy.pieces[0].value;
  while (value->op == Op::read && may_be_inlined(value->stage())) {
    const Piece& view = value->stage().pieces[0];
    value = substitution(view.axes, value->operands())(view.value);
  }
  if (value->op != Op::read || !value->stage().buffer) return nullptr;
  Stage& source = value->stage();
  const bool is_same = product_of(source.shape) == product_of(copy.shape) &&
                       dot(value->operands(), source.strides) == dot(copy.pieces[0].axes, copy.strides);
  return is_same ? &source : nullptr;
}

class Overwriter {
 public:
  Overwriter(Builder& b, Block& block) : b_(b), block_(block), reads_(block.size()) {
    for (size_t i = 0; i < block.size(); ++i) {
      if (Stage* stage = computed_at(i)) places_.emplace(stage, i);
      note(block[i], reads_[i]);
    }
  }

  void try_overwrite(const Succession& tensor) {
    const std::vector<Stage*> chain = chain_of(tensor);
    Stages stale{&tensor.current.stage()}, early;
    for (Stage* copy : chain) {
      if (stores_.contains(copy->buffer) && !is_done_with(stale, places_.at(copy), chain, early)) return;
      stale.insert(copy);
    }
    for (Stage* stage : early) b_.deliver(*stage, b_.program().add_buffer(stage->type));
    for (Stage* copy : chain) {
      if (const auto stores = stores_.extract(copy->buffer)) {
        for (Store* store : stores.mapped()) store->buffer = tensor.current.stage().buffer;
      }
      copy->buffer = tensor.current.stage().buffer;
      copy->pieces.clear();
      dropped_.insert(copy);
    }
  }

  void drop_copies() {
    std::erase_if(block_, [&](const Statement& statement) {
      const auto* compute = std::get_if<Compute>(&statement);
      return compute && dropped_.contains(compute->stage);
    });
  }

 private:
  Stage* computed_at(size_t place) const {
    const auto* compute = std::get_if<Compute>(&block_[place]);
    return compute ? compute->stage : nullptr;
  }

  void note(Statement& statement, Stages& reads) {
    const auto add = [&](Expr e) {
      for (const Expr read : collect(e, Op::read)) reads.insert(&read->stage());
    };
    for_each_expr(statement, add);
    match(
        statement,
        [&](Compute& s) {
          for (const Piece& piece : s.stage->pieces) add(piece.value);
        },
        [&](External& s) { reads.insert(s.operands.begin(), s.operands.end()); },
        [&](Stores& s) {
          for (Store& store : s.stores) stores_[store.buffer].push_back(&store);
        },
        [](auto& /*other*/) {});
    for_each_block(statement, [&](Block& inner) {
      for (Statement& nested : inner) note(nested, reads);
    });
  }

  /// The copies that lead from `current` to `next`, in order; none if there is no such way. All but the last are
  /// copies that a scatter made to write to.
  std::vector<Stage*> chain_of(const Succession& tensor) const {
    std::vector<Stage*> chain;
    for (Stage* stage = &tensor.next.stage(); stage != &tensor.current.stage(); stage = original_of(*stage)) {
      if (!places_.contains(stage) || (!chain.empty() && !stores_.contains(stage->buffer))) return {};
      chain.push_back(stage);
    }
    std::ranges::reverse(chain);
    return chain;
  }

  /// Whether nothing after `place` reads a stale stage. Adds to `early` what must be stored beforehand for that.
  bool is_done_with(const Stages& stale, size_t place, const std::vector<Stage*>& chain, Stages& early) const {
    Stages pending;
    const auto depends = [&](Stage* read) { return stale.contains(read) || pending.contains(read); };
    for (size_t i = 0; i < place; ++i) {
      Stage* stage = computed_at(i);
      if (stage && may_be_inlined(*stage) && std::ranges::any_of(reads_[i], depends)) pending.insert(stage);
    }
    for (size_t i = place + 1; i < block_.size(); ++i) {
      if (std::ranges::count(chain, computed_at(i)) > 0) continue;
      for (Stage* read : reads_[i]) {
        if (stale.contains(read)) return false;
        if (pending.contains(read)) early.insert(read);
      }
    }
    return true;
  }

  Builder& b_;
  Block& block_;
  /// For each statement, with those inside it.
  std::vector<Stages> reads_;
  std::unordered_map<const Stage*, size_t> places_;
  std::unordered_map<const Buffer*, std::vector<Store*>> stores_;
  Stages dropped_;
};

}  // namespace

std::optional<size_t> appended_axis(const Builder& b, Lazy current, Lazy next) {
  const Stage& stage = next.stage();
  if (stage.buffer || stage.scope != b.scope() || stage.pieces.size() < 2 || next.rank() != current.rank()) return {};
  const Piece& first = stage.pieces[0];
  const size_t axis = std::ranges::mismatch(current.shape(), next.shape()).in1 - current.shape().begin();
  if (axis == current.rank() || with(next.shape(), axis, current.dim(axis)) != current.shape() ||
      extents_of(first.axes) != current.shape() || first.offset != Exprs(next.rank(), 0) ||
      first.value != current(first.axes)) {
    return {};
  }
  return axis;
}

Lazy append_in_place(Builder& b, Lazy current, Lazy next, size_t axis) {
  Stage& stage = next.stage();
  stage.pieces.erase(stage.pieces.begin());
  stage.appends = true;
  return b.deliver(next, *current.stage().buffer, axis);
}

void scatter_in_place(Builder& b, Block& block, std::span<const Succession> successions) {
  const auto is_copy = [](const Succession& tensor) { return original_of(tensor.next.stage()) != nullptr; };
  if (std::ranges::none_of(successions, is_copy)) return;
  Overwriter overwriter(b, block);
  for (const Succession& tensor : successions) {
    if (tensor.next.shape() == tensor.current.shape()) overwriter.try_overwrite(tensor);
  }
  overwriter.drop_copies();
}

}  // namespace clew::native
