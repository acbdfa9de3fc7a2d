// A step waits for two loads, one after the other, so several walks take their steps in turn: rows in one tree where
// there are enough, and else trees for one row. Both add a row's leaves in the same order, so its result is the same
// however threads divide the rows. The loads are scalar, as many processors gather slowly.
#include "native/lower/forest_walk.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "native/lower/forest_keys.h"
#include "native/lower/procedure.h"

namespace clew::native {
namespace {

using enum DType;
using enum ForestTables::NodeField;
using enum ForestTables::TreeField;

constexpr int64_t kWalks = ForestTables::kWalks;
/// In trees that are deeper than this on average, most walks end early enough to repay looking whether all have.
constexpr int64_t kMostBlindSteps = 12;
/// The keys of a block of rows stay in the first-level cache, unless it takes more rows to repay fetching a tree.
constexpr int64_t kBlockBytes = 20 << 10, kBlockBytesPerTreeByte = 4;
constexpr int64_t kLeastTiles = 4, kMostTiles = 100;
/// Measured: a step, and what it takes on top to make its own key.
constexpr int64_t kCyclesPerStep = 2, kCyclesForOneKey = 4;
/// Elements between what two threads write, so that they share no cache line.
constexpr int64_t kGap = 32;

class ForestWalk {
 public:
  ForestWalk(Builder& b, const ForestTables& forest, Lazy x)
      : b_(b),
        forest_(forest),
        x_(x),
        nodes_(b.constant(forest.nodes)),
        trees_(b.constant(forest.trees)),
        leaves_(forest.leaves ? b.constant(forest.leaves) : Lazy()),
        maker_(b, forest.keys, x),
        stores_keys_(!forest.keys.sets.empty() || cycles_for_keys() <= kCyclesForOneKey * forest.steps),
        block_(rows_in_a_block()),
        tasks_{ceil_div(x.dim(0), block_), trees_.dim(0)},
        keys_(padded(nodes_.type(), min(b.program().workers, product_of(tasks_)), block_,
                     stores_keys_ ? forest.keys.count() : 1)),
        totals_(padded(x.type(), trees_.dim(0), x.dim(0), (leaves_ ? leaves_.dim(1) : trees_.dim(1))->value)) {}

  Lazy run() {
    const int64_t cycles = kCyclesPerStep * (forest_.steps + forest_.tree_count) +
                           std::min(cycles_for_keys(), kCyclesForOneKey * forest_.steps);
    const std::string note = fmt::format("walks {} trees in {}{} steps, {} at a time", forest_.tree_count,
                                         ends_early() ? "up to " : "", forest_.steps, kWalks);
    for_each_task(b_, tasks_, x_.dim(0) * cycles, note, [&](Indices task) {
      first_ = fixed(task[0] * block_), part_ = fixed(task[1]);
      const Expr rows = block_.is(1) ? block_ : fixed(min(block_, x_.dim(0) - first_));
      const Expr tiles = fixed(floor_div(max(rows, 0), kWalks));
      for_each_index(b_, {rows}, [&](Indices row) { start_row(row[0]); });
      when(b_, tiles > 0, [&] { walk_rows_together(tiles); });
      walk_trees_together(tiles * kWalks, rows);
    });
    return totals_.result();
  }

 private:
  /// `row` counts from the start of the block.
  struct Walk {
    Expr row, node;
  };

  bool ends_early() const { return forest_.steps > kMostBlindSteps * forest_.tree_count; }

  int64_t cycles_for_keys() const { return trees_.dim(0)->value * maker_.cycles_for_all(); }

  /// Worked out here, and not at each use.
  Expr fixed(Expr size) const { return size.integer() ? size : Variable(b_, size).get(); }

  Table padded(DType type, Expr copies, Expr rows, int64_t columns) const {
    return {b_, type, {copies, copies.is(1) ? rows : rows + ceil_div(kGap, columns), columns}};
  }

  /// One, or else whole tiles, and so many that each thread gets as many blocks.
  Expr rows_in_a_block() const {
    const Expr rows = x_.dim(0), workers = b_.program().workers;
    if (rows.integer() && rows->value <= kWalks) return max(rows, 1);
    const int64_t tree_bytes = static_cast<int64_t>(forest_.nodes.bytes()) / std::max<int64_t>(forest_.tree_count, 1);
    const int64_t tile_bytes = kWalks * forest_.keys.count() * bits_of(nodes_.type()) / 8;
    // Rows that are larger than the forest pass by it one at a time.
    if (2 * forest_.bundle > kWalks && tile_bytes > std::max(kBlockBytes, tree_bytes * forest_.length)) return 1;
    const int64_t most =
        std::clamp(std::max(kBlockBytes, kBlockBytesPerTreeByte * tree_bytes) / tile_bytes, kLeastTiles, kMostTiles);
    const Expr tiles = max(ceil_div(rows, kWalks), 1), blocks = ceil_div(tiles, workers * most) * workers;
    return b_.as_size(fixed(ceil_div(tiles, blocks) * kWalks));
  }

  void start_row(Expr row) const {
    if (stores_keys_)
      maker_.make_all(first_ + row, [&](Expr which, Expr key) { keys_.set({b_.program().worker, row, which}, key); });
    for_each_total(totals_.result().dim(2), [&](Expr target) {
      totals_.set({part_, first_ + row, target}, identity_of(forest_.combiner, x_.type()));
    });
  }

  void for_each_total(Expr count, const std::function<void(Expr)>& body) const {
    const Expr within = forest_.lanes > 1 ? lane(forest_.lanes) : Expr(0);
    for_each_index(b_, {floor_div(count, forest_.lanes)}, [&](Indices at) { body(at[0] * forest_.lanes + within); });
  }

  Expr link_at(Expr node) const { return cast(int64, nodes_({node, int{link}})); }
  Expr key_at(Expr node) const { return link_at(node) & ((int64_t{1} << forest_.key_bits) - 1); }

  Expr step(Expr row, Expr node) const {
    Expr key = stores_keys_ ? keys_.get({b_.program().worker, row, key_at(node)})
                            : cast(nodes_.type(), maker_.make_one(first_ + row, key_at(node)));
    if (!forest_.keys.sets.empty()) key = key & nodes_({node, int{mask}});
    const Expr is_second = b_.bind(nodes_({node, int{bound}}) < key);
    return apply(Op::add, link_at(node) >> forest_.key_bits, cast(int64, is_second));
  }

  /// Takes walks from their roots to their leaves, none of which is more than `steps` away.
  void descend(std::vector<Walk>& walks, Expr steps) const {
    // The first step is apart, as rows share the loads of their root.
    std::deque<Variable> places;
    for (const Walk& walk : walks) places.emplace_back(b_, step(walk.row, walk.node));
    const Variable left(b_, steps - 1);
    const auto step_all = [&] {
      const Expr before = left.get();
      left.set(ends_early() ? Expr(0) : before - 1);
      for (size_t i = 0; i < walks.size(); ++i) {
        const Expr node = places[i].get();
        if (ends_early()) left.set(left.get() | key_at(node));
        places[i].set(step(walks[i].row, node));
      }
    };
    repeat_while(b_, [&] { return ends_early() ? ~equal(left.get(), 0) : left.get() > 0; }, step_all);
    for (size_t i = 0; i < walks.size(); ++i) walks[i].node = places[i].get();
  }

  /// Adds the leaves of some walks of one row to its totals.
  void add_leaves(Expr group, std::span<const Walk> walks) const {
    const DType type = x_.type();
    for_each_total(leaves_ ? leaves_.dim(1) : Expr(1), [&](Expr target) {
      totals_.update({part_, first_ + walks[0].row, group + target}, [&](Expr total) {
        for (const Walk& walk : walks) {
          const Expr leaf = nodes_({walk.node, int{bound}});
          const Expr weight =
              leaves_ ? leaves_({cast(int64, leaf), target}) : bit_cast(type, cast(maker_.type(), leaf));
          total = apply(forest_.combiner, weight, total);
        }
        return total;
      });
    });
  }

  /// Not as a constant, so that the code of a single tree serves the others of a bagged ensemble.
  Expr field(Expr group, Expr tree, int which) const {
    return Variable(b_, cast(int64, trees_({part_, group, tree, which}))).get();
  }

  void walk_rows_together(Expr tiles) const {
    for_each_index(b_, {trees_.dim(1), forest_.length}, [&](Indices tree) {
      const Expr start = field(tree[0], tree[1], root), steps = field(tree[0], tree[1], depth);
      for_each_index(b_, {tiles}, [&](Indices tile) {
        std::vector<Walk> walks;
        while (std::ssize(walks) < kWalks) walks.push_back({tile[0] * kWalks + walks.size(), start});
        descend(walks, steps);
        for (const Walk& walk : walks) add_leaves(tree[0], {&walk, 1});
      });
    });
  }

  void walk_trees_together(Expr first_row, Expr end_row) const {
    const Exprs extents{end_row - first_row, trees_.dim(1), floor_div(trees_.dim(2), forest_.bundle)};
    for_each_index(b_, extents, [&](Indices at) {
      const Expr group = at[1], first_tree = at[2] * forest_.bundle;
      std::vector<Walk> walks;
      while (std::ssize(walks) < forest_.bundle)
        walks.push_back({first_row + at[0], field(group, first_tree + walks.size(), root)});
      descend(walks, field(group, first_tree, depth));
      add_leaves(group, walks);
    });
  }

  Builder& b_;
  const ForestTables& forest_;
  Lazy x_, nodes_, trees_, leaves_;
  KeyMaker maker_;
  /// Otherwise a step makes the one key that it reads, which suits a few trees over many features.
  bool stores_keys_;
  /// A task takes a block of rows through one part of the forest.
  Expr block_;
  Exprs tasks_;
  /// [worker, row of the block, key] and [part, row, target].
  Table keys_, totals_;
  /// Of the task at hand.
  Expr first_, part_;
};

}  // namespace

Lazy walk_forest(Builder& b, const ForestTables& forest, Lazy x) { return ForestWalk(b, forest, x).run(); }

}  // namespace clew::native
