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
  /// The same where an axis may be shared in blocks, which keeps tiles along it.
  size_t whole_from;
  bool multiplies_data = false, multiplies_weights = false;

  Member(Nest given, size_t vector_axis) : nest(std::move(given)), free_depth(vector_axis) {
    const auto keep_from = [&](const auto& is_needed) {
      free_depth = std::min<size_t>(free_depth, std::ranges::find_if(nest.axes, is_needed) - nest.axes.begin());
    };
    for (const Expr choice : collect(nest.values(), Op::pick))
      keep_from([&](Expr axis) { return choice->args[0].uses(axis); });
    whole_from = free_depth;
    for (const Reduction& reduction : reductions_in(nest.values())) {
      steps += estimate(product_of(extents_of(reduction.axes())));
      keep_from([&](Expr axis) { return reduction.is_reused_along(axis); });
      const bool has_weights = std::ranges::any_of(reduction.operands, [](Expr x) { return x->stage().is_constant; });
      (has_weights ? multiplies_weights : multiplies_data) |= reduction.reuses_all();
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
  /// The leading loops that all members agree on.
  size_t aligned = depth;
};

/// Whether the axis after the shared ones is worth sharing in blocks: it has the many rows of products of data, as in
/// attention, and what passes between those would not stay in cache. Weights are better kept there than such rows.
bool has_blocks(std::span<const Member> members, size_t depth, size_t aligned) {
  if (aligned <= depth || members[0].nest.axes[depth]->extent->bounds.high < 4 * cost::kBlockRows) return false;
  const auto allows = [&](const Member& member) {
    const bool is_small_map = member.nest.axes.size() == depth + 1 && !member.nest.has_reduce();
    return member.can_share(depth) && (depth < member.whole_from || is_small_map) && !member.multiplies_weights;
  };
  const auto needs = [&](const Member& member) { return member.multiplies_data && member.free_depth == depth; };
  return std::ranges::all_of(members, allows) && std::ranges::any_of(members, needs);
}

/// The last of the members is the one that would join.
bool is_worth_sharing(std::span<const Member> members, size_t depth, size_t depth_so_far) {
  double work = 0;
  for (const Member& member : members) {
    if (!member.can_share(depth)) return false;
    work = std::max(work, member.inner_work(depth));
  }
  if (work < cost::kLeastInnerWork) return false;

  int64_t tasks = 1;
  for (const Expr extent : extents_of(Indices(members[0].nest.axes).first(depth)))
    tasks *= std::min(extent.integer().value_or(1), cost::kEnoughTasks);
  if (tasks >= cost::kEnoughTasks) return true;
  // There may be too few trips for threads, so each must be small, and a group keeps the depth that it has.
  if (work > cost::kMostInnerWork) return false;
  if (members.size() > 2) return depth == depth_so_far;
  return depth + 1 >= std::max(members[0].nest.axes.size(), members[1].nest.axes.size());
}

bool try_join(OpenGroup& group, const Member& member, const Exprs& reads, Picker& picker) {
  std::vector<Member>& members = group.members;
  if (members.size() >= kMaxNests) return false;
  size_t aligned = group.aligned;
  for (const Member& other : members) aligned = std::min(aligned, aligned_depth(other.nest, member.nest, reads));
  // A group does not give up its blocks for one more nest.
  const bool had_blocks = members.size() > 1 && has_blocks(members, group.depth, group.aligned);
  members.push_back(member);
  for (size_t depth = std::min(group.depth, aligned) + 1; depth-- > 0;) {
    if (has_blocks(members, depth, aligned) ||
        (depth > 0 && picker.decide(!had_blocks && is_worth_sharing(members, depth, group.depth)))) {
      group.depth = depth, group.aligned = aligned;
      return true;
    }
  }
  members.pop_back();
  return false;
}

int64_t block_of(const OpenGroup& group, Picker& picker) {
  const auto picks = [](const Member& member) { return !collect(member.nest.values(), Op::pick).empty(); };
  if (group.aligned <= group.depth || std::ranges::any_of(group.members, picks)) return 0;
  return picker.number<int64_t>(has_blocks(group.members, group.depth, group.aligned) ? cost::kBlockRows : 0, 0, 7);
}

}  // namespace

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
    groups.push_back(group.members.size() > 1 ? SharedLoops{{}, group.depth, block_of(group, picker)} : SharedLoops());
    for (Member& member : group.members) groups.back().nests.push_back(std::move(member.nest));
  }
  return groups;
}

}  // namespace clew::native
