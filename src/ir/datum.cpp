// Sequences, optionals and maps of arrays.
#include <array>
#include <optional>

#include "clew/array.h"
#include "clew/device.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew {

struct Datum::Composite {
  /// None for a map: a classifier gives one for each row, and interning a type takes longer than making it.
  Type type;
  std::vector<Datum> items;
  std::array<Datum, 2> keys_and_values;
  std::unique_ptr<const DeviceArray> device_array;
};

namespace {

void check_item(Type container, const Datum& item) {
  if (!item) fail("an item of {} has no value", container.str());
  if (item.device_array()) fail("{} cannot hold a tensor that is in a GPU's memory", container.str());
  const Type type = item.is_tensor() ? Type::tensor(item.array().dtype()) : item.type();
  if (!agree_but_for_shapes(container.element(), type)) fail("{} cannot hold {}", container.str(), item.type().str());
}

}  // namespace

Datum::Datum(DeviceArray array)
    : composite_(
          std::make_shared<Composite>(Composite{.device_array = std::make_unique<DeviceArray>(std::move(array))})) {}

const DeviceArray* Datum::device_array() const { return composite_ ? composite_->device_array.get() : nullptr; }

bool Datum::has_device_array_alone() const {
  return device_array() && composite_.use_count() == 1 && device_array()->owner.use_count() <= 1;
}

Datum Datum::sequence(Type element, std::vector<Datum> items) {
  const Type type = Type::sequence(element);
  const auto map_types = [](const Datum& item) {
    const bool is_map = item.composite_ && !item.composite_->type;
    return is_map ? std::optional(std::pair(item.items()[0].array().dtype(), item.items()[1].array().dtype()))
                  : std::nullopt;
  };
  for (size_t i = 0; i < items.size(); ++i) {
    if (i == 0 || !map_types(items[i]) || map_types(items[i]) != map_types(items[0])) check_item(type, items[i]);
  }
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
  const bool has_usual_keys = keys.dtype() == DType::int64 || keys.dtype() == DType::string;
  Datum datum;
  datum.composite_ = std::make_shared<Composite>(Type(), std::vector<Datum>(),
                                                 std::array<Datum, 2>{std::move(keys), std::move(values)});
  if (!has_usual_keys) datum.type();  // Throws if no map has such keys.
  return datum;
}

std::span<const Datum> Datum::items() const {
  if (!composite_ || device_array()) return {};
  return composite_->type ? std::span<const Datum>(composite_->items) : composite_->keys_and_values;
}

Type Datum::type() const {
  if (!composite_) return array_.type();
  if (composite_->type) return composite_->type;
  if (const DeviceArray* array = device_array())
    return array->dtype == DType::undefined ? Type()
                                            : Type::tensor(array->dtype, {array->shape.begin(), array->shape.end()});
  return Type::map(items()[0].array().dtype(), Type::tensor(items()[1].array().dtype(), {}));
}

}  // namespace clew
