#include "native/schedule/kernels.h"

#include <fmt/format.h>

#include <algorithm>

#include "native/kernel/arithmetic.h"
#include "native/kernel/bounds.h"
#include "native/kernel/rewrite.h"
#include "native/runtime/abi.h"
#include "native/schedule/axes.h"
#include "native/schedule/packing.h"
#include "native/schedule/tiling.h"

namespace clew::native {
namespace {

constexpr int64_t kMaxLocalBytes = 4096, kCacheLine = 64;

std::pair<Expr, Expr> all_of(Expr count) { return {0, count}; }

/// Lets threads share a kernel's loops, if it can have enough work for that.
Share sharing(Kernel& kernel) {
  if (kernel.work->bounds.high < CLEW_PARALLEL_WORK) return all_of;
  return [&kernel](Expr count) -> std::pair<Expr, Expr> {
    if (count.is(1) || kernel.ranges.size() == CLEW_MAX_RANGES) return all_of(count);
    const auto& range = kernel.ranges.emplace_back(new_size(), new_size(), count);
    return {range.begin, range.end};
  };
}

struct PlannedNest {
  FlatNest nest;
  Plan plan;
  bool is_packing = false;

  std::string describe() const { return (is_packing ? "packs an operand: " : "") + plan.describe(nest); }
};

class GroupEmitter {
 public:
  GroupEmitter(const Group& group, Program& program, Block& out) : group_(group), program_(program), out_(out) {
    shared_ = new_axes(extents_of(Indices(group.nests[0].axes).first(group.depth)));
  }

  void reserve(const ReaderCounts& readers, std::set<const Stage*>& reserved) {
    ReaderCounts inside;
    std::unordered_map<const Stage*, size_t> writes;
    for (const Nest& nest : group_.nests) {
      for (const Stage* stage : stages_of(nest.reads())) ++inside[stage];
      for (const Nest::Write& write : nest.writes) ++writes[write.stage];
    }
    for (const Nest& nest : group_.nests) {
      for (const Nest::Write& write : nest.writes) {
        Stage& stage = *write.stage;
        if (!reserved.insert(&stage).second) continue;
        const bool stays_inside = !stage.is_pinned && group_.depth > 0 && writes[&stage] == stage.pieces.size() &&
                                  inside[&stage] == readers.at(&stage);
        if (stays_inside) {
          contract(stage, write.indices, Indices(nest.axes).first(group_.depth));
        } else {
          out_.emplace_back(Reserve{stage.buffer, stage.shape, stage.appends});
        }
      }
    }
  }

  void emit() {
    std::vector<PlannedNest> steps;
    std::set<int> origins;
    for (const Nest& nest : group_.nests) {
      origins.insert(nest.origins.begin(), nest.origins.end());
      FlatNest flat = flatten(nest);
      Rewriter share = substitution(Indices(nest.axes).first(group_.depth), shared_);
      flat.rewrite([&](Expr e) { return share(e); });
      flat.axes.erase(flat.axes.begin(), flat.axes.begin() + std::ssize(shared_));
      normalise_axes(flat);
      Plan plan = plan_nest(flat, program_.target);
      const auto place = [&](Buffer& buffer, Expr size) { return reserve_scratch(buffer, size); };
      for (Packing& packing : pack_operands(flat, plan, program_, place)) {
        steps.push_back({std::move(packing.copy), std::move(packing.plan), true});
      }
      steps.push_back({std::move(flat), plan});
    }
    if (!shared_.empty()) return emit_shared(steps, origins);
    for (const PlannedNest& step : steps) {
      Kernel kernel{.work = work_of(step.nest, step.plan), .origins = origins, .notes = {step.describe()}};
      kernel.body = tile_nest(step.nest, step.plan, sharing(kernel));
      out_.emplace_back(std::move(kernel));
    }
  }

 private:
  /// Memory for one trip of the shared loops, on each thread. Gives the position at which this thread's starts.
  Expr reserve_scratch(Buffer& buffer, Expr size) {
    const int64_t bytes = bits_of(buffer.type) / 8;
    if (shared_.empty()) {
      out_.emplace_back(Reserve{&buffer, {size}});
      return 0;
    }
    if (size.integer() && size->value * bytes <= kMaxLocalBytes) {
      buffer.kind = Buffer::Kind::local;
      buffer.index = size->value;
      return 0;
    }
    const Expr padded = ceil_div(size, kCacheLine / bytes) * (kCacheLine / bytes);
    out_.emplace_back(Reserve{&buffer, {program_.workers, padded}});
    return program_.worker * padded;
  }

  /// Drops the shared axes from a stage that is used up within a trip.
  void contract(Stage& stage, const Exprs& indices, Indices shared) {
    // Only the order of the other axes in memory is kept, which has at most one of them moved innermost.
    const size_t rank = stage.shape.size();
    size_t innermost = rank;
    for (size_t dim = 0; dim < rank; ++dim) {
      if (stage.strides[dim].is(1) && !stage.shape[dim].is(1)) innermost = dim;
    }
    Expr size = 1;
    const auto lay = [&](size_t dim) {
      const bool is_shared = std::ranges::find(shared, indices[dim]) != shared.end();
      stage.strides[dim] = is_shared ? Expr(0) : size;
      if (!is_shared) size = size * stage.shape[dim];
    };
    if (innermost < rank) lay(innermost);
    for (size_t dim = rank; dim-- > 0;) {
      if (dim != innermost) lay(dim);
    }
    stage.first = reserve_scratch(*stage.buffer, size);
  }

  void emit_shared(const std::vector<PlannedNest>& steps, const std::set<int>& origins) {
    Kernel kernel{
        .work = 0, .origins = origins, .notes = {fmt::format("{} shared outer loops around:", shared_.size())}};
    for (const PlannedNest& step : steps) {
      kernel.work = kernel.work + work_of(step.nest, step.plan) + 8;
      kernel.notes.push_back("  " + step.describe());
      std::ranges::move(tile_nest(step.nest, step.plan, all_of), std::back_inserter(kernel.body));
    }
    kernel.work = kernel.work * product_of(extents_of(shared_));
    const Share share = sharing(kernel);
    std::vector<std::pair<Expr, Expr>> ranges;
    for (const Expr axis : shared_) ranges.push_back(share(axis->extent));
    for (size_t i = shared_.size(); i-- > 0;) {
      Block inner = std::exchange(kernel.body, {});
      kernel.body.emplace_back(For{shared_[i], ranges[i].first, ranges[i].second, std::move(inner)});
    }
    out_.emplace_back(std::move(kernel));
  }

  const Group& group_;
  Program& program_;
  Block& out_;
  Exprs shared_;
};

}  // namespace

void emit_group(const Group& group, const ReaderCounts& readers, std::set<const Stage*>& reserved, Program& program,
                Block& out) {
  GroupEmitter emitter(group, program, out);
  emitter.reserve(readers, reserved);
  emitter.emit();
}

}  // namespace clew::native
