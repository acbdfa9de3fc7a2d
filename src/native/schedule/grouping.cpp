#include "native/schedule/grouping.h"

#include <algorithm>

#include "native/kernel/bounds.h"
#include "native/kernel/index.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"

namespace clew::native {
namespace {

/// Bounds the length of a kernel, and with it LLVM's time.
constexpr size_t kMaxNests = 48;

struct Member {
  Nest nest;
  /// The leading axes that the nest can share without losing its vectors, its tiles or an axis to unroll.
  size_t free_depth;
  /// The reductions' steps for one element.
  double steps = 1;

  Member(Nest given, size_t vector_axis) : nest(std::move(given)), free_depth(vector_axis) {
    const auto keep_from = [&](const auto& is_needed) {
      free_depth = std::min<size_t>(free_depth, std::ranges::find_if(nest.axes, is_needed) - nest.axes.begin());
    };
    for (const Expr choice : collect(nest.values(), Op::pick))
      keep_from([&](Expr axis) { return choice->args[0].uses(axis); });
    for (const Reduction& reduction : reductions_in(nest.values())) {
      steps += estimate(product_of(extents_of(reduction.axes())));
      keep_from([&](Expr axis) { return reduction.is_reused_along(axis); });
    }
  }

  /// A little scalar work for each row is fine, beside the vector work of others.
  bool can_share(size_t depth) const {
    return depth <= free_depth || (depth == nest.axes.size() && !nest.has_reduce());
  }
  double inner_work(size_t depth) const {
    return steps * estimate(product_of(extents_of(Indices(nest.axes).subspan(depth))));
  }
};

struct OpenGroup {
  std::vector<Member> members;
  size_t depth;
};

/// How many leading loops the two agree on, with the reader using only what the writer made in the same trip.
size_t aligned_depth(const Nest& writer, const Nest& reader, const Exprs& reads) {
  size_t depth = 0;
  for (; depth < std::min(writer.axes.size(), reader.axes.size()); ++depth) {
    if (writer.axes[depth]->extent != reader.axes[depth]->extent) break;
    for (const Nest::Write& write : writer.writes) {
      const auto dim = std::ranges::find(write.indices, writer.axes[depth]);
      for (const Expr read : reads) {
        if (&read->stage() != write.stage) continue;
        if (dim == write.indices.end() || read->args[dim - write.indices.begin()] != reader.axes[depth]) return depth;
      }
    }
  }
  return depth;
}

bool is_worth_sharing(const OpenGroup& group, const Member& member, size_t depth) {
  if (!member.can_share(depth)) return false;
  double work = member.inner_work(depth);
  for (const Member& other : group.members) {
    if (!other.can_share(depth)) return false;
    work = std::max(work, other.inner_work(depth));
  }
  if (work < cost::kLeastInnerWork) return false;

  int64_t tasks = 1;
  for (const Expr extent : extents_of(Indices(member.nest.axes).first(depth)))
    tasks *= std::min(extent.integer().value_or(1), cost::kEnoughTasks);
  if (tasks >= cost::kEnoughTasks) return true;
  // There may be too few trips for threads, so each must be small, and a group keeps the depth that it has.
  if (work > cost::kMostInnerWork) return false;
  if (group.members.size() > 1) return depth == group.depth;
  return depth + 1 >= std::max(member.nest.axes.size(), group.members[0].nest.axes.size());
}

bool try_join(OpenGroup& group, const Member& member, const Exprs& reads, Picker& picker) {
  if (group.members.size() >= kMaxNests) return false;
  size_t depth = group.depth;
  for (const Member& other : group.members) depth = std::min(depth, aligned_depth(other.nest, member.nest, reads));
  while (depth > 0 && !picker.decide(is_worth_sharing(group, member, depth))) --depth;
  if (depth == 0) return false;
  group.depth = depth;
  group.members.push_back(member);
  return true;
}

}  // namespace

std::vector<SharedLoops> group_nests(std::vector<Nest> nests, std::span<const size_t> vector_axes, Picker& picker) {
  std::vector<OpenGroup> open;
  std::unordered_map<const Stage*, size_t> last_writer;
  for (size_t i = 0; i < nests.size(); ++i) {
    Member member(std::move(nests[i]), vector_axes[i]);
    const Exprs reads = member.nest.reads();
    std::optional<size_t> place;
    const auto follow = [&](const Stage* stage) {
      if (const auto found = last_writer.find(stage); found != last_writer.end())
        place = std::max(place.value_or(0), found->second);
    };
    for (const Expr read : reads) follow(&read->stage());
    for (const Nest::Write& write : member.nest.writes) follow(write.stage);

    if (!place || !try_join(open[*place], member, reads, picker)) {
      // A nest that needs nothing of the group at hand may yet feed the rest of it.
      const bool joins_last = !open.empty() && place != open.size() - 1 && open.back().members.size() > 1 &&
                              member.can_share(open.back().depth) && try_join(open.back(), member, reads, picker);
      if (!joins_last) open.push_back({{member}, member.nest.axes.size()});
      place = open.size() - 1;
    }
    for (const Nest::Write& write : member.nest.writes) last_writer[write.stage] = *place;
  }

  std::vector<SharedLoops> groups;
  for (OpenGroup& group : open) {
    groups.push_back({.depth = group.members.size() > 1 ? group.depth : 0});
    for (Member& member : group.members) groups.back().nests.push_back(std::move(member.nest));
  }
  return groups;
}

}  // namespace clew::native
