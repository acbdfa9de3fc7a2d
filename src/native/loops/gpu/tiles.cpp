#include "native/loops/gpu/tiles.h"

#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/gpu.h"

namespace clew::native {
namespace {

/// Also the steps of a *chunk*, which lie in the group's memory at once.
constexpr int kSide = cost::gpu::kTileSide;
/// A chunk is summed from zero, and this many of those make a block, which is added to a total of doubles.
constexpr int64_t kChunksInBlock = kMaxAdditions - kSide;

/// The rows or the columns, with the factor that runs along them.
struct Side {
  Side(Exprs axes, Expr factor, Program& program)
      : axes(std::move(axes)),
        factor(factor),
        count(product_of(extents_of(this->axes))),
        each(std::clamp<int64_t>((count->bounds.high - 1) / kSide + 1, 1, cost::gpu::kTileResults)),
        tiles(ceil_div(count, each * kSide)),
        chunk(program.add_buffer(factor->type, place::Shared{kSide * pitch()})) {}

  /// One more than the tile has, so that the steps of one row lie in different banks.
  int64_t pitch() const { return each * kSide + 1; }
  Expr is_inside(Expr place) const {
    return floor_mod(count, each * kSide).is(0) ? boolean(true) : first + place < count;
  }
  Exprs indices(Expr place) const {
    return unravel(is_inside(place).is(1) ? first + place : min(first + place, max(count - 1, 0)), extents_of(axes));
  }

  Exprs axes;
  Expr factor, count;
  /// The results of one thread along it.
  int64_t each;
  Expr tiles;
  Buffer& chunk;
  /// Of this group's tile.
  Expr first;
};

class TileWriter {
 public:
  TileWriter(const Group& group, Program& program)
      : program_(program),
        nest_(group.nests[0].nest),
        product_(*as_product(group.shared, nest_.exprs())),
        rows_(product_.rows, product_.left, program),
        columns_(product_.columns, product_.right, program),
        grid_(product_of(extents_of(product_.batch)) * rows_.tiles * columns_.tiles, kSide * kSide),
        across_(floor_mod(grid_.thread, kSide)),
        down_(floor_div(grid_.thread, kSide)),
        depth_(product_of(extents_of(product_.sum->reduced_axes()))) {
    const Exprs tile = unravel(grid_.group, Exprs{product_of(extents_of(product_.batch)), rows_.tiles, columns_.tiles});
    batch_ = unravel(tile[0], extents_of(product_.batch));
    rows_.first = tile[1] * (rows_.each * kSide), columns_.first = tile[2] * (columns_.each * kSide);
  }

  Routine write() {
    const Expr chunks = ceil_div(depth_, kSide);
    const bool is_long = product_.sum->type == DType::float32 && chunks->bounds.high > kChunksInBlock;
    Buffer &sums = own_results(product_.sum->type), &totals = is_long ? own_results(DType::float64) : sums;
    Loops body{set(totals, [&](int64_t /*i*/) { return constant(totals.type, 0); })};
    if (is_long) {
      const Expr block = new_axis(kMaxSize), first = block * kChunksInBlock;
      body.emplace_back(For{block,
                            0,
                            ceil_div(chunks, kChunksInBlock),
                            {set(sums, [&](int64_t /*i*/) { return constant(sums.type, 0); }),
                             add_chunks(sums, first, min(first + kChunksInBlock, chunks)), set(totals, [&](int64_t i) {
                               return load(totals, i) + cast(totals.type, load(sums, i));
                             })}});
    } else {
      body.push_back(add_chunks(sums, 0, chunks));
    }
    for (int64_t i = 0; i < results(); ++i) body.push_back(finish(i, cast(sums.type, load(totals, i))));
    return {.body = std::move(body), .work = 0, .notes = {Teams{.are_tiles = true}.describe()}, .grid = grid_};
  }

 private:
  int64_t results() const { return rows_.each * columns_.each; }
  Expr row_of(int64_t result) const { return down_ + result / columns_.each * kSide; }
  Expr column_of(int64_t result) const { return across_ + result % columns_.each * kSide; }
  Buffer& own_results(DType type) { return program_.add_buffer(type, place::Local{results()}); }

  Loop set(Buffer& buffer, const std::function<Expr(int64_t)>& value) const {
    Stores all;
    for (int64_t i = 0; i < results(); ++i) all.stores.push_back({&buffer, i, value(i)});
    return all;
  }

  static Expr placed(Expr e, std::initializer_list<std::pair<Indices, Indices>> changes) {
    Exprs from, to;
    for (const auto& [axes, values] : changes)
      from.insert(from.end(), axes.begin(), axes.end()), to.insert(to.end(), values.begin(), values.end());
    return substitution(from, to)(e);
  }

  /// Neighbouring threads take neighbours in memory. Steps past the last are zeros on both sides.
  void work_out_chunk(const Side& side, Expr chunk, Stores& out) const {
    const Indices steps = product_.sum->reduced_axes();
    const bool runs_along_steps = std::ranges::any_of(
        collect(side.factor, Op::load), [&](Expr x) { return stride_of(x->args[0], steps.back()) == Expr(1); });
    const Expr step = runs_along_steps ? across_ : down_, position = chunk * kSide + step;
    const Expr is_inside = floor_mod(depth_, kSide).is(0) ? boolean(true) : position < depth_;
    const Exprs at = unravel(is_inside.is(1) ? position : min(position, max(depth_ - 1, 0)), extents_of(steps));
    for (int64_t i = 0; i < side.each; ++i) {
      const Expr place = (runs_along_steps ? down_ : across_) + i * kSide;
      const Expr value = placed(side.factor, {{product_.batch, batch_}, {side.axes, side.indices(place)}, {steps, at}});
      out.stores.push_back(
          {&side.chunk, step * side.pitch() + place, select(is_inside, value, constant(value->type, 0))});
    }
  }

  Loop add_chunks(Buffer& sums, Expr begin, Expr end) const {
    const Expr chunk = new_axis(std::clamp<int64_t>(end->bounds.high, 2, kMaxSize)), step = new_axis(kSide);
    Stores factors;
    work_out_chunk(rows_, chunk, factors), work_out_chunk(columns_, chunk, factors);
    const Loop add = set(sums, [&](int64_t i) {
      const Expr term = apply(Op::mul, load(rows_.chunk, step * rows_.pitch() + row_of(i)),
                              load(columns_.chunk, step * columns_.pitch() + column_of(i)));
      return apply(Op::add, load(sums, i), reduce(Op::add, term, {&step, 1}));
    });
    return For{chunk, begin, end, {std::move(factors), Barrier{}, add, Barrier{}}};
  }

  Loop finish(int64_t result, Expr sum) const {
    const Exprs row = rows_.indices(row_of(result)), column = columns_.indices(column_of(result));
    FlatNest nest = nest_;
    nest.rewrite(Rewriter([&](Expr e, Rewriter& /*self*/) { return e == product_.sum ? sum : Expr(); }));
    nest.rewrite(
        [&](Expr e) { return placed(e, {{product_.batch, batch_}, {rows_.axes, row}, {columns_.axes, column}}); });
    return When{rows_.is_inside(row_of(result)) & columns_.is_inside(column_of(result)), {Stores{nest.stores}}, {}};
  }

  Program& program_;
  const FlatNest& nest_;
  Product product_;
  Side rows_, columns_;
  Grid grid_;
  Expr across_, down_, depth_;
  Exprs batch_;
};

}  // namespace

Routine routine_of_tiles(const Group& group, Program& program) { return TileWriter(group, program).write(); }

}  // namespace clew::native
