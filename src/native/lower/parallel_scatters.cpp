#include "native/lower/parallel_scatters.h"

#include <cmath>

#include "native/kernel/double_maths.h"
#include "native/lower/tensors.h"

namespace clew::native {
namespace {

using enum DType;
using doubles::f64;

/// An int64 that is larger the more an element is preferred by `min` or `max`. A NaN beats all.
Expr rank_of(Op combiner, Expr x) {
  if (!is_real(x->type)) {
    const Expr rank = x->type == uint64 ? bit_cast(int64, x) ^ INT64_MIN : cast(int64, x);
    return combiner == Op::max ? rank : ~rank;
  }
  const Expr bits = bit_cast(int64, combiner == Op::max ? wide(x) : -wide(x));
  return select(is_nan(wide(x)), INT64_MAX, select(bits < 0, bits ^ INT64_MAX, bits));
}

Expr element_of(Op combiner, DType type, Expr rank) {
  if (!is_real(type)) {
    const Expr plain = combiner == Op::max ? rank : ~rank;
    return type == uint64 ? bit_cast(uint64, plain ^ INT64_MIN) : plain;
  }
  const Expr real = bit_cast(float64, select(rank < 0, rank ^ INT64_MAX, rank));
  return combiner == Op::max ? real : -real;
}

/// Reals as two digits of 31 bits, of which the largest in a sum fills the first. Fewer than 2³² of them add up in an
/// int64. If the largest is infinite, the digits count the infinities of each sign.
class FixedPoint {
 public:
  static constexpr int kDigitBits = 31;

  explicit FixedPoint(Expr largest_bits) : largest_(bit_cast(float64, largest_bits)) {
    // In two factors, as one could overflow.
    const Expr exponent = apply(Op::sub, 1023 + kDigitBits - 1, min(largest_bits >> 52, 2046)), half = exponent >> 1;
    first_ = doubles::power_of_two(half), second_ = doubles::power_of_two(apply(Op::sub, exponent, half));
  }

  std::pair<Expr, Expr> digits_of(Expr x) const {
    const Expr scaled = x * first_ * second_, high = apply(Op::round, scaled);
    const Expr low = apply(Op::round, (scaled - high) * f64(int64_t{1} << kDigitBits));
    return {select(is_finite(), cast(int64, high), cast(int64, equal(x, f64(HUGE_VAL)))),
            select(is_finite(), cast(int64, low), cast(int64, equal(x, f64(-HUGE_VAL))))};
  }

  Expr value_of(Expr high, Expr low) const {
    const Expr finite = fma(wide(low), f64(1.0 / (int64_t{1} << kDigitBits)), wide(high)) / first_ / second_;
    return select(is_finite(), finite, select(equal(low, 0), largest_, select(equal(high, 0), -largest_, f64(NAN))));
  }

 private:
  Expr is_finite() const { return largest_ < f64(HUGE_VAL); }

  Expr largest_, first_, second_;
};

/// Each pass touches only the elements that are named, so the cost follows the updates and not the data. Threads that
/// name one element store the same value there, unless the store is atomic.
class Passes {
 public:
  Passes(Builder& b, const Scatter& scatter, const Table& into) : b_(b), scatter_(scatter), y_(into) {}

  void store_directly() const {
    each("each update has a place of its own", [&](const Exprs& place, Expr update, Expr /*number*/) {
      const DType exact = is_real(type()) && type() != float64 ? float32 : type();
      const auto& combiner = scatter_.combiner;
      y_.set(place, combiner ? apply(*combiner, cast(exact, old(place)), cast(exact, update)) : update);
    });
  }

  void keep_the_last() const {
    const Table last = words();
    each("clears the places", [&](const Exprs& place, Expr, Expr) { last.set(place, 0); });
    each("finds the last update of each place",
         [&](const Exprs& place, Expr, Expr number) { last.set(place, number, Op::max); });
    each("stores the last update", [&](const Exprs& place, Expr update, Expr number) {
      when(b_, equal(last.result()(place), number), [&] { y_.set(place, update); });
    });
  }

  void join(Op atomic, const std::function<Expr(Expr)>& to_word, const std::function<Expr(Expr)>& from_word) const {
    const Table joined = gather(atomic, to_word);
    each("stores the results",
         [&](const Exprs& place, Expr, Expr) { y_.set(place, from_word(joined.result()(place))); });
  }

  void add_reals() const {
    b_.require(scatter_.repeats <= INT32_MAX, "a GPU cannot add {} updates that may meet", {scatter_.repeats});
    const Table largest = gather(Op::max, [](Expr x) { return bit_cast(int64, wide(x)) & INT64_MAX; });
    const Table high = words(), low = words();
    const auto put = [&](const Exprs& place, Expr x, std::optional<Op> atomic) {
      const auto [first, second] = FixedPoint(largest.result()(place)).digits_of(wide(x));
      high.set(place, first, atomic), low.set(place, second, atomic);
    };
    each("starts sums in fixed point", [&](const Exprs& place, Expr, Expr) { put(place, old(place), {}); });
    each("adds in fixed point", [&](const Exprs& place, Expr update, Expr) { put(place, update, Op::add); });
    each("stores the sums", [&](const Exprs& place, Expr, Expr) {
      y_.set(place, FixedPoint(largest.result()(place)).value_of(high.result()(place), low.result()(place)));
    });
  }

  DType type() const { return y_.result().type(); }

 private:
  Expr old(const Exprs& place) const { return y_.result()(place); }
  Table words() const { return {b_, int64, y_.result().shape()}; }

  void each(const char* note, const std::function<void(const Exprs& place, Expr update, Expr number)>& action) const {
    const Exprs& shape = scatter_.updates.shape();
    for_each_thread(b_, shape, std::string("a scatter: ") + note, [&](Indices at) {
      action(scatter_.place(at), scatter_.updates(at), dot(at, dense_strides(shape)));
    });
  }

  /// Joins the words of an element and of its updates.
  Table gather(Op atomic, const std::function<Expr(Expr)>& to_word) const {
    const Table joined = words();
    each("starts from the data", [&](const Exprs& place, Expr, Expr) { joined.set(place, to_word(old(place))); });
    each("joins the updates",
         [&](const Exprs& place, Expr update, Expr) { joined.set(place, to_word(update), atomic); });
    return joined;
  }

  Builder& b_;
  const Scatter& scatter_;
  const Table& y_;
};

}  // namespace

bool try_scatter_in_parallel(Builder& b, const Scatter& scatter, const Table& into) {
  const Passes passes(b, scatter, into);
  if (scatter.repeats->bounds.high <= 1) return passes.store_directly(), true;
  if (!scatter.combiner) return passes.keep_the_last(), true;
  const Op given = *scatter.combiner;
  if (given == Op::mul) return false;
  if (given == Op::add && is_real(passes.type())) return passes.add_reals(), true;
  if (given == Op::add) return passes.join(Op::add, [](Expr x) { return cast(int64, x); }, std::identity()), true;
  const Op combiner = given == Op::max || given == Op::bit_or ? Op::max : Op::min;
  passes.join(
      Op::max, [&](Expr x) { return rank_of(combiner, x); },
      [&](Expr rank) { return element_of(combiner, passes.type(), rank); });
  return true;
}

}  // namespace clew::native
