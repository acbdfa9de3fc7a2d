#include "native/passes/words.h"

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

using enum DType;

int fields_in_a_word(DType field) { return bits_of(int32) / bits_of(field); }
bool divides(int count, Expr size) { return floor_mod(size, count).is(0); }

size_t dim_of(Expr axis, Expr read) {
  return std::ranges::find_if(read->args, [&](Expr index) { return index.uses(axis); }) - read->args.begin();
}

bool lies_in_words(const Storage& storage, size_t dim, int count) {
  Exprs others = storage.strides;
  others[dim] = storage.first;
  return storage.strides[dim].is(1) && std::ranges::all_of(others, [&](Expr e) { return divides(count, e); });
}

}  // namespace

Expr recoded(DType type, Expr element) {
  const bool flips = bits_of(type) == 8 && element->type != type;
  return flips ? bit_cast(type, bit_cast(uint8, element) ^ 0x80) : cast(type, element);
}

Stage& Words::add(DType type, Exprs shape, std::vector<Piece> pieces) {
  Stage& stage = program_.add_stage({.type = type,
                                     .shape = std::move(shape),
                                     .pieces = std::move(pieces),
                                     .scope = reader_->scope,
                                     .origins = reader_->origins});
  stage.is_constant = stage.is_same_in_every_call();
  block_.emplace_back(Compute{&stage});
  return stage;
}

Expr Words::tabulated(Expr value) {
  if (!value->has_reads) return value;
  Exprs axes(value->axes.begin(), value->axes.end());
  const Expr source = collect(value, Op::read)[0];
  std::ranges::stable_sort(axes, {}, [&](Expr axis) { return dim_of(axis, source); });
  const Exprs shape = extents_of(axes), own = new_axes(shape);
  return read(add(value->type, shape, {{Exprs(shape.size(), 0), own, substitution(axes, own)(value)}}), axes);
}

bool Words::runs_along(Expr read, Expr axis, int count) {
  if (std::ranges::count_if(read->args, [&](Expr index) { return index.uses(axis); }) != 1) return false;
  const size_t dim = dim_of(axis, read);
  const Expr index = read->args[dim];
  if (index == axis && axis->extent == read->stage().shape[dim]) return true;
  return stride_of(index, axis) == Expr(1) && divides(count, axis->extent) && divides(count, index - axis);
}

Stage& Words::laid_out(Stage& source, size_t dim, DType field) {
  const int count = fields_in_a_word(field);
  Exprs shape = source.shape;
  shape[dim] = ceil_div(shape[dim], count) * count;
  const auto place = [&](Stage& stage) -> Stage& {
    stage.is_constant = false;
    program_.storage[&stage] = {&program_.add_buffer(field), strides_with_innermost(shape, dim)};
    return stage;
  };
  if (source.type == field && shape == source.shape && !source.is_constant) {
    const auto stored = program_.storage.find(&source);
    if (stored == program_.storage.end()) return place(source);
    if (lies_in_words(stored->second, dim, count)) return source;
  }

  Stage*& copy = laid_out_[{source.id, dim, field}];
  if (copy) return *copy;
  const Exprs origin(shape.size(), 0), axes = new_axes(source.shape);
  // Padding and joining only move elements, so they may as well be done in the copy.
  const auto only_moves = [](Expr value) { return value->op == Op::read || !value->has_reads; };
  const bool takes_pieces = source.pieces.size() > 1 && source.scope == reader_->scope && !program_.buffer_of(source) &&
                            std::ranges::all_of(source.values(), only_moves);
  std::vector<Piece> pieces = takes_pieces ? source.pieces : std::vector<Piece>{{origin, axes, read(source, axes)}};
  for (Piece& piece : pieces) piece.value = recoded(field, piece.value);
  if (shape != source.shape) {
    Exprs offset = origin, rest = shape;
    offset[dim] = source.shape[dim], rest[dim] = shape[dim] - offset[dim];
    pieces.push_back({offset, new_axes(rest), cast(field, constant(int32, 0))});
  }
  return *(copy = &place(add(field, shape, std::move(pieces))));
}

Expr Words::in_place(Expr read, Expr axis, Expr word, DType field) {
  // What a view shows may have other readers, who would then need a copy of their own.
  const int count = fields_in_a_word(field);
  while (program_.can_inline(read->stage()) && read->stage().pieces[0].value->op == Op::read) {
    const Expr behind = definition_of(read);
    if (behind->op != Op::read || behind->divisions > read->divisions || !runs_along(behind, axis, count)) break;
    read = behind;
  }
  return read_word(laid_out(read->stage(), dim_of(axis, read), field),
                   substitution({&axis, 1}, Exprs{word * count})(read->operands()));
}

Expr Words::copied(Expr read, Expr axis, Expr word, DType field, int count) {
  const int bits = bits_of(field);
  Expr all = constant(int32, 0);
  for (int place = 0; place < count; ++place) {
    const Expr step = word * count + place,
               element = recoded(field, substitute(read, axis, min(step, axis->extent - 1)));
    const Expr digits = cast(int32, bit_cast(bits == 8 ? uint8 : uint16, element)) << bits * place;
    all = all | select(step < axis->extent, digits, 0);
  }
  return tabulated(cast(bits * count == 16 ? int16 : int32, all));
}

}  // namespace clew::native
