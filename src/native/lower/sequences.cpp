// The operators on sequences and optionals.
#include <algorithm>

#include "native/kernel/narrow.h"
#include "native/lower/containers.h"
#include "native/lower/control.h"
#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::native {
namespace {

/// Up to this length, a sequence is followed item by item.
constexpr int64_t kMaxItems = 64;

const Container& container_of(Lazy x) {
  if (!x.container) fail("a tensor was given in the place of a sequence");
  return *x.container;
}

Expr length_of(const Container& s) { return s.parts[Form::entries].dim(0); }
Expr presence_of(const Container& s) { return s.parts[Form::is_present]({}); }

Lazy zeros(Builder& b, DType type, const Exprs& shape) {
  return b.map(shape, [&](Indices /*at*/) { return constant(type, 0); });
}

/// Puts items behind the others, or a single one at `position`. In a loop the first kind moves nothing.
Results insert(Builder& b, Container s, const Lazies& items, Expr position = {}) {
  Lazies elements{s.parts[Form::elements]};
  Exprs sizes, entries;
  Expr end = elements[0].dim(0);
  for (const Lazy x : items) {
    if (x.is_opaque()) return Refusal{"an item is not a tensor"};
    if (x.type() != s.form.dtype()) fail("a {} cannot hold {} elements", s.form.type.str(), name_of(x.type()));
    s.form.admit(static_cast<int>(x.rank()));
    entries.insert(entries.end(), {end, x.size(), s.parts[Form::sizes].dim(0) + sizes.size(), x.rank()});
    sizes.insert(sizes.end(), x.shape().begin(), x.shape().end());
    elements.push_back(reshape(b, x, {x.size()}));
    end = end + x.size();
  }
  const auto append = [&](Form::Part part, const Exprs& shape, const Exprs& values) {
    if (!values.empty())
      s.parts[part] = concatenate(b, {s.parts[part], b.from_elements(DType::int64, shape, values)}, 0);
  };
  const Expr length = length_of(s);
  s.parts[Form::elements] = concatenate(b, elements, 0);
  append(Form::sizes, {sizes.size()}, sizes);
  append(Form::entries, {items.size(), int{Form::columns}}, entries);
  if (!position) position = length;
  if (position != length) {
    const Lazy appended = s.parts[Form::entries];
    s.parts[Form::entries] = b.map(appended.shape(), [&](Indices at) {
      return appended({select(at[0] < position, at[0], select(equal(at[0], position), length, at[0] - 1)), at[1]});
    });
  }
  if (s.items && position.integer() && std::ssize(*s.items) + std::ssize(items) <= kMaxItems) {
    s.items->insert(s.items->begin() + position->value, items.begin(), items.end());
  } else {
    s.items.reset();
  }
  return b.make_container(s);
}

Results make(Builder& b, Type type, const Lazies& items = {}, bool is_present = true) {
  const Form form{without_shapes(type)};
  if (form.dtype() == DType::undefined) return Refusal{fmt::format("there is no native {}", type.str())};
  const Lazies parts{zeros(b, form.dtype(), {0}), zeros(b, DType::int64, {0}),
                     zeros(b, DType::int64, {0, int{Form::columns}}), b.scalar(boolean(is_present))};
  return insert(b, {form, parts, Lazies()}, items);
}

Results sequence(Builder& b, DType type, const Lazies& items = {}) {
  return make(b, Type::sequence(Type::tensor(declared(type))), items);
}

Refusal mixed_ranks() { return {"the items differ in rank"}; }

Expr entry(Builder& b, const Container& s, Expr position, Form::Column column) {
  return b.as_size(s.parts[Form::entries]({position, int{column}}));
}

/// The position is in range whenever this runs. `hint` gives a rank to an item of a container that is always empty.
Results item(Builder& b, const Container& s, Expr position, Type hint = {}) {
  if (s.items && position.integer() && position->value < std::ssize(*s.items)) return (*s.items)[position->value];
  if (s.form.rank == Form::kMixed) return mixed_ranks();
  if (s.form.rank == Form::kNoItems && !hint.has_rank()) fail("the {} is empty", s.form.type.str());
  const auto rank = s.form.rank == Form::kNoItems ? std::ssize(hint.dims()) : s.form.rank;
  const Expr first = entry(b, s, position, Form::first_element), first_size = entry(b, s, position, Form::first_size);
  Exprs shape;
  for (int64_t axis = 0; axis < rank; ++axis) shape.push_back(b.as_size(s.parts[Form::sizes]({first_size + axis})));
  return b.map(shape, [&](Indices at) { return s.parts[Form::elements]({first + dot(at, dense_strides(shape))}); });
}

Type hint_of(const Call& c) { return c.node.output(0) ? c.node.output(0)->type : Type(); }

/// Counted from the start. It may be `spare` past the last item.
Expr checked_position(const Call& c, Expr given, int spare = 0) {
  const Expr length = length_of(container_of(c[0]));
  c.b.require((given >= 0 - length) & (given < length + spare), "position {} is out of range for a sequence of {}",
              {given, length});
  return c.b.as_size(select(given < 0, given + length, given));
}

Results erase(const Call& c) {
  const Container& s = container_of(c[0]);
  const Expr position = checked_position(c, c.has(1) ? c.index(1, "the position") : Expr(-1));
  if (s.items && position.integer()) {
    Lazies items = *s.items;
    items.erase(items.begin() + position->value);
    return sequence(c.b, s.form.dtype(), items);
  }
  const auto cut = [&](Form::Part part, Expr first, Expr count) {
    const Lazy x = s.parts[part];
    return c.b.map(with(x.shape(), 0, c.b.as_size(x.dim(0) - count)),
                   [&](Indices at) { return x(with(at, 0, at[0] + select(at[0] < first, 0, count))); });
  };
  Exprs gone;
  for (const auto column : {Form::first_element, Form::element_count, Form::first_size, Form::size_count})
    gone.push_back(entry(c.b, s, position, column));
  const Lazy kept = cut(Form::entries, position, 1);
  const Lazy entries = c.b.map(kept.shape(), [&](Indices at) {
    const auto moved = [&](int start) {
      return select(equal(at[1], start) & (kept(at) > gone[start]), gone[start + 1], 0);
    };
    return kept(at) - moved(Form::first_element) - moved(Form::first_size);
  });
  return c.b.make_container({s.form,
                             {cut(Form::elements, gone[0], gone[1]), cut(Form::sizes, gone[2], gone[3]), entries,
                              s.parts[Form::is_present]}});
}

Results split(const Call& c) {
  const Lazy x = c[0];
  const size_t axis = c.axis(x.rank());
  const bool is_listed = c.has(1) && c[1].rank() > 0;
  const Expr total = x.dim(axis);
  Expr each_size = c.has(1) && !is_listed ? c.index(1, "split") : Expr(1);
  c.b.require(each_size > 0, "split must be positive, but is {}", {each_size});
  each_size = c.b.as_size(min(each_size, kMaxSize));
  const Expr count = is_listed ? c.shaped(1, "split", {Expr()}).dim(0) : ceil_div(total, each_size);

  Expr start = 0;
  const auto next_chunk = [&](Expr i) {
    Expr size = is_listed ? c.b.bind(cast(DType::int64, c[1]({i}))) : each_size;
    if (is_listed) {
      c.b.require((size >= 0) & (size <= total - start), "a part of {} at {} does not fit an axis of size {}",
                  {size, start, total});
    } else if (!size.is(1)) {
      size = min(size, total - start);
    }
    size = c.b.as_size(size);
    const Lazy chunk =
        c.b.map(with(x.shape(), axis, size), [&](Indices at) { return x(with(at, axis, start + at[axis])); });
    start = start + size;
    const Indices shape = x.shape();
    return c.has(1) || c.flag("keepdims") ? chunk
                                          : reshape(c.b, chunk, concat(shape.first(axis), shape.subspan(axis + 1)));
  };
  Results result = sequence(c.b, x.type());
  if (result.refusal) return result;
  if (count.integer() && count->value <= kMaxItems) {
    Lazies chunks;
    for (int64_t i = 0; i < count->value; ++i) chunks.push_back(next_chunk(i));
    result = sequence(c.b, x.type(), chunks);
  } else {
    const Lazies initial{result[0], c.b.scalar(0)};
    const Lazies last = lower_any_loop(c.b, count, boolean(true), initial, [&](Expr i, const Lazies& state) {
      start = c.b.as_size(state[1]({}));
      const Lazy longer = insert(c.b, container_of(state[0]), {next_chunk(i)})[0];
      return Trip{boolean(true), {longer, c.b.scalar(start)}};
    });
    result = last[0];
    start = last[1]({});
  }
  c.b.require(equal(start, total), "the parts add up to {}, but the axis has size {}", {start, total});
  return result;
}

Results join_items(const Call& c) {
  const Container& s = container_of(c[0]);
  if (!s.items && s.form.rank == Form::kMixed) return mixed_ranks();
  c.b.require(length_of(s) > 0, "the sequence is empty");
  size_t axis = 0;
  const auto part = [&](Expr i) {
    const Lazy x = item(c.b, s, i)[0];
    const Indices shape = x.shape();
    axis = c.axis(x.rank() + (c.flag("new_axis") ? 1 : 0));
    return c.flag("new_axis") ? reshape(c.b, x, concat(shape.first(axis), Exprs{1}, shape.subspan(axis))) : x;
  };
  Lazies parts{part(0)};
  if (s.items) {
    while (parts.size() < s.items->size()) parts.push_back(part(parts.size()));
    return concatenate(c.b, parts, axis);
  }
  return lower_loop(c.b, length_of(s) - 1, boolean(true), parts, [&](Expr i, const Lazies& state) {
    return Trip{boolean(true), {concatenate(c.b, {state[0], part(i + 1)}, axis)}};
  });
}

Results map_items(const Call& c) {
  const ir::Graph& body = c.node.region("body");
  const Expr length = length_of(container_of(c[0]));
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c[i].container && c[i].container->form.rank == Form::kMixed) return mixed_ranks();
    const Expr other = c[i].container ? length_of(container_of(c[i])) : length;
    c.b.require(equal(other, length), "the sequences have the lengths {} and {}", {length, other});
  }
  const auto results_at = [&](Expr i) {
    Lazies arguments;
    for (const Lazy x : c.inputs) arguments.push_back(x.container ? item(c.b, container_of(x), i)[0] : x);
    return c.lower_region(body, arguments);
  };
  // The element types of the results, from a lowering of the body that is then dropped.
  Results items = Lazies();
  const bool is_empty = container_of(c[0]).form.rank == Form::kNoItems;
  Builder::Scope dropped;
  if (!is_empty) c.b.within(dropped, [&] { items = results_at(new_size()); });
  if (items.refusal) return items;
  Lazies initial;
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    const Results none = sequence(c.b, is_empty ? body.outputs[i]->type.dtype() : items[i].type());
    if (none.refusal) return none;
    initial.push_back(none[0]);
  }
  if (is_empty) return initial;
  return lower_any_loop(c.b, length, boolean(true), initial, [&](Expr i, const Lazies& state) {
    Results next = results_at(i);
    for (size_t k = 0; k < next.size(); ++k) next[k] = insert(c.b, container_of(state[k]), {next[k]})[0];
    return Trip{boolean(true), next, {}, next.refusal};
  });
}

Results make_optional(const Call& c) {
  if (!c.has(0)) return make(c.b, Type::optional(c.node.get<Type>("type")), {}, false);
  if (!c[0].container) return make(c.b, Type::optional(Type::tensor(declared(c[0].type()))), {c[0]});
  Container s = container_of(c[0]);
  s.form.type = Type::optional(s.form.type);
  return c.b.make_container(s);
}

Results optional_value(const Call& c) {
  if (!c[0].container) return c[0];
  Container s = container_of(c[0]);
  c.b.require(presence_of(s), "the optional is empty");
  if (s.form.is_optional_tensor()) return item(c.b, s, 0, hint_of(c));
  s.form.type = Type::sequence(Type::tensor(s.form.dtype()));
  return c.b.make_container(s);
}

}  // namespace

Operators sequence_operators() {
  Operators rows{
      {"SequenceEmpty", [](const Call& c) { return sequence(c.b, static_cast<DType>(c.integer("dtype", 1))); }},
      {"SequenceConstruct", [](const Call& c) { return sequence(c.b, c[0].type(), c.inputs); }},
      {"SequenceLength", [](const Call& c) { return c.b.scalar(length_of(container_of(c[0]))); }},
      {"SequenceAt",
       [](const Call& c) {
         return item(c.b, container_of(c[0]), checked_position(c, c.index(1, "the position")), hint_of(c));
       }},
      {"SequenceInsert",
       [](const Call& c) {
         const Expr position = c.has(2) ? checked_position(c, c.index(2, "the position"), 1) : Expr();
         return insert(c.b, container_of(c[0]), {c[1]}, position);
       }},
      {"SequenceErase", erase},
      {"SplitToSequence", split},
      {"ConcatFromSequence", join_items},
      {"SequenceMap", map_items},
      {"Optional", make_optional},
      {"OptionalGetElement", optional_value},
      {"OptionalHasElement",
       [](const Call& c) {
         return c.b.scalar(c.has(0) && c[0].container ? presence_of(container_of(c[0])) : boolean(c.has(0)));
       }},
  };
  for (Operator& row : rows) row.halves = Operator::as_they_are, row.takes_containers = true;
  return rows;
}

}  // namespace clew::native
