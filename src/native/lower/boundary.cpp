#include "native/lower/boundary.h"

#include <algorithm>
#include <cstring>

#include "ir/signature.h"
#include "native/kernel/narrow.h"
#include "types/lattice.h"

namespace clew::native {
namespace {

bool is_optional(Type type) { return type.kind() == Type::Kind::optional; }

/// The tensors in a sequence or an optional.
std::span<const Datum> tensors_in(const Datum& container) {
  const std::span<const Datum> items = container.items();
  return items.empty() || items[0].is_tensor() ? items : items[0].items();
}

void add_parts(const Datum& container, DType type, std::vector<Datum>& parts) {
  const std::span<const Datum> items = tensors_in(container);
  std::vector<int64_t> sizes, entries;
  int64_t count = 0;
  for (const Datum& item : items) {
    const Sizes shape = item.array().shape();
    entries.insert(entries.end(), {count, item.array().size(), std::ssize(sizes), std::ssize(shape)});
    sizes.insert(sizes.end(), shape.begin(), shape.end());
    count += item.array().size();
  }
  Array elements = Array::allocate(type, std::array{count});
  auto* next = static_cast<std::byte*>(elements.mutable_data());
  for (const Datum& item : items)
    next = std::copy_n(static_cast<const std::byte*>(item.array().data()), item.array().bytes(), next);
  const bool is_present = !items.empty() || !container.items().empty() || !is_optional(container.type());
  parts.insert(parts.end(),
               {std::move(elements), Array::copy_of(DType::int64, std::array{std::ssize(sizes)}, sizes.data()),
                Array::copy_of(DType::int64, std::array<int64_t, 2>{std::ssize(items), Form::columns}, entries.data()),
                Array::copy_of(DType::boolean, {}, &is_present)});
}

Datum container_from(std::span<const Datum> parts, const Form& form) {
  if (is_optional(form.type) && parts[Form::is_present].array().integer_at(0) == 0)
    return Datum::optional(form.type.element());
  const DType type = form.dtype();
  const auto* elements = static_cast<const std::byte*>(parts[Form::elements].array().data());
  std::vector<Datum> items;
  for (auto row = parts[Form::entries].array().as<int64_t>(); !row.empty(); row = row.subspan(Form::columns)) {
    const Sizes shape = parts[Form::sizes].array().as<int64_t>().subspan(row[Form::first_size], row[Form::size_count]);
    items.emplace_back(Array::copy_of(type, shape, elements + row[Form::first_element] * bits_of(type) / 8));
  }
  const Datum value = form.is_optional_tensor() ? items.at(0) : Datum::sequence(Type::tensor(type), std::move(items));
  return is_optional(form.type) ? Datum::optional(form.type.element(), value) : value;
}

}  // namespace

Form form_of(const Datum& container) {
  Form form{without_shapes(container.type())};
  for (const Datum& item : tensors_in(container)) form.admit(static_cast<int>(item.array().rank()));
  return form;
}

bool take_apart(std::span<const Datum> values, const Forms& forms, std::vector<Datum>& parts) {
  for (size_t i = 0; i < forms.size(); ++i) {
    if (!forms[i].type) {
      parts.push_back(values[i]);
      continue;
    }
    if (!ir::fits(values[i], forms[i].type)) return false;
    Form form = form_of(values[i]);
    // Code for mixed ranks may fall back where code for one rank does not.
    if (form.rank != forms[i].rank && (form.rank != Form::kNoItems || forms[i].rank == Form::kMixed)) return false;
    add_parts(values[i], forms[i].dtype(), parts);
  }
  return true;
}

void put_together(std::span<const Datum> parts, const Forms& forms, std::span<Datum> values) {
  for (size_t i = 0; i < forms.size(); parts = parts.subspan(forms[i++].part_count()))
    values[i] = forms[i].type          ? container_from(parts, forms[i])
                : parts[0].is_tensor() ? packed(parts[0].array())
                                       : parts[0];
}

Array packed(const Array& array) {
  const DType type = declared(array.dtype());
  return type == array.dtype() ? array : Array::pack(type, array.shape(), array.as<uint8_t>().data());
}

}  // namespace clew::native
