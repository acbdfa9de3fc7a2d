#include "oracle/reference/sum.h"

#include <bit>
#include <cfloat>

namespace clew::oracle {
namespace {

constexpr double kSumError = 3e-5;

/// Whether all the multiples of `quantum` up to `peak` are floats.
bool are_floats(double quantum, double peak) {
  return quantum >= kTiny && peak * kRoundoff <= quantum && peak <= FLT_MAX;
}

}  // namespace

double quantum_of(double x) {
  if (x == 0) return HUGE_VAL;
  const auto bits = std::bit_cast<uint64_t>(std::abs(x));
  return bits << 12 == 0 ? std::abs(x) : std::abs(x) - std::bit_cast<double>(bits & (bits - 1));
}

inline void Sum::Side::add(double end, double other_end) {
  if (std::isfinite(end)) {
    sum += end;
    magnitude += std::abs(end);
    positive += std::max(end, 0.0);
  } else if (end > 0) {
    may_be_infinite = true;
    is_infinite |= other_end == end;
  }
}

/// The worst order takes all the terms of one sign first.
bool Sum::Side::may_overflow() const { return may_be_infinite || positive * (1 + kSumError) > FLT_MAX; }

void Sum::add(Range term) {
  may_be_nan_ |= term.may_be_nan;
  is_nan_ |= !term.has_numbers();
  up_.add(term.high, term.low);
  down_.add(-term.low, -term.high);
  terms_ += term.magnitude() > 0 ? 1 : 0;
  if (quantum_ == 0) return;
  quantum_ = term.is_finite() && term.is_exact() ? std::min(quantum_, quantum_of(term.low)) : 0;
  if (!are_floats(quantum_, up_.magnitude)) quantum_ = 0;
}

Sum::Sum(std::span<const Range> terms) {
  for (const Range& term : terms) add(term);
}

[[gnu::flatten]] Sum::Sum(std::span<const Range> left, std::span<const Range> right) {
  // A local can stay in registers.
  Sum sum;
  for (size_t i = 0; i < left.size(); ++i) sum.add(left[i] * right[i]);
  *this = sum;
}

Range Sum::with_errors(double below, double above) const {
  if (is_nan_ || (up_.is_infinite && down_.is_infinite)) return kNan;
  const bool may_be_nan = may_be_nan_ || (up_.may_overflow() && down_.may_overflow());
  if (up_.is_infinite) return {HUGE_VAL, HUGE_VAL, may_be_nan};
  if (down_.is_infinite) return {-HUGE_VAL, -HUGE_VAL, may_be_nan};
  return perhaps_rounded({down_.may_overflow() ? -HUGE_VAL : -down_.sum - below,
                          up_.may_overflow() ? HUGE_VAL : up_.sum + above, may_be_nan});
}

Range Sum::total() const {
  if (quantum_ > 0) return exact_total();
  const double relative = std::min(kSumError, terms_ * kRoundoff);
  const auto error = [&](const Side& side) {
    const double bound = relative * side.magnitude + terms_ * kTiny;
    // Terms of one sign cannot give the other.
    return side.sum == -side.magnitude ? std::min(bound, side.magnitude) : bound;
  };
  return with_errors(error(down_), error(up_));
}

Range Sum::total(const Regrouping& method) const {
  if (quantum_ > 0 && are_floats(std::min(quantum_, method.quantum), up_.magnitude + method.peak)) return exact_total();
  const double error =
      kSumError * std::max({up_.magnitude, down_.magnitude, method.magnitude}) + (terms_ + method.roundings) * kTiny;
  const Range total = with_errors(error, error);
  return method.may_turn_negative ? total : max(total, {});
}

}  // namespace clew::oracle
