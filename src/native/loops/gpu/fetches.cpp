#include "native/loops/gpu/fetches.h"

#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

using Step = StatementOf<Kernel>;
using Steps = BlockOf<Kernel>;

template <class Visitor>
void for_all_within(Step& step, const Visitor& visitor) {
  visitor(step);
  for_each_block(step, [&](Steps& inner) { for_each_statement(inner, visitor); });
}

bool launches(Step& step) {
  bool found = false;
  for_all_within(step,
                 [&](Step& s) { found |= std::holds_alternative<Kernel>(s) && std::get<Kernel>(s).routine->grid; });
  return found;
}

/// Calls `visitor(buffer, writes)` for each buffer that a statement itself reads or writes.
void for_each_use(Step& step, const Program& program, const std::function<void(Buffer*, bool)>& visitor) {
  for (const Expr e : collect(exprs_of(step), Op::load)) visitor(&e->buffer(), false);
  match(
      step,
      [&](Kernel& s) {
        for (size_t i = 0; i < s.buffers.size(); ++i)
          visitor(s.buffers[i], s.routine->written.contains(s.routine->buffers[i]));
      },
      [&](Stores& s) {
        for (const Store& store : s.stores) visitor(store.buffer, true);
      },
      [&](External& s) {
        for (const Stage* operand : s.operands) visitor(program.buffer_of(*operand), false);
      },
      [](auto& /*other*/) {});
}

/// The buffers that have other memory after a statement.
std::vector<Buffer*> moved_by(const Step& step, const Program& program) {
  std::vector<Buffer*> moved;
  if (const auto* s = std::get_if<Reserve>(&step)) moved = {s->buffer};
  if (const auto* s = std::get_if<Advance>(&step)) moved = {program.buffer_of(*s->current)};
  if (const auto* s = std::get_if<External>(&step)) {
    for (const Stage* result : s->results) moved.push_back(program.buffer_of(*result));
  }
  return moved;
}

class Fetcher {
 public:
  explicit Fetcher(LoopProgram& program) : program_(program) {}

  void add_to(Steps& block) {
    for (Step& step : std::exchange(block, {})) {
      const bool is_launch = std::holds_alternative<Kernel>(step) && launches(step), is_whole = !launches(step);
      const std::vector<Fetch> fetches = is_launch ? std::vector<Fetch>() : fetches_for(step, is_whole);
      block.insert(block.end(), fetches.begin(), fetches.end());
      if (!is_whole) for_each_block(step, [&](Steps& inner) { add_to(inner); });
      if (is_whole) for_each_block(step, [&](Steps& inner) { fetch_again(inner, fetches); });
      if (auto* loop = std::get_if<WhileOf<Kernel>>(&step); loop && !is_whole)
        loop->body.insert(loop->body.end(), fetches.begin(), fetches.end());
      if (is_whole && does_work(step)) ++program_.host_share.steps;
      block.push_back(std::move(step));
    }
  }

 private:
  /// Neither the state nor anything outside the call may change after a check has failed.
  std::vector<Fetch> fetches_for(Step& step, bool with_its_blocks) const {
    std::vector<Fetch> fetches;
    const auto add = [&](Buffer* buffer, bool writes) {
      const auto found = std::ranges::find(fetches, buffer, &Fetch::buffer);
      (found == fetches.end() ? fetches.emplace_back(buffer) : *found).writes |= writes;
    };
    const auto note = [&](Step& s) {
      if (std::holds_alternative<External>(s)) add(nullptr, false);
      for_each_use(s, program_.source, [&](Buffer* buffer, bool writes) {
        if (program_.mirror_of(*buffer)) return add(buffer, writes);
        if (writes && buffer->as<place::State>()) add(nullptr, false);
      });
    };
    with_its_blocks ? for_all_within(step, note) : note(step);
    return fetches;
  }

  void fetch_again(Steps& block, std::span<const Fetch> fetches) const {
    for (Step& step : std::exchange(block, {})) {
      for_each_block(step, [&](Steps& inner) { fetch_again(inner, fetches); });
      const std::vector<Buffer*> moved = moved_by(step, program_.source);
      block.push_back(std::move(step));
      for (const Fetch& fetch : fetches) {
        if (std::ranges::count(moved, fetch.buffer) > 0) block.emplace_back(fetch);
      }
    }
  }

  /// Whether it makes a tensor, and does not only keep sizes and places.
  bool does_work(Step& step) const {
    bool found = false;
    for_all_within(step, [&](Step& s) {
      found |= std::holds_alternative<External>(s);
      for_each_use(s, program_.source, [&](Buffer* buffer, bool writes) {
        found |= writes && (program_.mirror_of(*buffer) || !buffer->as<place::State>());
      });
    });
    return found;
  }

  LoopProgram& program_;
};

/// Follows a call as the runtime would, with two trips of each loop.
class CopyCounter {
 public:
  explicit CopyCounter(LoopProgram& program) : program_(program), share_(program.host_share) {}

  void count() {
    follow(program_.body);
    for (const Stage* output : program_.source.outputs) {
      const Buffer* buffer = program_.source.buffer_of(*output);
      if (buffer->as<place::Output>()) use(buffer, Side::host, false);
    }
  }

 private:
  enum class Side : uint8_t { neither, host, device, both };

  Side& side_of(const Buffer* buffer) {
    const Side first = buffer->as<place::Input>()   ? Side::host
                       : buffer->as<place::State>() ? Side::device
                                                    : Side::neither;
    return sides_.try_emplace(buffer, first).first->second;
  }

  void use(const Buffer* buffer, Side user, bool writes) {
    if (!buffer || !program_.mirror_of(*buffer)) return;
    Side& side = side_of(buffer);
    const bool copies = side != user && side != Side::neither && side != Side::both;
    if (copies) ++(is_repeating_ ? share_.repeated : user == Side::device ? share_.uploads : share_.downloads);
    side = writes || side == Side::neither ? user : copies ? Side::both : side;
  }

  void follow(Steps& block) {
    const Program& source = program_.source;
    for (Step& step : block) {
      match(
          step, [&](Fetch& s) { use(s.buffer, Side::host, s.writes); },
          [&](Kernel& s) {
            if (s.routine->grid)
              for_each_use(step, source, [&](Buffer* buffer, bool writes) { use(buffer, Side::device, writes); });
          },
          [&](Reserve& s) { side_of(s.buffer) = s.keeps_contents ? side_of(s.buffer) : Side::neither; },
          [&](Advance& s) { side_of(source.buffer_of(*s.current)) = side_of(source.buffer_of(*s.next)); },
          [&](External& /*s*/) {
            for (const Buffer* result : moved_by(step, source)) side_of(result) = Side::host;
          },
          [&](BranchOf<Kernel>& s) { follow(s.then), follow(s.otherwise); },
          [&](WhileOf<Kernel>& s) {
            follow(s.body);
            if (!std::exchange(is_repeating_, true)) follow(s.body), is_repeating_ = false;
          },
          [](auto& /*other*/) {});
    }
  }

  LoopProgram& program_;
  HostShare& share_;
  std::unordered_map<const Buffer*, Side> sides_;
  bool is_repeating_ = false;
};

}  // namespace

void add_fetches(LoopProgram& program) {
  Fetcher(program).add_to(program.body);
  CopyCounter(program).count();
}

}  // namespace clew::native
