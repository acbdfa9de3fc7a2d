// Scalar code that turns a row's features into the keys that trees compare.
#pragma once

#include "native/lower/forest_tables.h"

namespace clew::native {

class KeyMaker {
 public:
  KeyMaker(Builder& b, const Keys& keys, Lazy x);

  /// Unsigned, and as wide as a feature.
  DType type() const { return integer_type(bits_of(x_.type()), false); }

  /// Takes the position of a key and its value, or vectors of those.
  using Sink = std::function<void(Expr which, Expr key)>;
  void make_all(Expr row, const Sink& sink) const;
  int64_t cycles_for_all() const;
  /// Any key but that of a set.
  Expr make_one(Expr row, Expr which) const;

 private:
  Expr ordered_key(Expr value, Expr if_missing, Expr kept) const;
  void make_ordered(Expr row, const Sink& sink) const;
  void make_sets(Expr row, const Sink& sink) const;

  Builder& b_;
  const Keys& keys_;
  Lazy x_, recipes_;
};

}  // namespace clew::native
