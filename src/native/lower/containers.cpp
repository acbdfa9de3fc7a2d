#include "native/lower/containers.h"

#include <algorithm>

#include "native/kernel/narrow.h"
#include "types/fail.h"

namespace clew::native {

DType Form::dtype() const {
  Type item = type.kind() == Type::Kind::optional ? type.element() : type;
  if (item.kind() == Type::Kind::sequence) item = item.element();
  return item != type && item.is_tensor() && is_native(item.dtype()) && !is_packed(declared(item.dtype()))
             ? item.dtype()
             : DType::undefined;
}

Lazy Builder::make_container(Container container) {
  Lazy x = program_.add_stage({});
  x.container = containers_.emplace_back(std::make_shared<Container>(std::move(container))).get();
  x.host_type = &x.container->form.type;
  return x;
}

Forms forms_of(const Lazies& values) {
  Forms forms;
  for (const Lazy x : values) forms.push_back(x.container ? x.container->form : Form());
  return forms;
}

Lazies to_parts(const Lazies& values) {
  Lazies parts;
  for (const Lazy x : values) {
    const Lazies own = x.container ? x.container->parts : Lazies{x};
    parts.insert(parts.end(), own.begin(), own.end());
  }
  return parts;
}

Lazies from_parts(Builder& b, const Forms& forms, const Lazies& parts) {
  Lazies values;
  auto next = parts.begin();
  for (const Form& form : forms) {
    values.push_back(form.type ? b.make_container({form, {next, next + Form::parts}}) : *next);
    next += static_cast<ptrdiff_t>(form.part_count());
  }
  values.insert(values.end(), next, parts.end());
  return values;
}

std::optional<Refusal> merge_forms(Forms& forms, const Forms& others) {
  if (forms.size() != others.size()) fail("{} values cannot take the place of {}", others.size(), forms.size());
  for (size_t i = 0; i < forms.size(); ++i) {
    if (forms[i].part_count() != others[i].part_count() ||
        forms[i].is_optional_tensor() != others[i].is_optional_tensor()) {
      return Refusal{fmt::format("value {} is not always the same kind of value", i)};
    }
    forms[i].type = others[i].type;
    forms[i].admit(others[i].rank);
  }
  return {};
}

}  // namespace clew::native
