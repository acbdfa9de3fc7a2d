#include "native/lower/sorting.h"

namespace clew::native {

Expr sort_key(Expr element) {
  if (!is_real(element->type)) return element->type == DType::boolean ? cast(DType::uint8, element) : element;
  const DType type = integer_type(bits_of(element->type));
  const Expr bits = bit_cast(type, element + like(element, 0)), highest = identity_of(Op::min, type);
  return select(is_nan(element), highest, select(bits < 0, bits ^ highest, bits));
}

Heap::Heap(Builder& b, Expr capacity, Precedes precedes)
    : b_(b), precedes_(std::move(precedes)), entries_(b, DType::int64, {capacity}), size_(b, 0) {}

void Heap::fill(Expr count, const std::function<Expr(Expr)>& is_wanted) const {
  size_.set(0);
  for_each_index(b_, {count}, [&](Indices at) {
    const Expr end = size();
    entries_.set({end}, at[0]);
    size_.set(end + (is_wanted ? cast(DType::int64, is_wanted(at[0])) : Expr(1)));
  });
  const Expr parents = b_.as_size(floor_div(size(), 2));
  for_each_index(b_, {parents}, [&](Indices step) { sink(parents - 1 - step[0], at(parents - 1 - step[0])); });
}

Expr Heap::pop() const {
  const Expr top = at(0), end = size() - 1;
  size_.set(end);
  sink(0, at(end));
  entries_.set({end}, top);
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
      entries_.set({parent}, rising);
      hole.set(child);
    };
    when(b_, precedes_(rising, position), rise, [&] { goes_on.set(boolean(false)); });
  };
  repeat_while(b_, [&] { return goes_on.get() & (hole.get() * 2 + 1 < end); }, descend);
  entries_.set({hole.get()}, position);
}

}  // namespace clew::native
