#include "native/passes/in_place.h"

#include <ranges>

#include "native/kernel/index.h"
#include "native/kernel/rewrite.h"
#include "native/passes/state.h"

namespace clew::native {
namespace {

using Stages = std::unordered_set<Stage*>;

/// The axis along which `next` is all of `current` and then more.
std::optional<size_t> appended_axis(Stage& current, const Stage& next) {
  if (next.pieces.size() < 2 || next.shape.size() != current.shape.size()) return {};
  const Piece& first = next.pieces[0];
  const size_t axis = std::ranges::mismatch(current.shape, next.shape).in1 - current.shape.begin();
  const bool starts_with_current = extents_of(first.axes) == current.shape &&
                                   first.offset == Exprs(first.axes.size(), 0) &&
                                   first.value == read(current, first.axes);
  if (axis == current.shape.size() || !starts_with_current) return {};
  const auto after_axis = std::views::drop(axis + 1);
  return std::ranges::equal(current.shape | after_axis, next.shape | after_axis) ? std::optional(axis) : std::nullopt;
}

/// Has only what is new computed, behind what the buffer of `current` holds. The axis is outermost in there.
void append(Program& program, const Stage& current, Stage& next) {
  next.pieces.erase(next.pieces.begin());
  Storage& storage = program.storage.at(&next) = program.storage.at(&current);
  storage.keeps_contents = true;
}

/// The stored stage whose memory this one repeats, under whatever reshapes; else null.
Stage* original_of(const Program& program, const Stage& copy) {
  const auto stored = program.storage.find(&copy);
  if (copy.pieces.size() != 1 || stored == program.storage.end() || stored->second.keeps_contents) return nullptr;
  Expr value = copy.pieces[0].value;
  while (value->op == Op::read && program.can_inline(value->stage())) value = definition_of(value);
  if (value->op != Op::read || !program.buffer_of(value->stage())) return nullptr;
  Stage& source = value->stage();
  const Expr position = program.storage.at(&source).position(value->operands());
  const bool is_same =
      product_of(source.shape) == product_of(copy.shape) && position == stored->second.position(copy.pieces[0].axes);
  return is_same ? &source : nullptr;
}

/// Where `next` is `current` after any number of scatters, and nothing reads what they overwrite, has them write to
/// the buffer of `current` and drops the copies.
class Overwriter {
 public:
  Overwriter(Program& program, Block& block) : program_(program), block_(block), reads_(block.size()) {
    for (size_t i = 0; i < block.size(); ++i) {
      if (Stage* stage = computed_at(i)) places_.emplace(stage, i);
      note(block[i], reads_[i]);
    }
  }

  void try_overwrite(const Advance& tensor) {
    const std::vector<Stage*> chain = chain_of(tensor);
    Stages stale{tensor.current}, early;
    for (Stage* copy : chain) {
      if (is_scattered_to(*copy) && !is_done_with(stale, places_.at(copy), chain, early)) return;
      stale.insert(copy);
    }
    for (Stage* stage : early)
      program_.storage[stage] = {&program_.add_buffer(stage->type), dense_strides(stage->shape)};
    Buffer* kept = program_.buffer_of(*tensor.current);
    for (Stage* copy : chain) {
      if (const auto stores = stores_.extract(std::exchange(program_.storage.at(copy).buffer, kept))) {
        for (Store* store : stores.mapped()) store->buffer = kept;
      }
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

  bool is_scattered_to(const Stage& stage) const { return stores_.contains(program_.buffer_of(stage)); }

  void note(Statement& statement, Stages& reads) {
    const auto add = [&](const Exprs& roots) {
      std::ranges::copy(stages_read_by(roots), std::inserter(reads, reads.end()));
    };
    add(exprs_of(statement));
    match(
        statement, [&](Compute& s) { add(s.stage->values()); },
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
  std::vector<Stage*> chain_of(const Advance& tensor) const {
    std::vector<Stage*> chain;
    for (Stage* stage = tensor.next; stage != tensor.current; stage = original_of(program_, *stage)) {
      if (!places_.contains(stage) || (!chain.empty() && !is_scattered_to(*stage))) return {};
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
      if (stage && program_.can_inline(*stage) && std::ranges::any_of(reads_[i], depends)) pending.insert(stage);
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

  Program& program_;
  Block& block_;
  /// For each statement, with those inside it.
  std::vector<Stages> reads_;
  std::unordered_map<const Stage*, size_t> places_;
  std::unordered_map<const Buffer*, std::vector<Store*>> stores_;
  Stages dropped_;
};

void scatter(Program& program, Block& block, std::vector<Advance> tensors) {
  std::erase_if(tensors,
                [&](const Advance& x) { return x.next->shape != x.current->shape || !original_of(program, *x.next); });
  if (tensors.empty()) return;
  Overwriter overwriter(program, block);
  for (const Advance& tensor : tensors) overwriter.try_overwrite(tensor);
  overwriter.drop_copies();
}

void update_loops(Program& program, Block& block) {
  std::vector<Advance> tensors;
  for (Statement& statement : block) {
    for_each_block(statement, [&](Block& inner) { update_loops(program, inner); });
    if (const auto* s = std::get_if<Advance>(&statement)) tensors.push_back(*s);
  }
  for (const auto [current, next] : tensors) {
    const auto axis = appended_axis(*current, *next);
    if (axis && program.storage.at(current).strides == strides_with_outermost(next->shape, *axis))
      append(program, *current, *next);
  }
  scatter(program, block, tensors);
  std::erase_if(block, [&](const Statement& statement) {
    const auto* s = std::get_if<Advance>(&statement);
    return s && program.buffer_of(*s->current) == program.buffer_of(*s->next);
  });
}

void update_stream(Program& program) {
  // Copying this much costs less than saving what a scatter overwrites.
  constexpr int64_t kMaxCopiedBytes = 1024;
  std::vector<Advance> large;
  for (auto& [current, next, carry] : program.states) {
    if (!current) continue;
    if (const auto axis = appended_axis(*current, *next)) {
      carry = {Carry::appended, *axis};
      program.storage.at(current).strides = strides_with_outermost(next->shape, *axis);
      append(program, *current, *next);
    } else if (product_of(current->shape)->bounds.high > kMaxCopiedBytes * 8 / bits_of(current->type)) {
      large.push_back({current, next});
    }
  }
  scatter(program, program.body, large);
  for (size_t i = 0; i < program.states.size(); ++i) {
    const StreamState& state = program.states[i];
    if (state.current && program.buffer_of(*state.current) == program.buffer_of(*state.next)) make_resident(program, i);
  }
}

}  // namespace

void update_in_place(Program& program) {
  update_loops(program, program.body);
  update_stream(program);
}

}  // namespace clew::native
