#include "native/passes/state.h"

#include "native/kernel/arithmetic.h"
#include "native/machine/costs.h"

namespace clew::native {
namespace {

/// Has each store to a resident buffer first save the position and the old value, for a failed call to put back.
class Journal {
 public:
  Journal(Program& program, size_t state, Block& commit)
      : buffer_(*program.buffer_of(*program.states[state].current)),
        values_(program.add_buffer(buffer_.type, place::State{state, Resident::values})),
        positions_(program.add_buffer(DType::int64, place::State{state, Resident::positions})),
        marks_(program.add_buffer(DType::int64, place::State{state, Resident::marks})) {
    add_to(program.body);
    program.body.emplace(program.body.begin(), Assign{count_, 0, true});
    commit.emplace_back(Stores{{{&marks_, Resident::kSaved, 0}}});
  }

 private:
  void add_to(Block& block) {
    for (Statement& statement : std::exchange(block, {})) {
      for_each_block(statement, [&](Block& inner) { add_to(inner); });
      if (const auto* s = std::get_if<Stores>(&statement)) {
        for (const Store& store : s->stores) {
          if (store.buffer == &buffer_) save(store.position, block);
        }
      }
      block.push_back(std::move(statement));
    }
  }

  void save(Expr position, Block& block) {
    const int lanes = position->lanes;
    const Expr end = count_ + lanes, entry = lanes > 1 ? count_ + lane(lanes) : count_;
    block.emplace_back(Branch{
        end > load(marks_, Resident::kRoomToSave), {Reserve{&values_, {end}}, Reserve{&positions_, {end}}}, {}, true});
    block.emplace_back(Stores{{{&values_, entry, load(buffer_, position)},
                               {&positions_, entry, position},
                               {&marks_, Resident::kSaved, end}}});
    block.emplace_back(Assign{count_, end, true});
  }

  Buffer &buffer_, &values_, &positions_, &marks_;
  Expr count_ = new_size();
};

}  // namespace

void settle_in_own_memory(Program& program, size_t state, Carry carry) {
  StreamState& own = program.states[state];
  own.carry = carry;
  Buffer& buffer = *program.buffer_of(*own.current);
  buffer.place = place::State{state, Resident::elements};
  Stage& output = program.add_stage({.type = own.next->type, .shape = own.next->shape});
  program.storage[&output] = {&buffer, dense_strides(output.shape)};
  std::ranges::replace(program.outputs, own.next, &output);
}

void keep_journal(Program& program, size_t state, Block& commit) {
  settle_in_own_memory(program, state, {Carry::updated});
  Journal(program, state, commit);
}

void write_whole(Program& program, size_t state, Block& commit) {
  const auto [current, next, carry] = program.states[state];
  Buffer& written = *program.buffer_of(*next);
  if (!is_small_state(*current) || next->shape != current->shape || product_of(next->shape).is(0)) {
    written.place = place::State{state, Resident::spare};
    return settle_in_own_memory(program, state, {Carry::alternated});
  }
  written.place = place::Temporary{};
  const Exprs axes = new_axes(next->shape);
  Stage& copy = program.add_stage({.type = next->type,
                                   .shape = next->shape,
                                   .pieces = {{Exprs(axes.size(), 0), axes, read(*next, axes)}},
                                   .origins = next->origins});
  program.storage[&copy] = {program.buffer_of(*current), dense_strides(copy.shape), 0, false, true};
  commit.emplace_back(Compute{&copy});
  settle_in_own_memory(program, state, {Carry::replaced});
}

bool is_small_state(const Stage& current) {
  return product_of(current.shape)->bounds.high <= cost::kMostBytesCopied * 8 / bits_of(current.type);
}

}  // namespace clew::native
