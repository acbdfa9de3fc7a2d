#include "native/schedule/grouping.h"

#include <algorithm>

#include "native/kernel/bounds.h"
#include "native/kernel/index.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

/// With less work than this inside, the shared loops are better vectorised. With more, they must suffice for threads.
constexpr double kLeastInnerWork = 12, kMostInnerWork = 1 << 16;
constexpr int64_t kEnoughTasks = 4;
constexpr size_t kMaxNests = 48;

struct Member {
  Nest nest;
  /// The leading axes that the nest can give up without losing its vectors or its tiles.
  size_t spare;
  /// The reductions' steps for one element.
  double steps = 1;

  Member(Nest given, size_t vector_axis) : nest(std::move(given)), spare(vector_axis) {
    for (const Nest::Write& write : nest.writes) {
      for (const Expr choice : collect(write.value, Op::select)) {
        // An axis that picks between values has to be unrolled, perhaps once it has been split.
        const Expr condition = choice->args[0];
        if (condition->op != Op::equal || !condition->is_size || condition->axes.size() != 1) continue;
        spare = std::min<size_t>(spare, std::ranges::find(nest.axes, condition->axes[0]) - nest.axes.begin());
      }
      for (const Expr reduction : collect(write.value, Op::reduce)) {
        steps += estimate(product_of(extents_of(reduction->reduced_axes())));
        for (const Expr read : collect(reduction, Op::read)) {
          if (std::ranges::none_of(reduction->reduced_axes(), [&](Expr axis) { return read.uses(axis); })) continue;
          const auto reused = std::ranges::find_if_not(nest.axes, [&](Expr axis) { return read.uses(axis); });
          spare = std::min<size_t>(spare, reused - nest.axes.begin());
        }
      }
    }
  }

  /// A little scalar work for each row is fine, beside the vector work of others.
  bool can_share(size_t depth) const { return depth <= spare || (depth == nest.axes.size() && !nest.has_reduce()); }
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

bool try_join(OpenGroup& group, const Member& member, const Exprs& reads) {
  if (group.members.size() >= kMaxNests) return false;
  size_t depth = group.depth;
  for (const Member& other : group.members) depth = std::min(depth, aligned_depth(other.nest, member.nest, reads));
  for (; depth > 0; --depth) {
    bool can_share = member.can_share(depth);
    double work = member.inner_work(depth);
    for (const Member& other : group.members) {
      can_share = can_share && other.can_share(depth);
      work = std::max(work, other.inner_work(depth));
    }
    int64_t tasks = 1;
    for (const Expr extent : extents_of(Indices(member.nest.axes).first(depth))) {
      tasks *= std::min(extent.integer().value_or(1), kEnoughTasks);
    }
    const bool keeps_depth = group.members.size() == 1 || depth == group.depth;
    const bool is_row = depth + 1 >= std::max(member.nest.axes.size(), group.members[0].nest.axes.size());
    if (can_share && work >= kLeastInnerWork &&
        (tasks >= kEnoughTasks || (keeps_depth && (is_row || group.members.size() > 1) && work <= kMostInnerWork))) {
      group.depth = depth;
      group.members.push_back(member);
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<Group> group_nests(std::vector<Nest> nests, std::span<const size_t> vector_axes) {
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

    if (!place || !try_join(open[*place], member, reads)) {
      // A nest that needs nothing of the group at hand may yet feed the rest of it.
      const bool joins_last = !open.empty() && place != open.size() - 1 && open.back().members.size() > 1 &&
                              member.can_share(open.back().depth) && try_join(open.back(), member, reads);
      if (!joins_last) open.push_back({{member}, member.nest.axes.size()});
      place = open.size() - 1;
    }
    for (const Nest::Write& write : member.nest.writes) last_writer[write.stage] = *place;
  }

  std::vector<Group> groups;
  for (OpenGroup& group : open) {
    groups.push_back({.depth = group.members.size() > 1 ? group.depth : 0});
    for (Member& member : group.members) groups.back().nests.push_back(std::move(member.nest));
  }
  return groups;
}

}  // namespace clew::native
