#include "native/passes/overwriting.h"

#include "native/kernel/index.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

using Stages = std::unordered_set<Stage*>;
/// The buffers that are to become one.
using Family = std::unordered_set<const Buffer*>;

/// What each statement of a block reads, and who writes each buffer.
struct Survey {
  std::unordered_map<const Statement*, std::vector<Stage*>> reads;
  std::unordered_map<const Buffer*, std::vector<Stage*>> writers;
  /// Those of the tensors that take turns.
  std::unordered_set<const Buffer*> advanced;

  Survey(Program& program, Block& block) {
    const std::vector<Stage*> all_needed = program.needed_stages();
    const Stages needed(all_needed.begin(), all_needed.end());
    for_each_statement(block, [&](Statement& statement) {
      std::vector<Stage*>& read = reads[&statement] = stages_read_by(exprs_of(statement));
      match(
          statement,
          [&](Compute& s) {
            if (needed.contains(s.stage)) read = stages_read_by(s.stage->values());
            if (const Buffer* buffer = program.buffer_of(*s.stage)) writers[buffer].push_back(s.stage);
          },
          [&](External& s) { read = s.operands; },
          [&](Advance& s) { advanced.insert({program.buffer_of(*s.current), program.buffer_of(*s.next)}); },
          [](auto& /*other*/) {});
    });
  }
};

/// Follows a block as if a family's buffers were one, to see whether each read would still get its value.
class Rehearsal {
 public:
  Rehearsal(const Program& program, const Survey& survey, const Family& family)
      : program_(program), survey_(survey), family_(family) {}

  bool succeeds(Block& block, const Buffer* first, const Buffer* last) {
    Flow flow{{first}};
    follow(block, flow);
    return is_right_ && flow.fresh.contains(last);
  }

  /// The stages that must be stored, as a reader would otherwise compute them after a scatter.
  const Stages& early() const { return early_; }

 private:
  struct Flow {
    /// The buffers whose contents the one memory has.
    Family fresh;
    /// The stages among `dependent_` that no scatter has followed.
    Stages unharmed;

    /// Keeps what holds in both, and tells whether that is less.
    bool meet(const Flow& other) {
      return std::erase_if(fresh, [&](const Buffer* buffer) { return !other.fresh.contains(buffer); }) +
                 std::erase_if(unharmed, [&](Stage* stage) { return !other.unharmed.contains(stage); }) >
             0;
    }
  };

  /// Tells whether the statement reads the family, or would once its operands are inlined.
  bool check_reads(const Statement& statement, const Flow& flow) {
    bool depends = false;
    for (Stage* stage : survey_.reads.at(&statement)) {
      if (const Buffer* buffer = program_.buffer_of(*stage); family_.contains(buffer)) {
        is_right_ = is_right_ && flow.fresh.contains(buffer);
        depends = true;
      } else if (flow.unharmed.contains(stage)) {
        depends = true;
      } else if (dependent_.contains(stage)) {
        early_.insert(stage);
      }
    }
    return depends;
  }

  void compute(const Statement& statement, Stage& stage, Flow& flow) {
    if (const Buffer* buffer = program_.buffer_of(stage); family_.contains(buffer)) {
      is_right_ = is_right_ && flow.fresh.contains(program_.buffer_of(*original_of(program_, stage)));
      flow.fresh.insert(buffer);
    } else if (check_reads(statement, flow) && program_.can_inline(stage)) {
      dependent_.insert(&stage), flow.unharmed.insert(&stage);
    }
  }

  void scatter(const Stores& stores, Flow& flow) {
    for (const Store& store : stores.stores) {
      if (!family_.contains(store.buffer)) continue;
      is_right_ = is_right_ && flow.fresh.contains(store.buffer);
      flow = {{store.buffer}};
    }
  }

  void follow(Block& block, Flow& flow) {
    for (Statement& statement : block) {
      if (!std::holds_alternative<Compute>(statement)) check_reads(statement, flow);
      match(
          statement, [&](Compute& s) { compute(statement, *s.stage, flow); }, [&](Stores& s) { scatter(s, flow); },
          [&](Branch& s) {
            Flow other = flow;
            follow(s.then, flow), follow(s.otherwise, other);
            flow.meet(other);
          },
          [&](While& s) {
            for (bool has_changed = true; has_changed;) {
              Flow after = flow;
              follow(s.body, after);
              has_changed = flow.meet(after);
            }
            check_reads(statement, flow);
          },
          [](auto& /*other*/) {});
    }
  }

  const Program& program_;
  const Survey& survey_;
  const Family& family_;
  Stages dependent_, early_;
  bool is_right_ = true;
};

/// Empty unless copies alone lead from one to the other.
Family family_of(const Program& program, const Survey& survey, const Advance& tensor) {
  const Buffer *first = program.buffer_of(*tensor.current), *last = program.buffer_of(*tensor.next);
  Family family{first};
  for (std::vector pending{last}; !pending.empty();) {
    const Buffer* buffer = pending.back();
    pending.pop_back();
    if (!family.insert(buffer).second) continue;
    const auto writers = survey.writers.find(buffer);
    const bool is_free = buffer == last || (buffer->as<place::Temporary>() && !survey.advanced.contains(buffer));
    if (!is_free || writers == survey.writers.end()) return {};
    for (const Stage* copy : writers->second) {
      const Stage* original = original_of(program, *copy);
      if (!original) return {};
      pending.push_back(program.buffer_of(*original));
    }
  }
  return family;
}

void merge(Program& program, Block& block, const Family& family, Buffer* kept) {
  for (auto& [stage, storage] : program.storage) {
    if (family.contains(storage.buffer)) storage.buffer = kept;
  }
  for_each<Stores>(block, [&](Stores& s) {
    for (Store& store : s.stores) store.buffer = family.contains(store.buffer) ? kept : store.buffer;
  });
}

void drop(Block& block, const Stages& copies) {
  std::erase_if(block, [&](const Statement& statement) {
    const auto* compute = std::get_if<Compute>(&statement);
    return compute && copies.contains(compute->stage);
  });
  for (Statement& statement : block) for_each_block(statement, [&](Block& inner) { drop(inner, copies); });
}

}  // namespace

Stage* original_of(const Program& program, const Stage& copy) {
  const auto stored = program.storage.find(&copy);
  if (copy.pieces.size() != 1 || stored == program.storage.end() || stored->second.keeps_contents) return nullptr;
  Expr value = copy.pieces[0].value;
  while (value->op == Op::read && program.can_inline(value->stage())) value = definition_of(value);
  if (value->op != Op::read || !program.buffer_of(value->stage())) return nullptr;
  Stage& source = value->stage();
  const Expr position = program.storage.at(&source).position(value->operands());
  const bool is_same =
      product_of(source.shape) == product_of(copy.shape) && position == stored->second.position(copy.pieces[0].axes);
  return is_same ? &source : nullptr;
}

void overwrite_in_place(Program& program, Block& block, std::span<const Advance> tensors) {
  std::optional<Survey> survey;
  Stages copies;
  for (const Advance& tensor : tensors) {
    if (tensor.next->shape != tensor.current->shape || !original_of(program, *tensor.next)) continue;
    if (!survey) survey.emplace(program, block);
    Buffer* kept = program.buffer_of(*tensor.current);
    const Family family = family_of(program, *survey, tensor);
    Rehearsal rehearsal(program, *survey, family);
    if (family.empty() || !rehearsal.succeeds(block, kept, program.buffer_of(*tensor.next))) continue;
    for (Stage* stage : rehearsal.early())
      program.storage[stage] = {&program.add_buffer(stage->type), dense_strides(stage->shape)};
    for (const Buffer* buffer : family) std::ranges::copy(survey->writers[buffer], std::inserter(copies, copies.end()));
    merge(program, block, family, kept);
  }
  for (Stage* copy : copies) copy->pieces.clear();
  drop(block, copies);
}

}  // namespace clew::native
