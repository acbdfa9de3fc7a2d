#include "native/schedule/memory.h"

#include <algorithm>
#include <map>

#include "native/kernel/index.h"
#include "native/kernel/rewrite.h"
#include "native/runtime/guard.h"

namespace clew::native {
namespace {

constexpr int64_t kMaxStackBuffer = 1024, kMaxStack = 32 * kMaxStackBuffer;

struct Life {
  Buffer* buffer = nullptr;
  int first = -1, last = -1;
  Expr size;
  /// The most elements ever reserved, or -1 if that is not fixed.
  int64_t fixed_size = 0;
  Life* partner = nullptr;
};

class MemoryPlanner {
 public:
  void scan(Block& block) {
    for (Statement& statement : block) {
      const int start = ++now_;
      for_each_expr(statement, [&](Expr e) {
        for (const Expr load : collect(e, Op::load)) mention(load->buffer());
      });
      match(
          statement,
          [&](Kernel& s) {
            for (Buffer* buffer : buffers_in(s.body)) mention(*buffer);
          },
          [&](Stores& s) {
            for (const Store& store : s.stores) mention(*store.buffer);
          },
          [&](Reserve& s) { reserve(s); },
          [&](Advance& s) {
            mention(*s.current).partner = &mention(*s.next);
            mention(*s.next).partner = &mention(*s.current);
          },
          [&](External& s) {
            for (const Stage* operand : s.operands) mention(*operand->buffer);
          },
          [&](Branch& s) { scan(s.then), scan(s.otherwise); }, [&](While& s) { scan_loop(s, start); },
          [](auto& /*other*/) {});
    }
  }

  void place(Program& program) {
    std::vector<Life*> lives;
    for (auto& [id, life] : lives_) {
      if (life.buffer->kind == Buffer::Kind::temporary) lives.push_back(&life);
    }
    std::ranges::stable_sort(lives, {}, &Life::first);
    int64_t stack = 0;
    std::multimap<int, Life*> live;
    std::vector<Life*> free;
    for (Life* life : lives) {
      if (life->buffer->kind != Buffer::Kind::temporary || try_stack(*life, stack)) continue;
      for (; !live.empty() && live.begin()->first < life->first; live.erase(live.begin()))
        free.push_back(live.begin()->second);
      // A slot of the same size wastes nothing, and the one freed last is likeliest to be in cache.
      auto reused = std::ranges::find(free.rbegin(), free.rend(), life->size, &Life::size);
      if (reused == free.rend()) reused = free.rbegin();
      life->buffer->kind = Buffer::Kind::slot;
      life->buffer->index = free.empty() ? program.slots++ : (*reused)->buffer->index;
      if (!free.empty()) free.erase(std::next(reused).base());
      live.emplace(life->last, life);
    }
  }

 private:
  Life& mention(Buffer& buffer) {
    Life& life = lives_[buffer.id];
    if (!life.buffer) life = {&buffer, now_};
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
  void scan_loop(While& loop, int start) {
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
  static bool try_stack(Life& life, int64_t& stack) {
    Life& other = life.partner ? *life.partner : life;
    const int64_t size = std::max(life.fixed_size, other.fixed_size), bytes = size * bits_of(life.buffer->type) / 8;
    if (std::min(life.fixed_size, other.fixed_size) < 0 || other.buffer->kind == Buffer::Kind::slot ||
        bytes > kMaxStackBuffer || stack + bytes > kMaxStack || uses_guard_pages()) {
      return false;
    }
    for (Buffer* buffer : {life.buffer, other.buffer}) {
      buffer->kind = Buffer::Kind::stack;
      buffer->index = size;
    }
    stack += life.partner ? 2 * bytes : bytes;
    return true;
  }

  std::map<int, Life> lives_;
  std::vector<Life*> mentioned_;
  int now_ = 0, loop_start_ = 0;
};

}  // namespace

void plan_memory(Program& program) {
  MemoryPlanner planner;
  planner.scan(program.body);
  planner.place(program);
}

}  // namespace clew::native
