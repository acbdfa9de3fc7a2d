#include "native/lower/forest_keys.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "native/lower/procedure.h"

namespace clew::native {
namespace {

using enum DType;

constexpr int64_t kLanes = 16;
/// Measured, for features that lie apart and for those that lie together.
constexpr int64_t kCyclesPerGatheredKey = 2, kKeysPerCycle = 6;

int64_t key_for(Keys::Missing missing) { return missing == Keys::Missing::highest ? -1 : 0; }

/// How each key but those of sets is made: a row of these.
enum Recipe : uint8_t { kFeature, kIfMissing, kKept, kRecipeSize };
Array recipes_for(const Keys& keys) {
  std::vector<int64_t> entries(kRecipeSize);
  for (const Keys::Missing missing : keys.missing) {
    for (const int64_t feature : keys.ordered) entries.insert(entries.end(), {feature, key_for(missing), -1});
  }
  return Array::from_integers(int32, std::array<int64_t, 2>{keys.first_set(), kRecipeSize}, entries);
}

}  // namespace

KeyMaker::KeyMaker(Builder& b, const Keys& keys, Lazy x)
    : b_(b), keys_(keys), x_(x), recipes_(b.constant(recipes_for(keys))) {}

/// With masks, as LLVM would make branches of choices between scalars. A number's key is also masked by `kept`.
Expr KeyMaker::ordered_key(Expr value, Expr if_missing, Expr kept) const {
  const auto bits_of_real = [&](double x) { return bit_cast(type(), real_constant(x_.type(), x)); };
  const auto spread_sign = [&](Expr x) {
    return bit_cast(type(), bit_cast(integer_type(bits_of(type()), true), x) >> (bits_of(type()) - 1));
  };
  const Expr bits = bit_cast(type(), value), sign = bits_of_real(-0.0);
  const Expr is_negative = spread_sign(bits), is_missing = spread_sign(bits_of_real(HUGE_VAL) - (bits & ~sign));
  const Expr key = ((bits ^ (is_negative | sign)) - is_negative) & kept;
  return key ^ ((key ^ if_missing) & is_missing);
}

void KeyMaker::make_ordered(Expr row, const Sink& sink) const {
  const auto count = std::ssize(keys_.ordered);
  const int64_t lanes = std::min(kLanes, static_cast<int64_t>(std::bit_floor(keys_.ordered.size())));
  for_each_index(b_, {ceil_div(count, lanes)}, [&](Indices vector) {
    // The last vector overlaps the one before.
    const Expr which = min(vector[0] * lanes, count - lanes) + (lanes > 1 ? lane(static_cast<int>(lanes)) : Expr(0));
    const Expr value = x_({row, keys_.are_gathered() ? cast(int64, recipes_({which + 1, int{kFeature}})) : which});
    for (size_t i = 0; i < keys_.missing.size(); ++i)
      sink(keys_.first_ordered(i) + which, ordered_key(value, key_for(keys_.missing[i]), -1));
  });
}

void KeyMaker::make_sets(Expr row, const Sink& sink) const {
  constexpr int kBits = Keys::Set::kValues + 1;
  const auto count = std::ssize(keys_.sets);
  std::vector<int64_t> features, bits;
  Numbers values;
  for (const Keys::Set& set : keys_.sets) {
    features.push_back(set.feature);
    values.insert(values.end(), set.values.begin(), set.values.end());
    values.resize(features.size() * kBits, NAN);
  }
  while (bits.size() < kBits) bits.push_back(int64_t{1} << bits.size());
  const Lazy feature_of = b_.constant(Array::from_integers(int32, std::array{count}, features));
  const Lazy bit_of = b_.constant(Array::from_integers(uint32, std::array{std::ssize(bits)}, bits));
  const Lazy value_of = table(b_, "", values, {count, kBits}, x_.type());
  for_each_index(b_, {count}, [&](Indices set) {
    const Expr value = x_({row, cast(int64, feature_of(set))});
    const Expr found = select(equal(value_of({set[0], lane(kBits)}), value), bit_of({lane(kBits)}), 0);
    sink(keys_.first_set() + set[0], select(is_nan(value), bits.back(), reduce_lanes(Op::add, found, kBits)));
  });
}

void KeyMaker::make_all(Expr row, const Sink& sink) const {
  sink(0, 0);
  if (!keys_.ordered.empty()) make_ordered(row, sink);
  if (!keys_.sets.empty()) make_sets(row, sink);
}

int64_t KeyMaker::cycles_for_all() const {
  return keys_.are_gathered() ? keys_.count() * kCyclesPerGatheredKey : keys_.count() / kKeysPerCycle;
}

Expr KeyMaker::make_one(Expr row, Expr which) const {
  const auto part = [&](DType as, int column) { return cast(as, recipes_({which, column})); };
  return ordered_key(x_({row, part(int64, kFeature)}), part(type(), kIfMissing), part(type(), kKept));
}

}  // namespace clew::native
