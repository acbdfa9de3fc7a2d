#include "native/passes/in_place.h"

#include <ranges>

#include "native/kernel/index.h"
#include "native/passes/overwriting.h"
#include "native/passes/sliding.h"
#include "native/passes/state.h"

namespace clew::native {
namespace {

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

void update_loop(Program& program, Block& block, size_t& loop) {
  std::vector<Advance> tensors, scattered;
  for (const Statement& statement : std::get<While>(block[loop]).body) {
    if (const auto* s = std::get_if<Advance>(&statement)) tensors.push_back(*s);
  }
  for (const auto [current, next] : tensors) {
    const auto axis = appended_axis(*current, *next);
    if (axis && program.storage.at(current).strides == strides_with_outermost(next->shape, *axis)) {
      append(program, *current, *next);
    } else if (!try_slide_in_loop(program, block, loop, {current, next})) {
      scattered.push_back({current, next});
    }
  }
  Block& body = std::get<While>(block[loop]).body;
  overwrite_in_place(program, body, scattered);
  std::erase_if(body, [&](const Statement& statement) {
    const auto* s = std::get_if<Advance>(&statement);
    return s && program.buffer_of(*s->current) == program.buffer_of(*s->next);
  });
}

/// Inner loops first, as their state must stay in one buffer before that can be an outer one's.
void update_loops(Program& program, Block& block) {
  for (size_t i = 0; i < block.size(); ++i) {
    for_each_block(block[i], [&](Block& inner) { update_loops(program, inner); });
    if (std::holds_alternative<While>(block[i])) update_loop(program, block, i);
  }
}

void extend_states(Program& program, Block& commit) {
  for (size_t i = 0; i < program.states.size(); ++i) {
    const auto [current, next, carry] = program.states[i];
    if (!current) continue;
    if (const auto axis = appended_axis(*current, *next)) {
      program.storage.at(current).strides = strides_with_outermost(next->shape, *axis);
      append(program, *current, *next);
      settle_in_own_memory(program, i, {Carry::appended, *axis});
    } else {
      try_make_ring(program, i, commit);
    }
  }
}

void overwrite_states(Program& program, bool keeps_journals, Block& commit) {
  const auto is_left = [](const StreamState& state) { return state.current && !state.carry.is_resident(); };
  std::vector<Advance> tensors;
  for (const StreamState& state : program.states | std::views::filter(is_left)) {
    if ((keeps_journals && !is_small_state(*state.current)) || original_of(program, *state.next) == state.current)
      tensors.push_back({state.current, state.next});
  }
  overwrite_in_place(program, program.body, tensors);
  for (size_t i = 0; i < program.states.size(); ++i) {
    const StreamState& state = program.states[i];
    if (!is_left(state)) continue;
    const bool is_in_place = program.buffer_of(*state.current) == program.buffer_of(*state.next);
    is_in_place ? keep_journal(program, i, commit) : write_whole(program, i, commit);
  }
}

}  // namespace

void update_in_place(Program& program, bool keeps_journals) {
  // An assignment keeps the work before it apart from that after it.
  Block commit{Assign{new_size(), 0, true}};
  extend_states(program, commit);
  update_loops(program, program.body);
  overwrite_states(program, keeps_journals, commit);
  if (commit.size() > 1) std::ranges::move(commit, std::back_inserter(program.body));
}

}  // namespace clew::native
