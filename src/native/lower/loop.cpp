#include "native/lower/loop.h"

#include <algorithm>

#include "native/kernel/rewrite.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// One size of the state, and what is supposed about it.
struct Size {
  /// Each is tried in turn, until the body bears it out.
  enum Kind : uint8_t { fixed, never_smaller, free } kind = fixed;
  /// At the start of the loop, and of a trip.
  Expr initial, current;
  /// What a trip added to it in each attempt so far.
  Exprs growth;
  /// Set if it is supposed to stay a constant apart from another, as the lengths of caches and their mask do.
  const Size* leader = nullptr;

  bool has_symbol() const { return kind != fixed && !leader; }

  /// Follows one of `leaders` if it can, and otherwise joins them.
  void start_attempt(std::vector<const Size*>& leaders) {
    if (kind == fixed) return;
    for (const Size* other : leaders) {
      leader = other;
      current = other->current + (initial - other->initial);
      if (growth == other->growth && (initial - other->initial).integer() && current->bounds.low >= 0) return;
    }
    leader = nullptr;
    current = new_size(kind == free ? 0 : std::max<int64_t>(initial->bounds.low, 0));
    leaders.push_back(this);
  }

  /// Whether a trip that ends with this size bears out what is supposed. If not, the next attempt supposes less.
  bool review(Expr next) {
    growth.push_back(next - current);
    if (leader) return growth == leader->growth;
    if (kind == free || (kind == fixed ? next == current : next->bounds.low >= current->bounds.low)) return true;
    kind = kind == fixed ? never_smaller : free;
    return false;
  }
};

class LoopLowering {
 public:
  LoopLowering(Builder& b, const Lazies& initial, const LoopBody& body) : b_(b), initial_(initial), body_(body) {
    for (const Lazy x : initial) {
      std::vector<Size>& sizes = sizes_.emplace_back();
      for (const Expr size : x.shape()) sizes.push_back({.initial = size, .current = size});
    }
  }

  Results run(Expr trips, Expr condition) {
    while (!try_body()) {
      if (refusal_) return *refusal_;
    }
    for (size_t i = 0; i < initial_.size(); ++i) {
      b_.copy_to(initial_[i], *carried_[i].buffer, carried_[i].outermost);
      for (const Size& size : sizes_[i]) {
        if (size.has_symbol()) update(size.current, size.initial);
      }
    }
    for (const Expr size : stacked_sizes_) update(size, 0);
    update(counter_, 0);
    update(goes_on_, condition);
    b_.emit(While{(counter_ < trips) & goes_on_, std::move(scope_.block), true});

    Lazies results;
    for (const Carried& x : carried_) results.push_back(b_.stored_in(*x.buffer, x.shape, x.outermost));
    for (const Carried& x : stacked_) results.push_back(b_.stored_in(*x.buffer, x.shape));
    return results;
  }

 private:
  struct Carried {
    Buffer* buffer;
    Exprs shape;
    /// An axis that grows lies outermost in memory, so that growing moves nothing.
    size_t outermost = 0;
  };

  void update(Expr symbol, Expr value) { b_.emit(Assign{symbol, value, true}); }

  bool try_body() {
    scope_ = {};
    carried_.clear();
    counter_ = new_size();
    goes_on_ = new_symbol(DType::boolean);
    std::vector<const Size*> leaders;
    for (size_t i = 0; i < initial_.size(); ++i) {
      Carried& x = carried_.emplace_back(Carried{&b_.program().add_buffer(initial_[i].type())});
      for (Size& size : sizes_[i]) {
        size.start_attempt(leaders);
        x.shape.push_back(size.current);
      }
      const auto changing = std::ranges::find_if(sizes_[i], [](const Size& size) { return size.kind != Size::fixed; });
      if (changing != sizes_[i].end()) x.outermost = changing - sizes_[i].begin();
    }
    bool is_borne_out = false;
    b_.within(scope_, [&] {
      Lazies state;
      for (const Carried& x : carried_) state.push_back(b_.stored_in(*x.buffer, x.shape, x.outermost));
      const Trip trip = body_(counter_, state);
      refusal_ = trip.refusal;
      is_borne_out = !refusal_ && review_sizes(trip.state);
      if (is_borne_out) finish_trip(state, trip);
    });
    return is_borne_out;
  }

  bool review_sizes(const Lazies& next) {
    bool is_borne_out = true;
    for (size_t i = 0; i < next.size(); ++i) {
      if (next[i].type() != initial_[i].type()) {
        fail("carried value {} starts as {} but becomes {}", i, name_of(initial_[i].type()), name_of(next[i].type()));
      }
      ensure(next[i].rank() == initial_[i].rank(), "a carried value keeps its rank");
      for (size_t axis = 0; axis < next[i].rank(); ++axis) is_borne_out &= sizes_[i][axis].review(next[i].dim(axis));
    }
    return is_borne_out;
  }

  void stack(Lazy row, std::vector<std::pair<Expr, Expr>>& updates) {
    Exprs shape{counter_};
    for (const Expr size : row.shape()) {
      const auto is_from_body = [&](Expr symbol) { return symbol->id >= counter_->id; };
      if (std::ranges::none_of(collect(size, Op::symbol), is_from_body)) {
        shape.push_back(size);
        continue;
      }
      const Expr first = shape.emplace_back(stacked_sizes_.emplace_back(new_size()));
      b_.require(equal(counter_, 0) | equal(size, first), "a scan output changes a size from {} to {}", {first, size});
      updates.emplace_back(first, size);
    }
    Buffer& buffer = b_.program().add_buffer(row.type());
    b_.store_row(row, buffer, counter_);
    stacked_.push_back({&buffer, shape});
  }

  void finish_trip(const Lazies& state, const Trip& trip) {
    std::vector<std::pair<Expr, Expr>> updates{{counter_, counter_ + 1}, {goes_on_, trip.condition}};
    std::vector<Advance> replaced;
    for (size_t i = 0; i < state.size(); ++i) {
      const Lazy next = trip.state[i];
      const Carried& x = carried_[i];
      if (next == state[i]) continue;
      replaced.push_back(
          {&state[i].stage(), &b_.deliver(next, b_.program().add_buffer(next.type()), x.outermost).stage()});
      for (size_t axis = 0; axis < next.rank(); ++axis) {
        if (sizes_[i][axis].has_symbol()) updates.emplace_back(x.shape[axis], next.dim(axis));
      }
    }
    for (const Lazy row : trip.scanned) stack(row, updates);

    // Every new value is worked out from the old ones before any of them changes.
    for (auto& [symbol, value] : updates) {
      const Expr held = new_symbol(value->type);
      update(held, value);
      value = held;
    }
    for (const Advance advance : replaced) b_.emit(advance);
    for (const auto& [symbol, value] : updates) update(symbol, value);
  }

  Builder& b_;
  const Lazies& initial_;
  const LoopBody& body_;
  std::vector<std::vector<Size>> sizes_;
  Builder::Scope scope_;
  Expr counter_, goes_on_;
  std::vector<Carried> carried_, stacked_;
  Exprs stacked_sizes_;
  std::optional<Refusal> refusal_;
};

}  // namespace

Results lower_loop(Builder& b, Expr trips, Expr condition, const Lazies& initial, const LoopBody& body) {
  return LoopLowering(b, initial, body).run(trips, condition);
}

}  // namespace clew::native
