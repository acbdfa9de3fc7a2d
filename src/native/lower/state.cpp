#include "native/lower/state.h"

#include <algorithm>

#include "native/kernel/narrow.h"
#include "native/lower/in_place.h"

namespace clew::native {
namespace {

/// Copying this much costs less than saving what a scatter overwrites.
constexpr int64_t kMaxCopiedBytes = 1024;

/// Containers, packed types and what only the host can read are not in a buffer that the code could keep.
bool can_reside(Lazy current, Lazy next) {
  return kind_of(current.stage()) == Buffer::Kind::input && next.type() == current.type() && !next.stage().is_opaque;
}

bool is_small(Lazy x) { return x.size()->bounds.high <= kMaxCopiedBytes * 8 / bits_of(x.type()); }

void make_resident(Lazy current, size_t state) {
  current.stage().buffer->kind = Buffer::Kind::output;
  current.stage().buffer->index = Resident::output_index(state, Resident::elements);
}

/// Has each store to a resident buffer first save the position and the old value, for a failed call to put back.
class Journal {
 public:
  Journal(Program& program, Buffer& buffer, size_t state)
      : buffer_(buffer),
        values_(program.add_buffer(buffer.type, Buffer::Kind::output, Resident::output_index(state, Resident::values))),
        positions_(program.add_buffer(DType::int64, Buffer::Kind::output,
                                      Resident::output_index(state, Resident::positions))) {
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

std::vector<Carry> append_to_state(Builder& b, const Lazies& current, const Lazies& next) {
  std::vector<Carry> carries(current.size());
  for (size_t i = 0; i < current.size(); ++i) {
    const auto axis = can_reside(current[i], next[i]) ? appended_axis(b, current[i], next[i]) : std::nullopt;
    if (!axis) continue;
    carries[i] = {Carry::appended, *axis};
    make_resident(current[i], i);
    // Strides count only from scheduling on, so it is not too late to move the axis.
    current[i].stage().strides = append_in_place(b, current[i], next[i], *axis).stage().strides;
  }
  return carries;
}

void scatter_to_state(Builder& b, const Lazies& current, const Lazies& next, std::vector<Carry>& carries) {
  std::vector<Succession> candidates;
  for (size_t i = 0; i < current.size(); ++i) {
    if (can_reside(current[i], next[i]) && !is_small(current[i])) candidates.push_back({current[i], next[i]});
  }
  scatter_in_place(b, b.program().body, candidates);
  for (size_t i = 0; i < current.size(); ++i) {
    if (!can_reside(current[i], next[i]) || next[i].stage().buffer != current[i].stage().buffer) continue;
    carries[i] = {Carry::updated};
    make_resident(current[i], i);
    Journal(b.program(), *current[i].stage().buffer, i);
  }
}

}  // namespace clew::native
