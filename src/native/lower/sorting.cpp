#include "native/lower/sorting.h"

namespace clew::native {

constexpr int64_t kDigits = 256;

Expr sort_key(Expr element) {
  if (!is_real(element->type)) return element->type == DType::boolean ? cast(DType::uint8, element) : element;
  const DType type = integer_type(bits_of(element->type));
  const Expr bits = bit_cast(type, element + like(element, 0)), highest = identity_of(Op::min, type);
  return select(is_nan(element), highest, select(bits < 0, bits ^ highest, bits));
}

Expr by_key(Expr key, Expr position, Expr other_key, Expr other_position) {
  return (key < other_key) | (equal(key, other_key) & (position < other_position));
}

Heap::Heap(Builder& b, Expr capacity, Precedes precedes, const Exprs& rows)
    : b_(b), precedes_(std::move(precedes)), entries_(b, DType::int64, concat(rows, Exprs{capacity})), size_(b, 0) {}

Exprs Heap::indices_of(Expr place) const { return concat(row_, Exprs{place}); }

void Heap::fill(Expr count, const std::function<Expr(Expr)>& is_wanted) const {
  size_.set(0);
  for_each_index(b_, {count}, [&](Indices at) {
    const Expr end = size();
    entries_.set(indices_of(end), at[0]);
    size_.set(end + (is_wanted ? cast(DType::int64, is_wanted(at[0])) : Expr(1)));
  });
  const Expr parents = b_.as_size(floor_div(size(), 2));
  for_each_index(b_, {parents}, [&](Indices step) { sink(parents - 1 - step[0], at(parents - 1 - step[0])); });
}

Expr Heap::pop() const {
  const Expr top = at(0), end = size() - 1;
  size_.set(end);
  sink(0, at(end));
  entries_.set(indices_of(end), top);
  return top;
}

void Heap::drain() const {
  repeat_while(b_, [&] { return size() > 1; }, [&] { pop(); });
}

void Heap::sink(Expr place, Expr position) const {
  const Variable hole(b_, place), goes_on(b_, boolean(true));
  const Expr end = size();
  const auto descend = [&] {
    const Expr parent = hole.get(), left = parent * 2 + 1, right = min(left + 1, end - 1);
    const Expr child = b_.bind(select(precedes_(at(right), at(left)), right, left)), rising = at(child);
    const auto rise = [&] {
      entries_.set(indices_of(parent), rising);
      hole.set(child);
    };
    when(b_, precedes_(rising, position), rise, [&] { goes_on.set(boolean(false)); });
  };
  repeat_while(b_, [&] { return goes_on.get() & (hole.get() * 2 + 1 < end); }, descend);
  entries_.set(indices_of(hole.get()), position);
}

RadixSort::RadixSort(Builder& b, Expr count, DType key_type)
    : b_(b),
      count_(count),
      passes_(bits_of(key_type) / 8),
      keys_(b, key_type, {2, count}),
      positions_(b, DType::int64, {2, count}),
      starts_(b, DType::int64, {passes_, kDigits}) {}

void RadixSort::sort(const std::function<Expr(Expr position)>& key) const {
  const auto digit = [](Expr k, Expr pass) { return (cast(DType::int64, k) >> pass * 8) & (kDigits - 1); };
  for_each_vector(b_, {passes_, kDigits}, [&](Indices at) { starts_.set({at[0], at[1]}, 0); });
  for_each_index(b_, {count_}, [&](Indices at) {
    const Expr given = key(at[0]);
    // Flipping the sign bit makes signed keys order as their bytes do.
    const Expr k = b_.bind(given ^ identity_of(Op::max, given->type));
    keys_.set({0, at[0]}, k);
    positions_.set({0, at[0]}, at[0]);
    for (int pass = 0; pass < passes_; ++pass) starts_.update({pass, digit(k, pass)}, [](Expr n) { return n + 1; });
  });
  for_each_index(b_, {passes_}, [&](Indices counter) {
    const Expr pass = counter[0], from = floor_mod(pass, 2);
    const Variable total(b_, 0);
    for_each_index(b_, {kDigits}, [&](Indices at) {
      const Expr start = total.get();
      total.set(start + starts_.get({pass, at[0]}));
      starts_.set({pass, at[0]}, start);
    });
    for_each_index(b_, {count_}, [&](Indices at) {
      const Expr k = keys_.get({from, at[0]}), place = starts_.get({pass, digit(k, pass)});
      starts_.set({pass, digit(k, pass)}, place + 1);
      keys_.set({1 - from, place}, k);
      positions_.set({1 - from, place}, positions_.get({from, at[0]}));
    });
  });
}

}  // namespace clew::native
