#include "native/schedule/nest.h"

#include <algorithm>

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

/// Keeps a nest within what the machine's registers and the compiler's patience can hold.
constexpr size_t kMaxWrites = 64;

Nest nest_of(Stage& stage, const Piece& piece) {
  Nest nest{.writes = {{&stage, piece.offset, piece.value}}, .origins = stage.absorbed};
  nest.origins.insert(stage.origin);
  for (size_t i = 0; i < piece.axes.size(); ++i) {
    nest.writes[0].indices[i] = piece.offset[i] + piece.axes[i];
    if (piece.axes[i]->op == Op::axis) nest.axes.push_back(piece.axes[i]);
  }
  return nest;
}

bool try_absorb(Nest& into, const Nest& nest, ReaderCounts& readers) {
  if (nest.has_reduce() || extents_of(into.axes) != extents_of(nest.axes) || into.writes.size() >= kMaxWrites)
    return false;
  Rewriter rename = substitution(nest.axes, into.axes);
  bool is_aligned = true;
  Rewriter forward([&](Expr e, Rewriter& /*self*/) -> Expr {
    if (e->op != Op::read) return e->has_reads ? Expr() : e;
    const auto write = std::ranges::find(into.writes, &e->stage(), &Nest::Write::stage);
    if (write == into.writes.end()) return {};
    is_aligned = is_aligned && write->stage->pieces.size() == 1 && std::ranges::equal(write->indices, e->args);
    return write->value;
  });
  const Nest::Write& write = nest.writes[0];
  const Expr value = forward(rename(write.value));
  if (!is_aligned) return false;

  for (const Stage* stage : stages_of(into.reads())) --readers[stage];
  for (const Stage* stage : stages_of(nest.reads())) --readers[stage];
  into.writes.push_back({write.stage, rename(write.indices), value});
  into.origins.insert(nest.origins.begin(), nest.origins.end());
  for (const Stage* stage : stages_of(into.reads())) ++readers[stage];
  return true;
}

Rewriter flattener() {
  return Rewriter([](Expr e, Rewriter& self) -> Expr {
    if (e->op != Op::read) return e->has_reads ? Expr() : e;
    const Stage& stage = e->stage();
    return load(*stage.buffer, stage.first + dot(self(e->operands()), stage.strides));
  });
}

}  // namespace

std::set<const Stage*> stages_of(const Exprs& reads) {
  std::set<const Stage*> stages;
  for (const Expr read : reads) stages.insert(&read->stage());
  return stages;
}

Exprs Nest::reads() const {
  Exprs values;
  for (const Write& write : writes) values.push_back(write.value);
  return collect(values, Op::read);
}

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

ReaderCounts count_readers(Program& program) {
  ReaderCounts readers;
  const auto count = [&](Expr e) {
    for (const Stage* stage : stages_of(collect(e, Op::read))) ++readers[stage];
  };
  for_each_statement(program.body, [&](Statement& statement) {
    for_each_expr(statement, count);
    if (const auto* compute = std::get_if<Compute>(&statement)) {
      for (const Piece& piece : compute->stage->pieces) count(piece.value);
    }
  });
  return readers;
}

std::vector<Nest> build_nests(std::span<Stage* const> stages, ReaderCounts& readers) {
  std::vector<Nest> nests;
  std::unordered_map<const Stage*, size_t> last_writer;
  for (Stage* stage : stages) {
    for (const Piece& piece : stage->pieces) {
      Nest nest = nest_of(*stage, piece);
      // The earliest place for a piece is the last nest that it needs; the pieces of a stage stay in order.
      std::set<const Stage*> needed = stages_of(nest.reads());
      needed.insert(stage);
      std::optional<size_t> place;
      for (const Stage* other : needed) {
        if (const auto found = last_writer.find(other); found != last_writer.end())
          place = std::max(place.value_or(0), found->second);
      }
      if (!place || !try_absorb(nests[*place], nest, readers)) {
        // Independent values of one shape are likely to meet in a later stage, and then need not be stored.
        const bool joins_last = !nests.empty() && place != nests.size() - 1 && !nests.back().has_reduce() &&
                                try_absorb(nests.back(), nest, readers);
        if (!joins_last) nests.push_back(std::move(nest));
        place = nests.size() - 1;
      }
      last_writer[stage] = *place;
    }
  }
  for (Nest& nest : nests) {
    std::erase_if(nest.writes,
                  [&](const Nest::Write& write) { return !write.stage->buffer && readers[write.stage] == 0; });
  }
  std::erase_if(nests, [](const Nest& nest) { return nest.writes.empty(); });
  return nests;
}

Expr flatten(Expr e) { return flattener()(e); }

FlatNest flatten(const Nest& nest) {
  FlatNest flat{nest.axes};
  Rewriter to_loads = flattener();
  for (const auto& [stage, indices, value] : nest.writes) {
    flat.stores.push_back({stage->buffer, stage->first + dot(indices, stage->strides), to_loads(value)});
  }
  return flat;
}

}  // namespace clew::native
