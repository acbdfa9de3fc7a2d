#include "native/schedule/nest.h"

#include <algorithm>
#include <unordered_set>

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"
#include "native/kernel/text.h"

namespace clew::native {
namespace {

/// Keeps a nest within what the machine's registers and the compiler's patience can hold.
constexpr size_t kMaxWrites = 64;
/// Components are limited as they are made, and few of them are written in the end.
constexpr size_t kMaxComponentWrites = 8192;

Nest nest_of(Stage& stage, const Piece& piece) {
  Nest nest{.writes = {{&stage, piece.offset, piece.value}}, .origins = stage.origins};
  for (size_t i = 0; i < piece.axes.size(); ++i) {
    nest.writes[0].indices[i] = piece.offset[i] + piece.axes[i];
    if (piece.axes[i]->op == Op::axis) nest.axes.push_back(piece.axes[i]);
  }
  return nest;
}

/// A nest that may yet absorb others.
struct OpenNest {
  explicit OpenNest(Nest first) : nest(std::move(first)), has_reduce(nest.has_reduce()) {
    places.emplace(nest.writes[0].stage, 0);
    for (const Stage* stage : stages_read_by(nest.values())) read.insert(stage);
  }

  bool try_absorb(const Nest& other, ReaderCounts& readers) {
    const Nest::Write& write = other.writes[0];
    if (other.has_reduce() || extents_of(nest.axes) != extents_of(other.axes) ||
        nest.writes.size() >= (write.stage->is_component ? kMaxComponentWrites : kMaxWrites))
      return false;
    Rewriter rename = substitution(other.axes, nest.axes);
    bool is_aligned = true;
    std::vector<const Stage*> still_read;
    Rewriter forward([&](Expr e, Rewriter& /*self*/) -> Expr {
      if (e->op != Op::read) return e->has_reads ? Expr() : e;
      const auto place = places.find(&e->stage());
      if (place == places.end()) return still_read.push_back(&e->stage()), Expr();
      const Nest::Write& earlier = nest.writes[place->second];
      is_aligned = is_aligned && earlier.stage->pieces.size() == 1 && std::ranges::equal(earlier.indices, e->args);
      return earlier.value;
    });
    const Expr value = forward(rename(write.value));
    if (!is_aligned) return false;
    for (const Stage* stage : stages_read_by(other.values())) --readers[stage];
    for (const Stage* stage : still_read) readers[stage] += read.insert(stage).second ? 1 : 0;
    places.emplace(write.stage, nest.writes.size());
    nest.writes.push_back({write.stage, rename(write.indices), value});
    nest.origins.insert(other.origins.begin(), other.origins.end());
    return true;
  }

  Nest nest;
  bool has_reduce;
  /// The first write of each stage, and the stages that the nest reads.
  std::unordered_map<const Stage*, size_t> places;
  std::unordered_set<const Stage*> read;
};

/// Moves checks and sizes ahead of the stages that they do not read, so that more stages follow each other.
void gather_stages(Block& block) {
  Block out, run;
  std::unordered_set<const Stage*> in_run;
  const auto end_run = [&] {
    std::ranges::move(std::exchange(run, {}), std::back_inserter(out));
    in_run.clear();
  };
  for (Statement& statement : block) {
    if (const auto* compute = std::get_if<Compute>(&statement)) {
      in_run.insert(compute->stage);
      run.push_back(std::move(statement));
      continue;
    }
    const auto* assign = std::get_if<Assign>(&statement);
    const bool can_move = std::holds_alternative<Check>(statement) || (assign && !assign->is_update);
    const auto is_in_run = [&](const Stage* stage) { return in_run.contains(stage); };
    if (!can_move || std::ranges::any_of(stages_read_by(exprs_of(statement)), is_in_run)) end_run();
    for_each_block(statement, gather_stages);
    out.push_back(std::move(statement));
  }
  end_run();
  block = std::move(out);
}

std::vector<OpenNest> merge_run(const std::vector<Compute>& run, ReaderCounts& readers) {
  std::vector<OpenNest> nests;
  std::unordered_map<const Stage*, size_t> last_writer;
  for (const auto [stage] : run) {
    for (const Piece& piece : stage->pieces) {
      Nest nest = nest_of(*stage, piece);
      // The earliest place for a piece is the last nest that it needs; the pieces of a stage stay in order.
      std::vector<Stage*> needed = stages_read_by(nest.values());
      needed.push_back(stage);
      std::optional<size_t> place;
      for (const Stage* other : needed) {
        if (const auto found = last_writer.find(other); found != last_writer.end())
          place = std::max(place.value_or(0), found->second);
      }
      if (!place || !nests[*place].try_absorb(nest, readers)) {
        // Independent values of one shape are likely to meet in a later stage, and then need not be stored.
        const bool joins_last = !nests.empty() && place != nests.size() - 1 && !nests.back().has_reduce &&
                                nests.back().try_absorb(nest, readers);
        if (!joins_last) nests.emplace_back(std::move(nest));
        place = nests.size() - 1;
      }
      last_writer[stage] = *place;
    }
  }
  return nests;
}

}  // namespace

Exprs Nest::values() const {
  Exprs all(writes.size());
  std::ranges::transform(writes, all.begin(), &Write::value);
  return all;
}

Exprs Nest::reads() const { return collect(values(), Op::read); }

bool Nest::has_reduce() const {
  return std::ranges::any_of(writes, [](const Write& write) { return write.value->has_reduce; });
}

Exprs FlatNest::exprs() const {
  Exprs all;
  for (const Store& store : stores) all.insert(all.end(), {store.position, store.value});
  return all;
}

void FlatNest::rewrite(const std::function<Expr(Expr)>& change) {
  for (Store& store : stores) {
    store.position = change(store.position);
    store.value = change(store.value);
  }
}

Expr FlatNest::narrow(Expr axis, Expr first, int64_t count) {
  const bool is_even = floor_mod(axis->extent, count).is(0);
  const Expr step = new_axis(is_even ? count : min(axis->extent - first, count));
  Rewriter move = substitution({&axis, 1}, Exprs{first + step});
  rewrite([&](Expr e) { return move(e); });
  std::ranges::replace(axes, axis, step);
  std::erase(axes, Expr(0));
  return step;
}

void FlatGroup::drop_single_trips() {
  if (std::erase(shared, Expr(0)) > 0 && shared.empty()) shared.emplace_back(0);
}

FlatNest flatten(const Nest& nest, const StorageTable& storage) {
  FlatNest flat{nest.axes};
  Rewriter to_loads = flattener(storage);
  for (const auto& [stage, indices, value] : nest.writes) {
    const Storage& where = storage.at(stage);
    flat.stores.push_back({where.buffer, where.position(indices), to_loads(value)});
  }
  return flat;
}

BlockOf<Nest> merge_nests(Program& program) {
  ReaderCounts readers;
  const auto count = [&](const Exprs& roots) {
    for (const Stage* stage : stages_read_by(roots)) ++readers[stage];
  };
  for_each_statement(program.body, [&](Statement& statement) { count(exprs_of(statement)); });
  for_each<Compute>(program.body, [&](Compute& s) {
    for (const Piece& piece : s.stage->pieces) count({piece.value});
  });
  const auto is_unused = [&](const Nest::Write& write) {
    return readers[write.stage] == 0 && !program.buffer_of(*write.stage);
  };

  gather_stages(program.body);
  return convert_work<Nest>(std::move(program.body), [&](const std::vector<Compute>& run, BlockOf<Nest>& out) {
    for (const auto [stage] : run) {
      if (!stage->pieces.empty()) continue;
      const Storage& where = program.storage.at(stage);
      if (!where.has_room) out.emplace_back(Reserve{where.buffer, stage->shape, where.keeps_contents});
    }
    for (OpenNest& merged : merge_run(run, readers)) {
      Nest& nest = merged.nest;
      std::erase_if(nest.writes, is_unused);
      if (!nest.writes.empty()) out.emplace_back(std::move(nest));
    }
  });
}

void print_work(Printer& p, const Nest& nest) {
  p.under(fmt::format("for {}{}", nest.axes.empty() ? "once" : p.ranges(nest.axes), p.operators(nest.origins)), [&] {
    for (const auto& [stage, indices, value] : nest.writes) {
      const std::string at = p(indices);
      p.line(fmt::format("{}[{}] = {}", p(*stage), at, p(value)));
    }
  });
}

}  // namespace clew::native
