// Sequences, optionals and maps of arrays.
#include "clew/array.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew {

struct Datum::Composite {
  Type type;
  std::vector<Datum> items;
};

namespace {

void check_item(Type container, const Datum& item) {
  if (!item) fail("an item of {} has no value", container.str());
  const Type type = item.is_tensor() ? Type::tensor(item.array().dtype()) : item.type();
  if (!agree_but_for_shapes(container.element(), type)) fail("{} cannot hold {}", container.str(), item.type().str());
}

}  // namespace

Datum Datum::sequence(Type element, std::vector<Datum> items) {
  const Type type = Type::sequence(element);
  for (const Datum& item : items) check_item(type, item);
  Datum datum;
  datum.composite_ = std::make_shared<Composite>(type, std::move(items));
  return datum;
}

Datum Datum::optional(Type element, Datum item) {
  const Type type = Type::optional(element);
  std::vector<Datum> items;
  if (item) {
    check_item(type, item);
    items.push_back(std::move(item));
  }
  Datum datum;
  datum.composite_ = std::make_shared<Composite>(type, std::move(items));
  return datum;
}

Datum Datum::map(Array keys, Array values) {
  if (!keys || !values || keys.rank() != 1 || values.rank() != 1 || keys.size() != values.size()) {
    fail("a map needs keys and values of rank 1 and equal length, not {} and {}", keys.type().str(),
         values.type().str());
  }
  const Type type = Type::map(keys.dtype(), Type::tensor(values.dtype(), {}));
  Datum datum;
  datum.composite_ = std::make_shared<Composite>(type, std::vector<Datum>{std::move(keys), std::move(values)});
  return datum;
}

std::span<const Datum> Datum::items() const { return composite_ ? composite_->items : std::span<const Datum>(); }

Type Datum::type() const { return composite_ ? composite_->type : array_.type(); }

}  // namespace clew
