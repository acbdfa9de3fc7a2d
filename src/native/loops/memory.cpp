#include "native/loops/memory.h"

#include <algorithm>
#include <map>

#include "native/kernel/index.h"
#include "native/kernel/rewrite.h"
#include "native/runtime/guard.h"

namespace clew::native {
namespace {

constexpr int64_t kMaxStackBuffer = 1024;

struct Life {
  Buffer* buffer = nullptr;
  int first = -1, last = -1;
  Expr size;
  /// The most elements ever reserved, or -1 if that is not fixed.
  int64_t fixed_size = 0;
  Life* partner = nullptr;
  bool is_on_device = false;

  bool is_mirrored() const { return is_on_device || (partner && partner->is_on_device); }
};

class MemoryPlanner {
 public:
  explicit MemoryPlanner(LoopProgram& program) : program_(program) {}

  void scan(BlockOf<Kernel>& block) {
    const auto mention_stage = [&](const Stage* stage) -> Life& { return mention(*program_.source.buffer_of(*stage)); };
    for (StatementOf<Kernel>& statement : block) {
      const int start = ++now_;
      for (const Expr load : collect(exprs_of(statement), Op::load)) mention(load->buffer());
      match(
          statement,
          [&](Kernel& s) {
            for (Buffer* buffer : s.buffers) mention(*buffer).is_on_device |= s.routine->grid.has_value();
          },
          [&](Stores& s) {
            for (const Store& store : s.stores) mention(*store.buffer);
          },
          [&](Reserve& s) { reserve(s); },
          [&](Advance& s) {
            mention_stage(s.current).partner = &mention_stage(s.next);
            mention_stage(s.next).partner = &mention_stage(s.current);
          },
          [&](External& s) { std::ranges::for_each(s.operands, mention_stage); },
          [&](BranchOf<Kernel>& s) { scan(s.then), scan(s.otherwise); },
          [&](WhileOf<Kernel>& s) { scan_loop(s, start); }, [](auto& /*other*/) {});
    }
  }

  /// Those that a GPU uses take turns only among themselves.
  void place_all(bool are_mirrored) {
    int64_t stack = 0;
    std::multimap<int, Life*> live;
    std::vector<Life*> free;
    for (Life* life : by_start()) {
      if (!life->buffer->as<place::Temporary>() || life->is_mirrored() != are_mirrored) continue;
      if (!are_mirrored && try_stack(*life, stack)) continue;
      for (; !live.empty() && live.begin()->first < life->first; live.erase(live.begin()))
        free.push_back(live.begin()->second);
      // A slot of the same size wastes nothing, and the one freed last is likeliest to be in cache.
      auto reused = std::ranges::find(free.rbegin(), free.rend(), life->size, &Life::size);
      if (reused == free.rend()) reused = free.rbegin();
      life->buffer->place = !free.empty()  ? (*reused)->buffer->place
                            : are_mirrored ? Place(place::Mirrored{program_.mirrored++})
                                           : place::Slot{program_.slots++};
      if (!free.empty()) free.erase(std::next(reused).base());
      live.emplace(life->last, life);
    }
  }

 private:
  std::vector<Life*> by_start() {
    std::vector<Life*> all;
    for (Life& life : lives_) all.push_back(&life);
    std::ranges::stable_sort(all, {}, &Life::first);
    return all;
  }

  Life& mention(Buffer& buffer) {
    Life*& known = life_of_[&buffer];
    if (!known) known = &lives_.emplace_back(&buffer, now_);
    Life& life = *known;
    life.last = now_;
    mentioned_.push_back(&life);
    return life;
  }

  void reserve(const Reserve& s) {
    Life& life = mention(*s.buffer);
    life.size = product_of(s.shape);
    const bool is_small =
        std::ranges::all_of(s.shape, [](Expr size) { return size.integer() && size->value <= kMaxStackBuffer; });
    life.fixed_size =
        is_small && s.shape.size() < 7 && life.fixed_size >= 0 ? std::max(life.fixed_size, life.size->value) : -1;
    if (s.keeps_contents) life.first = std::min(life.first, loop_start_);
  }

  /// What is live when a loop starts and is used inside must last through every trip.
  void scan_loop(WhileOf<Kernel>& loop, int start) {
    const size_t before = mentioned_.size();
    const int outer = std::exchange(loop_start_, start);
    scan(loop.body);
    loop_start_ = outer;
    ++now_;
    for (Life* life : std::span(mentioned_).subspan(before)) {
      if (life->first <= start) life->last = now_;
    }
  }

  /// Two buffers that take turns go to the same kind of place.
  bool try_stack(Life& life, int64_t& stack) const {
    Life& other = life.partner ? *life.partner : life;
    const int64_t size = std::max(life.fixed_size, other.fixed_size), bytes = size * bits_of(life.buffer->type) / 8;
    if (std::min(life.fixed_size, other.fixed_size) < 0 || other.buffer->as<place::Slot>() || bytes > kMaxStackBuffer ||
        stack + bytes > program_.machine.stack_bytes || uses_guard_pages()) {
      return false;
    }
    life.buffer->place = other.buffer->place = place::Stack{size};
    stack += life.partner ? 2 * bytes : bytes;
    return true;
  }

  LoopProgram& program_;
  std::deque<Life> lives_;
  std::unordered_map<const Buffer*, Life*> life_of_;
  std::vector<Life*> mentioned_;
  int now_ = 0, loop_start_ = 0;
};

}  // namespace

void plan_memory(LoopProgram& program) {
  MemoryPlanner planner(program);
  planner.scan(program.body);
  planner.place_all(false), planner.place_all(true);
}

}  // namespace clew::native
