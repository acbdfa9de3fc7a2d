#include "native/passes/dots.h"

#include <map>

#include "native/kernel/arithmetic.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

constexpr int kBytes = 4;

/// The read that a factor widens, if it is of this type.
Expr bytes_in(Expr factor, DType type) {
  const bool widens = factor->op == Op::cast && factor->type == DType::int32 && factor->args[0]->op == Op::read;
  return widens && factor->args[0]->type == type ? factor->args[0] : Expr();
}

/// Which index of a read is the axis, if that covers the stage and has no say in the other indices.
std::optional<size_t> index_of(Expr axis, Expr read) {
  const size_t dim = std::ranges::find(read->args, axis) - read->args.begin();
  const bool is_alone = std::ranges::count_if(read->args, [&](Expr index) { return index.uses(axis); }) == 1;
  if (dim == read->args.size() || !is_alone || read->stage().shape[dim] != axis->extent) return std::nullopt;
  return dim;
}

class Dots {
 public:
  explicit Dots(Program& program) : program_(program) {}

  void select(Block& block) {
    words_.clear();
    for (Statement& statement : std::exchange(block, {})) {
      if (const auto* compute = std::get_if<Compute>(&statement)) {
        Rewriter rewrite([&](Expr e, Rewriter& /*self*/) {
          return e->op == Op::reduce ? by_dots(e, *compute->stage, block) : e->has_reduce ? Expr() : e;
        });
        for (Piece& piece : compute->stage->pieces) piece.value = rewrite(piece.value);
      }
      block.push_back(std::move(statement));
    }
    for (Statement& statement : block) for_each_block(statement, [&](Block& inner) { select(inner); });
  }

 private:
  Stage& add(const Stage& reader, bool is_constant, DType type, Exprs shape, std::vector<Piece> pieces, Block& out) {
    Stage& stage = program_.add_stage({.type = type,
                                       .shape = std::move(shape),
                                       .pieces = std::move(pieces),
                                       .is_constant = is_constant,
                                       .scope = reader.scope,
                                       .origins = reader.origins});
    out.emplace_back(Compute{&stage});
    return stage;
  }

  /// The bytes with zeros after them, up to `length` along one axis.
  Stage& padded(Stage& bytes, size_t dim, Expr length, const Stage& reader, Block& out) {
    if (length == bytes.shape[dim]) return bytes;
    Exprs shape = bytes.shape, rest = bytes.shape;
    Piece old{Exprs(shape.size(), 0), new_axes(shape)}, zeros{old.offset};
    shape[dim] = length, rest[dim] = length - bytes.shape[dim], zeros.offset[dim] = bytes.shape[dim];
    old.value = read(bytes, old.axes);
    zeros.axes = new_axes(rest), zeros.value = constant(bytes.type, 0);
    return add(reader, bytes.is_constant, bytes.type, shape, {old, zeros}, out);
  }

  Stage& words_of(Stage& bytes, size_t dim, const Stage& reader, Block& out) {
    Stage*& words = words_[{bytes.id, dim}];
    if (words) return *words;
    Exprs shape = bytes.shape;
    shape[dim] = ceil_div(shape[dim], kBytes);
    Stage& source = padded(bytes, dim, shape[dim] * kBytes, reader, out);
    Piece piece{Exprs(shape.size(), 0), new_axes(shape), constant(DType::int32, 0)};
    for (int place = 0; place < kBytes; ++place) {
      Exprs at = piece.axes;
      at[dim] = at[dim] * kBytes + place;
      piece.value = piece.value | (cast(DType::int32, bit_cast(DType::uint8, read(source, at))) << 8 * place);
    }
    return *(words = &add(reader, bytes.is_constant, DType::int32, shape, {piece}, out));
  }

  Expr by_dots(Expr sum, const Stage& reader, Block& out) {
    const Reduction reduction(sum);
    const bool is_product = reduction.step == Step::multiply_add;
    const Expr left = is_product ? reduction.term()->args[0] : reduction.term();
    const Expr right = is_product ? reduction.term()->args[1] : reduction.term();
    const std::array factors{bytes_in(left, DType::uint8), bytes_in(right, DType::int8)};
    if (sum->combiner() != Op::add || (is_product ? !factors[0] || !factors[1] : !factors[0] && !factors[1]))
      return sum;

    Exprs axes(reduction.axes().begin(), reduction.axes().end());
    const auto along = std::ranges::find_if(axes, [&](Expr axis) {
      return std::ranges::all_of(factors, [&](Expr factor) { return !factor || index_of(axis, factor); });
    });
    if (along == axes.end()) return sum;
    const Expr byte = std::exchange(*along, new_axis(ceil_div((*along)->extent, kBytes)));
    const auto word = [&](Expr factor) {
      if (!factor) return constant(DType::int32, 0x01010101);
      const size_t dim = *index_of(byte, factor);
      Exprs at(factor->args.begin(), factor->args.end());
      at[dim] = *along;
      return read(words_of(factor->stage(), dim, reader, out), at);
    };
    const Expr unsigned_word = word(factors[0]);
    return reduce(Op::add, dot_bytes(constant(DType::int32, 0), unsigned_word, word(factors[1])), axes);
  }

  Program& program_;
  /// Those of the block at hand, by the stage of bytes and its axis.
  std::map<std::pair<int, size_t>, Stage*> words_;
};

}  // namespace

void select_dots(Program& program, const Machine& machine) {
  if (machine.byte_dot != Machine::ByteDot::none) Dots(program).select(program.body);
}

}  // namespace clew::native
