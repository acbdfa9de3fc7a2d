// What a sum of floats may come to, in whatever order it is taken.
#pragma once

#include <cstdint>
#include <span>

#include "oracle/reference/range.h"

namespace clew::oracle {

/// The largest power of two that divides a finite number. Infinite for 0.
double quantum_of(double x);

class Sum {
 public:
  /// How a method that does not simply add the terms, such as Winograd's, counts them.
  struct Regrouping {
    /// The sum of the terms' magnitudes, if that is more than their own.
    double magnitude = 0;
    /// All that the method computes is a multiple of `quantum` and at most `peak`.
    double quantum = 0, peak = 0;
    /// Roundings that may underflow, beyond one for each term.
    int64_t roundings = 0;
    bool may_turn_negative = true;
  };

  Sum() = default;
  explicit Sum(std::span<const Range> terms);
  Sum(std::span<const Range> left, std::span<const Range> right);

  void add(Range term);

  /// Within n roundings of the terms' magnitudes, and never more than 3e-5 of them. Exact if every order is.
  Range total() const;
  Range total(const Regrouping& method) const;
  /// Of integers.
  Range exact_total() const { return {-down_.sum, up_.sum}; }

 private:
  /// The terms' upper ends, or their lower ends negated.
  struct Side {
    double sum = 0, magnitude = 0, positive = 0;
    /// Whether a term may be infinite on this side, and whether one is unless it is NaN.
    bool may_be_infinite = false, is_infinite = false;

    void add(double end, double other_end);
    bool may_overflow() const;
  };

  Range with_errors(double below, double above) const;

  Side up_, down_;
  /// Zeros add no error, and are not counted.
  int64_t terms_ = 0;
  /// Divides every term. 0 once the sum is known to be inexact.
  double quantum_ = HUGE_VAL;
  bool may_be_nan_ = false, is_nan_ = false;
};

}  // namespace clew::oracle
