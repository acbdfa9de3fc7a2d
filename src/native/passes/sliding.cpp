#include "native/passes/sliding.h"

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"
#include "native/passes/overwriting.h"
#include "native/passes/state.h"

namespace clew::native {
namespace {

/// A stage as some rows of another, which has all its other sizes.
struct Rows {
  Stage* source;
  Expr first;
};

/// Looks through views.
Expr stored_behind(const Program& program, Expr value) {
  while (value->op == Op::read && program.can_inline(value->stage())) value = definition_of(value);
  return value;
}

std::optional<Rows> rows_in(const Program& program, const Piece& piece, size_t axis) {
  const Expr value = stored_behind(program, piece.value);
  if (value->op != Op::read || value->args.size() != piece.axes.size()) return {};
  Stage& source = value->stage();
  const Exprs extents = extents_of(piece.axes);
  for (size_t i = 0; i < extents.size(); ++i) {
    if (i != axis && (value->args[i] != piece.axes[i] || extents[i] != source.shape[i])) return {};
  }
  const Expr first = value->args[axis] - piece.axes[axis];
  return first->axes.empty() && !first->has_reads ? std::optional(Rows{&source, first}) : std::nullopt;
}

/// `joined` is the state, less the `dropped` rows at its start, and then the new rows. The next state is its rows from
/// `skipped` on. If the new rows come first, all of these count from the other end, and rows lie backward in memory.
struct Slide {
  Stage *current, *joined, *next;
  size_t axis;
  Expr dropped, skipped;
  bool is_backward;

  Expr length() const { return current->shape[axis]; }
  /// The old rows and the new.
  Expr total() const { return dropped + joined->shape[axis]; }
  Expr shift() const { return dropped + skipped; }
  Exprs strides() const { return strides_with_outermost(current->shape, axis); }
  Expr row() const { return strides()[axis]; }

  /// Of a stage of such rows, the oldest of which is row `start` of a buffer.
  Storage storage(const Stage& stage, Buffer& buffer, Expr start) const {
    Exprs steps = strides();
    if (is_backward) steps[axis] = 0 - row(), start = start + stage.shape[axis] - 1;
    return {&buffer, steps, start * row(), true, true};
  }
};

std::optional<Slide> slide_along(const Program& program, const Advance& tensor, size_t axis, bool is_backward) {
  Rows next{tensor.next, 0};
  if (tensor.next->pieces.size() == 1) {
    next = rows_in(program, tensor.next->pieces[0], axis).value_or(next);
    if (program.buffer_of(*next.source) || next.source->scope != tensor.next->scope) return {};
  }
  const Stage& joined = *next.source;
  if (joined.pieces.size() < 2) return {};
  const Piece& piece = is_backward ? joined.pieces.back() : joined.pieces.front();
  const std::optional<Rows> old = rows_in(program, piece, axis);
  if (!old || old->source != tensor.current) return {};
  // How many of a whole's rows are older than some of them.
  const auto older = [&](const Stage& whole, Expr first, Expr count) {
    return is_backward ? whole.shape[axis] - first - count : first;
  };
  const Expr kept = extents_of(piece.axes)[axis];
  const Slide slide{tensor.current,
                    next.source,
                    tensor.next,
                    axis,
                    older(*tensor.current, old->first, kept),
                    older(joined, next.first, tensor.next->shape[axis]),
                    is_backward};
  const bool ends_alike = slide.dropped + kept == slide.length() && older(joined, piece.offset[axis], kept).is(0);
  const bool has_same_rows = strides_with_outermost(joined.shape, axis) == slide.strides();
  return ends_alike && has_same_rows ? std::optional(slide) : std::nullopt;
}

std::optional<Slide> find_slide(const Program& program, const Advance& tensor) {
  const Stage& current = *tensor.current;
  if (product_of(current.shape)->bounds.high <= cost::kMostBytesShifted * 8 / bits_of(current.type) ||
      tensor.next->shape.size() != current.shape.size() || tensor.next->pieces.empty())
    return {};
  for (size_t axis = 0; axis < current.shape.size(); ++axis) {
    for (const bool is_backward : {false, true}) {
      if (const auto slide = slide_along(program, tensor, axis, is_backward)) return slide;
    }
  }
  return {};
}

/// In a loop, all sizes must be fixed, and the host must not be given the state, which it expects row-major.
std::optional<Slide> find_slide_in_loop(Program& program, const Advance& tensor) {
  std::optional<Slide> slide = find_slide(program, tensor);
  if (!slide || !(slide->total() * slide->row()).integer() || slide->row().is(0) ||
      tensor.next->shape != tensor.current->shape || slide->shift() + slide->length() != slide->total())
    return {};
  for_each<External>(program.body, [&](const External& call) {
    for (const Stage* operand : call.operands) {
      if (program.buffer_of(*operand) == program.buffer_of(*tensor.current)) slide.reset();
    }
  });
  return slide;
}

/// Puts the window, and whatever else was in its buffer, at row `start` of another. Only the new rows are then
/// computed.
void move_window(Program& program, const Slide& slide, Buffer& buffer, Expr start) {
  const Buffer* before = program.buffer_of(*slide.current);
  for (auto& [stage, storage] : program.storage) {
    if (storage.buffer == before) storage = slide.storage(*slide.current, buffer, start);
  }
  // Unless it is `joined`, the next state is now a view like any other.
  program.storage.erase(slide.next);
  program.storage[slide.joined] = slide.storage(*slide.joined, buffer, start + slide.dropped);
  std::vector<Piece>& pieces = slide.joined->pieces;
  pieces.erase(slide.is_backward ? pieces.end() - 1 : pieces.begin());
}

/// Between places of one buffer that do not overlap. `like` says whose work it is.
Compute move_rows(Program& program, Buffer& buffer, const Slide& like, Expr from, Expr to, Expr rows) {
  const Exprs shape{rows * like.row()}, axes = new_axes(shape);
  Stage& source = program.add_stage({.type = buffer.type, .shape = shape});
  program.storage[&source] = {&buffer, {1}, from * like.row()};
  Stage& target = program.add_stage({.type = buffer.type,
                                     .shape = shape,
                                     .pieces = {{{0}, axes, read(source, axes)}},
                                     .scope = like.joined->scope,
                                     .origins = like.joined->origins});
  program.storage[&target] = {&buffer, {1}, to * like.row(), true, true};
  return {&target};
}

void replace_advance(Block& body, const Advance& tensor, Statement instead) {
  for (Statement& statement : body) {
    if (const auto* s = std::get_if<Advance>(&statement); s && s->current == tensor.current)
      return void(statement = std::move(instead));
  }
}

/// The place of the copy that gives a loop its initial state.
Block::iterator find_start(const Program& program, Block& block, const Advance& tensor) {
  return std::ranges::find_if(block, [&](const Statement& statement) {
    const auto* compute = std::get_if<Compute>(&statement);
    return compute && program.buffer_of(*compute->stage) == program.buffer_of(*tensor.current);
  });
}

/// The first place in a block at which a size is known, after the checks there. Work that follows is then not cut in
/// two.
Block::iterator first_place_for(Block& block, Expr size) {
  const Exprs symbols = collect(size, Op::symbol);
  const auto is_wanted = [&](Expr symbol) { return std::ranges::count(symbols, symbol) > 0; };
  auto place = block.begin();
  for (auto at = block.begin(); at != block.end(); ++at) {
    bool sets = false;
    const auto look = Overloaded{[&](const Assign& s) { sets |= is_wanted(s.symbol); },
                                 [&](const External& s) {
                                   for (const Stage* result : s.results)
                                     sets |= std::ranges::any_of(result->shape, is_wanted);
                                 },
                                 [](const auto& /*other*/) {}};
    match(*at, look);
    for_each_block(*at, [&](Block& inner) { for_each_statement(inner, [&](Statement& s) { match(s, look); }); });
    if (sets) place = at + 1;
  }
  return std::find_if_not(place, block.end(), [](const Statement& s) { return std::holds_alternative<Check>(s); });
}

/// A piece of a stream's state as a ring.
class Ring {
 public:
  Ring(Program& program, size_t state, const Slide& slide)
      : program_(program),
        state_(state),
        slide_(slide),
        buffer_(*program.buffer_of(*program.states[state].current)),
        marks_(program.add_buffer(DType::int64, place::State{state, Resident::marks})) {}

  /// Makes room for a call that has `total` rows in all. Gives the symbol for the row at which the window starts.
  Expr open(Expr total) {
    const Assign find_start{start_, load(marks_, Resident::kStart), true};
    const Branch grow{
        total > load(marks_, Resident::kPeriod), {Reserve{&buffer_, {2, total, slide_.row()}}, find_start}, {}, true};
    program_.body.insert(first_place_for(program_.body, total), grow);
    program_.body.insert(program_.body.begin(), find_start);
    return start_;
  }

  /// The call has written rows up to `end`, and leaves a window of `length` from `next_start`.
  void close(Expr end, Expr next_start, Expr length, Block& commit) {
    const Expr period = new_size(), first = new_size(), count = new_size(1, cost::kShortLoop);
    commit.emplace_back(Assign{period, load(marks_, Resident::kPeriod), true});
    const Expr old_end = start_ + slide_.length(), added = end - old_end;
    commit.emplace_back(
        Branch{(end > period) & (added > 0),
               {Assign{first, max(old_end, period), true}, Assign{count, end - first, true},
                move_rows(program_, buffer_, slide_, first, first - period, added.is(1) ? added : count)}});
    Stores marks{{{&marks_, Resident::kStart, select(next_start < period, next_start, next_start - period)}}};
    if (length != slide_.length()) {
      Buffer& sizes = program_.add_buffer(DType::int64, place::State{state_, Resident::sizes});
      marks.stores.push_back({&sizes, slide_.axis, length});
    }
    commit.emplace_back(std::move(marks));
    settle_in_own_memory(program_, state_, {slide_.is_backward ? Carry::backward_ring : Carry::ring, slide_.axis});
  }

 private:
  Program& program_;
  size_t state_;
  const Slide& slide_;
  Buffer &buffer_, &marks_;
  Expr start_ = new_size();
};

/// The most trips that a loop takes, if sizes say so and they are not too many to make room for.
Expr trips_of(const While& loop) {
  Expr bound = loop.condition;
  if (bound->op == Op::bit_and) bound = bound->args[bound->args[0]->op == Op::less ? 0 : 1];
  const Expr trips = bound->op == Op::less ? bound->args[1] : Expr();
  const bool is_modest =
      trips && trips->is_size && trips->bounds.high <= kMaxSize && estimate(trips) <= cost::kMostTripsInARing;
  return is_modest ? max(trips, 0) : Expr();
}

/// For state that goes into a loop, slides there, and is then the next state.
bool try_make_ring_in(Program& program, size_t state, While& loop, const Advance tensor, Block& commit) {
  const auto [current, next, carry] = program.states[state];
  const Stage* last = original_of(program, *next);
  if (!last || program.buffer_of(*last) != program.buffer_of(*tensor.current)) return false;
  const auto start = find_start(program, program.body, tensor);
  Stage& copy = *std::get<Compute>(*start).stage;
  const Expr trips = trips_of(loop);
  const std::optional<Slide> slide = find_slide_in_loop(program, tensor);
  if (!slide || !trips || original_of(program, copy) != current || copy.shape != current->shape ||
      next->shape != current->shape)
    return false;

  Ring ring(program, state, *slide);
  Buffer& buffer = *program.buffer_of(*current);
  const Expr position = new_size();
  replace_advance(loop.body, tensor, Assign{position, position + slide->shift(), true});
  move_window(program, *slide, buffer, position);
  copy.pieces.clear();
  // This moves the statements of the body, and with them `loop`.
  const Expr first = ring.open(slide->length() + trips * slide->shift());
  for (Statement& statement : program.body) {
    if (const auto* s = std::get_if<Compute>(&statement); s && s->stage == &copy)
      statement = Assign{position, first, true};
  }
  program.storage[current] = slide->storage(*current, buffer, first);
  program.storage.erase(next);
  ring.close(position + slide->length(), position, slide->length(), commit);
  return true;
}

}  // namespace

bool try_make_ring(Program& program, size_t state, Block& commit) {
  const auto [current, next, carry] = program.states[state];
  if (const std::optional<Slide> slide = find_slide(program, {current, next})) {
    Ring ring(program, state, *slide);
    const Expr start = ring.open(slide->total());
    move_window(program, *slide, *program.buffer_of(*current), start);
    ring.close(start + slide->total(), start + slide->shift(), next->shape[slide->axis], commit);
    return true;
  }
  for (Statement& statement : program.body) {
    auto* loop = std::get_if<While>(&statement);
    for (size_t i = 0; loop && i < loop->body.size(); ++i) {
      const auto* tensor = std::get_if<Advance>(&loop->body[i]);
      if (tensor && try_make_ring_in(program, state, *loop, *tensor, commit)) return true;
    }
  }
  return false;
}

bool try_slide_in_loop(Program& program, Block& block, size_t& loop, const Advance tensor) {
  const std::optional<Slide> slide = find_slide_in_loop(program, tensor);
  if (!slide) return false;
  Buffer& buffer = *program.buffer_of(*tensor.current);
  const Expr position = new_size(), total = slide->total();
  Block& body = std::get<While>(block[loop]).body;
  replace_advance(body, tensor, Assign{position, position + slide->shift(), true});
  move_window(program, *slide, buffer, position);
  const Compute rewind = move_rows(program, buffer, *slide, position, 0, slide->length());
  body.insert(body.begin(), Branch{position > total, {rewind, Assign{position, 0, true}}, {}, true});
  block.insert(find_start(program, block, tensor),
               {Reserve{&buffer, {2, total, slide->row()}}, Assign{position, 0, true}});
  loop += 2;
  return true;
}

}  // namespace clew::native
