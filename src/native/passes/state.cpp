#include "native/passes/state.h"

#include "native/kernel/arithmetic.h"

namespace clew::native {
namespace {

/// Has each store to a resident buffer first save the position and the old value, for a failed call to put back.
class Journal {
 public:
  Journal(Program& program, Buffer& buffer, size_t state)
      : buffer_(buffer),
        values_(program.add_buffer(buffer.type, place::State{state, Resident::values})),
        positions_(program.add_buffer(DType::int64, place::State{state, Resident::positions})) {
    program.body.emplace(program.body.begin(), Assign{count_, 0, true});
    add_to(program.body);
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
    block.emplace_back(Reserve{&values_, {end}});
    block.emplace_back(Reserve{&positions_, {end}});
    block.emplace_back(Stores{{{&values_, entry, load(buffer_, position)}, {&positions_, entry, position}}});
    block.emplace_back(Assign{count_, end, true});
  }

  Buffer &buffer_, &values_, &positions_;
  Expr count_ = new_size();
};

}  // namespace

void make_resident(Program& program, size_t state) {
  Buffer& buffer = *program.buffer_of(*program.states[state].current);
  buffer.place = place::State{state, Resident::elements};
  Carry& carry = program.states[state].carry;
  if (carry.kind == Carry::appended) return;
  carry = {Carry::updated};
  Journal(program, buffer, state);
}

}  // namespace clew::native
