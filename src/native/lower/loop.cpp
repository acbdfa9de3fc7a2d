#include "native/lower/loop.h"

#include <algorithm>

#include "native/kernel/rewrite.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// What is supposed about one size of the state. Each is tried in turn, until the body bears it out.
enum class Size : uint8_t { fixed, never_smaller, free };

class LoopLowering {
 public:
  LoopLowering(Builder& b, const Lazies& initial, const LoopBody& body) : b_(b), initial_(initial), body_(body) {
    for (const Lazy x : initial) sizes_.emplace_back(x.rank(), Size::fixed);
  }

  Results run(Expr trips, Expr condition) {
    while (!try_body()) {
      if (refusal_) return *refusal_;
    }
    for (size_t i = 0; i < initial_.size(); ++i) {
      b_.copy_to(initial_[i], *carried_[i].buffer, carried_[i].outermost);
      for (size_t axis = 0; axis < initial_[i].rank(); ++axis) {
        if (sizes_[i][axis] != Size::fixed) update(carried_[i].shape[axis], initial_[i].dim(axis));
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
    for (size_t i = 0; i < initial_.size(); ++i) {
      Carried x{&b_.program().add_buffer(initial_[i].type()), initial_[i].shape()};
      for (size_t axis = x.shape.size(); axis-- > 0;) {
        if (sizes_[i][axis] == Size::fixed) continue;
        x.shape[axis] = new_size(sizes_[i][axis] == Size::free ? 0 : std::max<int64_t>(x.shape[axis]->bounds.low, 0));
        x.outermost = axis;
      }
      carried_.push_back(std::move(x));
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
      for (size_t axis = 0; axis < next[i].rank(); ++axis) {
        const Expr before = carried_[i].shape[axis], after = next[i].dim(axis);
        Size& size = sizes_[i][axis];
        if (size == Size::free || (size == Size::fixed ? after == before : after->bounds.low >= before->bounds.low))
          continue;
        size = size == Size::fixed ? Size::never_smaller : Size::free;
        is_borne_out = false;
      }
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
        if (sizes_[i][axis] != Size::fixed) updates.emplace_back(x.shape[axis], next.dim(axis));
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
